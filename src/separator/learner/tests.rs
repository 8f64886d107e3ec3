use super::*;
use crate::separator::history::History;
use crate::separator::testing::{RATE, noise, source};

#[test]
fn updates_come_quickly_for_a_newcomer_then_ever_more_rarely_and_never_in_silence() {
    let (mut history, mut schedule) = (History::new(2, 1024, RATE), Schedule::default());
    let (budget, mut sources, mut times) = (
        Budget::of(Effort::Normal),
        [source(1, &[0.0, 1.0])],
        Vec::new(),
    );
    history.capacity = RATE.frames(budget.history_seconds);
    for tick in 1..=1500 {
        let seconds = 0.064 * tick as f32;
        history.push([&[0.1; 1024][..]; 2].into_iter(), &sources);
        if seconds < 60.0 {
            sources[0].heard_at = history.now();
            history.note(1, history.now());
        }
        schedule.count(&sources, &history, 0.064);
        let weights = || BlockWeights::new(&history, &sources, 0.3, &[0, 1]);
        if schedule.may_be_due(&budget) && schedule.take_turn(&weights(), &budget, false) {
            times.push(seconds);
        }
    }
    let gaps = Vec::from_iter(times.windows(2).map(|pair| pair[1] - pair[0]));
    assert!(times[0] < 0.4 && gaps[0] < 0.4, "{times:?}");
    assert!(
        gaps[gaps.len() - 1] > 7.0 && times[gaps.len()] < 61.0,
        "{times:?}"
    );
}

#[test]
fn the_probe_gives_the_power_of_the_filtered_mics() {
    let audio = [noise(1, 3000), noise(2, 3000), noise(3, 3000)];
    let mut taps = vec![0.0; 2 * 512];
    (taps[3], taps[512 + 400]) = (2.0, -0.5);
    let square = |n: usize| (2.0 * audio[0][n - 3] - 0.5 * audio[2][n - 400]).powi(2);
    let expected = (3000 - 256..3000).map(square).sum::<f32>() / 256.0;
    let found = Probe::new(&[taps], 2).powers(&audio, &[0, 2], 256);
    assert!((found[0] / expected - 1.0).abs() < 1e-4);
}
