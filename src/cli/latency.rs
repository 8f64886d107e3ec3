//! `unbabble latency`.

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;

use super::staging::{Overwrite, Staging};
use super::{Exit, Failure, SeparationArgs, note, say};
use crate::config::Config;
use crate::files::WriteError;
use crate::latency::{self, Measurement};
use crate::live;

/// At 48 kHz these are just over 64 to 2048 frames, since PipeWire rounds down to a power of two.
const SWEEP_MS: [f32; 6] = [1.4, 2.7, 5.4, 11.0, 22.0, 43.0];

#[derive(clap::Args)]
pub struct Args {
    /// A device whose first mic channel hears the output [default: a simulated one]
    #[arg(long, value_name = "X", requires = "output")]
    input: Option<String>,
    /// The device to play noise on, at -25 dBFS
    #[arg(long, value_name = "X", requires = "input")]
    output: Option<String>,
    /// Channels in the input [default: the array's or the device's; 4 if simulated]
    #[arg(long, value_name = "N")]
    channels: Option<usize>,
    /// The input's sample rate [default: the array's or the device's; 48000 if simulated]
    #[arg(long, value_name = "HZ")]
    rate: Option<u32>,
    /// Channels of the playback device [default: the device's]
    #[arg(long, value_name = "N", requires = "output")]
    output_channels: Option<usize>,
    /// The playback device's sample rate [default: the device's]
    #[arg(long, value_name = "HZ", requires = "output")]
    output_rate: Option<u32>,
    /// The block to ask devices for, or several to try in turn [default: 11]
    #[arg(long, value_name = "MS,...", value_delimiter = ',')]
    buffer_ms: Vec<f32>,
    /// Try blocks from 1.4 to 43 ms, and recommend the smallest without drop-outs
    #[arg(long, conflicts_with = "buffer_ms")]
    sweep: bool,
    /// Time that playback allows for late audio [default: half a block]
    #[arg(long, value_name = "MS")]
    margin_ms: Option<f32>,
    /// How long to listen at each block size
    #[arg(long, value_name = "S", default_value_t = 10.0)]
    seconds: f32,
    /// Print JSON in place of text
    #[arg(long)]
    json: bool,
    /// Draw the result into a new SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Replace the chart if it exists
    #[arg(long, requires = "chart")]
    force: bool,

    #[command(flatten)]
    separation: SeparationArgs,
}

#[derive(Serialize)]
struct Findings<'a> {
    recommended_buffer_ms: Option<f32>,
    runs: &'a [Measurement],
}

impl From<latency::Error> for Failure {
    fn from(error: latency::Error) -> Self {
        match error {
            latency::Error::Live(error) => error.into(),
            latency::Error::Seconds(_) => Self::usage(error),
            latency::Error::NoSignal(_) => Self::new(Exit::Device, error),
        }
    }
}

pub fn run(args: Args) -> Result<(), Failure> {
    let configs = args.configs()?;
    let overwrite = Overwrite {
        input: None,
        force: args.force,
    };
    if let Some(path) = &args.chart {
        overwrite.check(path)?;
        tempfile::tempfile_in(path.parent().unwrap_or(path)).map_err(WriteError::at(path))?;
    }
    let measure = match args.input {
        Some(_) => latency::loopback,
        None => latency::simulated,
    };
    let mut runs = Vec::new();
    for config in &configs {
        match config.buffer_ms {
            Some(ms) => note(format_args!("measuring with --buffer-ms {ms}")),
            None => note("measuring"),
        }
        match measure(config, args.seconds) {
            Ok(run) => runs.push(run),
            // A device that cannot run with one block size may run with the others.
            Err(latency::Error::Live(live::Error::Unavailable(why)))
                if !runs.is_empty() || Some(config) != configs.last() =>
            {
                note(format_args!("skipped: {why}"));
            }
            Err(error) => return Err(error.into()),
        }
    }

    if args.json {
        let findings = Findings {
            recommended_buffer_ms: latency::recommend(&runs).map(|run| run.buffer_ms),
            runs: &runs,
        };
        say(serde_json::to_string_pretty(&findings).map_err(Failure::other)?)?;
    } else {
        say(heading(&runs[0]))?;
        match &runs[..] {
            [run] => say(details(run))?,
            _ => say(format_args!("{}\n{}", table(&runs), advice(&runs)))?,
        }
    }
    if let Some(path) = &args.chart {
        let mut staging = Staging::new(overwrite)?;
        staging.file(path, |file| {
            file.write_all(latency::chart(&runs).as_bytes())
        })?;
        staging.commit()?;
    }
    Ok(())
}

