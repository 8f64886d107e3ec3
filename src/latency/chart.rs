//! Draws measurements as SVG: a row for each, with the delay on the left and the block times on the right.

use super::measurement::Measurement;

const WIDTH: f64 = 960.0;
const TOP: f64 = 92.0;
const ROW: f64 = 34.0;
/// Each panel's left edge and width.
const DELAYS: (f64, f64) = (90.0, 380.0);
const TIMES: (f64, f64) = (680.0, 250.0);
/// Colours that stay apart for the colour-blind (Okabe and Ito).
const COLOURS: [&str; 4] = ["#0072b2", "#e69f00", "#56b4e9", "#009e73"];
const ALARM: &str = "#d55e00";
const INK: &str = "#222";
const GRID: &str = "#ddd";

/// A whole SVG document. It holds no text that came from a user or a device.
pub fn chart(runs: &[Measurement]) -> String {
    let bottom = TOP + ROW * runs.len() as f64;
    let mut svg = Svg::default();
    if let Some(run) = runs.first() {
        let way = match run.input {
            Some(_) => "through devices",
            None => "with a simulated sound card",
        };
        let (mics, rate_hz, seconds) = (run.mics, run.rate_hz, run.seconds);
        let title = format!("{mics} mics at {rate_hz} Hz {way}, {seconds} s for each block size");
        svg.text(16.0, 24.0, "start", INK, &title);
        svg.legend(DELAYS.0, run.parts.named().map(|(name, _)| name), 98.0);
    }
    svg.text(DELAYS.0 - 10.0, TOP - 4.0, "end", INK, "block");
    delays(&mut svg, runs, bottom);
    block_times(&mut svg, runs, bottom);
    let (height, body) = (bottom + 30.0, svg.0);
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {WIDTH} {height}' width='{WIDTH}' \
         font-family='sans-serif' font-size='12'>\n<title>Delay and block times</title>\n\
         <rect width='100%' height='100%' fill='white'/>\n{body}</svg>\n"
    )
}

fn middle(row: usize) -> f64 {
    TOP + ROW * (row as f64 + 0.5)
}

fn delays(svg: &mut Svg, runs: &[Measurement], bottom: f64) {
    let (left, width) = DELAYS;
    let longest_ms = |run: &Measurement| {
        let measured_ms = run.round_trip.map_or(0.0, |found| found.median_ms);
        run.parts.total_ms().max(measured_ms)
    };
    let most_ms = runs.iter().map(longest_ms).fold(5.0, f64::max);
    let decade = 10f64.powf((most_ms / 6.0).log10().floor());
    let steps = [1.0, 2.0, 5.0].map(|step| step * decade);
    let step = steps.into_iter().find(|step| 6.0 * step >= most_ms);
    let step = step.unwrap_or(10.0 * decade);
    let ticks = (most_ms / step).ceil();
    let x = |ms: f64| left + width * ms / (ticks * step);
    let heading = "Round trip in ms: the black mark is measured, the bar is the reported parts";
    svg.text(left, 54.0, "start", INK, heading);
    for ms in (0..=ticks as u32).map(|tick| f64::from(tick) * step) {
        svg.tick(x(ms), bottom, GRID, &ms.to_string());
    }
    for (row, run) in runs.iter().enumerate() {
        let (y, mut from_ms) = (middle(row), 0.0);
        let block = format!("{:.1} ms", run.block_times.deadline_ms);
        svg.text(left - 10.0, y + 4.0, "end", INK, &block);
        for ((_, ms), colour) in run.parts.named().into_iter().zip(COLOURS) {
            svg.rect(x(from_ms), y - 8.0, x(ms) - left, 16.0, colour);
            from_ms += ms;
        }
        let mut label = "no signal".to_owned();
        if let Some(found) = run.round_trip {
            svg.rect(x(found.median_ms) - 1.0, y - 12.0, 2.0, 24.0, INK);
            label = format!("{:.1} ms", found.median_ms);
        }
        label += &match run.dropouts.total() {
            0 => String::new(),
            1 => ", 1 drop-out".into(),
            count => format!(", {count} drop-outs"),
        };
        let colour = if run.is_clean() { INK } else { ALARM };
        svg.text(x(longest_ms(run)) + 8.0, y + 4.0, "start", colour, &label);
    }
}

fn block_times(svg: &mut Svg, runs: &[Measurement], bottom: f64) {
    let (left, width) = TIMES;
    let x = |percent: f64| left + width * (percent.clamp(0.1, 1000.0).log10() + 1.0) / 4.0;
    svg.text(
        left,
        54.0,
        "start",
        INK,
        "Time to render a block, of its deadline",
    );
    svg.legend(left, ["p50", "p99", "p99.9", "worst"], 62.0);
    for percent in [0.1, 1.0, 10.0, 100.0, 1000.0] {
        let colour = if percent == 100.0 { ALARM } else { GRID };
        svg.tick(x(percent), bottom, colour, &format!("{percent}%"));
    }
    for (row, run) in runs.iter().enumerate() {
        let times = run.block_times;
        let quantiles_ms = [times.p50_ms, times.p99_ms, times.p999_ms, times.worst_ms];
        for (index, (ms, colour)) in quantiles_ms.into_iter().zip(COLOURS).enumerate() {
            let y = middle(row) - 12.0 + 6.0 * index as f64;
            svg.rect(
                left,
                y,
                x(100.0 * ms / times.deadline_ms) - left,
                5.0,
                colour,
            );
        }
    }
}

#[derive(Default)]
struct Svg(String);

impl Svg {
    fn rect(&mut self, x: f64, y: f64, width: f64, height: f64, colour: &str) {
        self.0 += &format!(
            "<rect x='{x:.1}' y='{y:.1}' width='{width:.1}' height='{height:.1}' fill='{colour}'/>\n"
        );
    }

    fn text(&mut self, x: f64, y: f64, anchor: &str, colour: &str, text: &str) {
        self.0 += &format!(
            "<text x='{x:.1}' y='{y:.1}' text-anchor='{anchor}' fill='{colour}'>{text}</text>\n"
        );
    }

    fn tick(&mut self, x: f64, bottom: f64, colour: &str, label: &str) {
        self.rect(x - 0.5, TOP, 1.0, bottom - TOP, colour);
        self.text(x, bottom + 16.0, "middle", INK, label);
    }

    fn legend(&mut self, left: f64, names: [&str; 4], spacing: f64) {
        for (index, (name, colour)) in names.into_iter().zip(COLOURS).enumerate() {
            let x = left + spacing * index as f64;
            self.rect(x, 66.0, 10.0, 10.0, colour);
            self.text(x + 14.0, 75.0, "start", INK, name);
        }
    }
}