impl Args {
    /// One for each block size.
    fn configs(&self) -> Result<Vec<Config>, Failure> {
        let buffers_ms = match (self.sweep, &self.buffer_ms[..]) {
            (true, _) => SWEEP_MS.map(Some).to_vec(),
            (_, []) => vec![None],
            (_, given) => given.iter().copied().map(Some).collect(),
        };
        let config = |buffer_ms| {
            let config = Config {
                input: self.input.clone().map(Into::into),
                output: self.output.clone().map(|output| vec![output.into()]),
                channels: self.channels,
                rate: self.rate,
                output_channels: self.output_channels,
                output_rate: self.output_rate,
                buffer_ms,
                margin_ms: self.margin_ms,
                ..self.separation.config()
            };
            config.validate().map(|()| config).map_err(Failure::usage)
        };
        buffers_ms.into_iter().map(config).collect()
    }
}

fn heading(run: &Measurement) -> String {
    let way = match (&run.input, &run.output) {
        (Some(input), Some(output)) => format!("from {} to {}", input.id, output.id),
        _ => "with a simulated sound card".into(),
    };
    let priority = if run.realtime { "with" } else { "without" };
    let (mics, rate_hz, seconds) = (run.mics, run.rate_hz, run.seconds);
    format!("{mics} mics at {rate_hz} Hz {way}, for {seconds} s, {priority} real-time priority\n")
}

fn details(run: &Measurement) -> String {
    let mut lines = vec![match run.round_trip {
        Some(found) => format!(
            "round trip       {:8.2} ms  ({:.2} to {:.2} in {} of {} pieces)",
            found.median_ms, found.least_ms, found.most_ms, found.found, found.pieces
        ),
        None => "round trip       not found: the audio was too broken".into(),
    }];
    let rest = (run.round_trip).map(|found| ("unreported", found.median_ms - run.parts.total_ms()));
    let parts = run.parts.named().into_iter().chain(rest);
    lines.extend(parts.map(|(name, ms)| format!("  {name:15}{ms:8.2} ms")));
    let times = run.block_times;
    lines.push(format!("\nblock            {:8.2} ms", times.deadline_ms));
    let quantiles = [
        ("p50", times.p50_ms),
        ("p99", times.p99_ms),
        ("p99.9", times.p999_ms),
        ("worst", times.worst_ms),
    ];
    lines.extend(quantiles.map(|(name, ms)| {
        let percent = 100.0 * ms / times.deadline_ms;
        format!("  render, {name:7}{ms:8.2} ms  {percent:5.1}%")
    }));
    let (input, output) = (run.dropouts.input, run.dropouts.output);
    lines.push(format!(
        "\ndrop-outs: {input} in the input, {output} in the output"
    ));
    if !run.is_clean() {
        lines.push("Raise --buffer-ms or --margin-ms; --sweep finds a size that works.".into());
    }
    lines.join("\n")
}

fn table(runs: &[Measurement]) -> String {
    let mut text = "                        delay in ms                            render time in ms\n\
        buffer  block  round trip  ahead  resampler  rings  devices    p50    p99  p99.9  worst  drop-outs\n"
        .to_owned();
    for run in runs {
        let (parts, times) = (run.parts, run.block_times);
        let found = (run.round_trip).map_or("-".into(), |found| format!("{:.1}", found.median_ms));
        text += &format!(
            "{:6} {:6.1} {found:>11} {:6.1} {:10.1} {:6.1} {:8.1} {:6.2} {:6.2} {:6.2} {:6.2} {:10}\n",
            run.buffer_ms,
            times.deadline_ms,
            parts.look_ahead_ms,
            parts.resampler_ms,
            parts.rings_ms,
            parts.devices_ms,
            times.p50_ms,
            times.p99_ms,
            times.p999_ms,
            times.worst_ms,
            run.dropouts.total(),
        );
    }
    text
}

fn advice(runs: &[Measurement]) -> String {
    let block_ms = runs[0].block_times.deadline_ms;
    let same = |run: &Measurement| run.block_times.deadline_ms == block_ms;
    if runs[0].input.is_some() && runs.iter().all(same) {
        return format!(
            "The device gave blocks of {block_ms:.1} ms whatever was asked: set the size in its sound server."
        );
    }
    match latency::recommend(runs) {
        Some(run) => format!(
            "Use --buffer-ms {}, the smallest without drop-outs.",
            run.buffer_ms
        ),
        None => "No size was free of drop-outs. Raise --margin-ms, allow real-time priority, or stop other programs.".into(),
    }
}
