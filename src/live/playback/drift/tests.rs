//! Simulated devices and servers.

use super::*;

/// What goes wrong, for a while, once every `STALL_EVERY_S`.
#[derive(Clone, Copy, PartialEq)]
enum Stall {
    InputLost,
    InputHeldUp,
    OutputLost,
    BothLost,
}
const STALL_EVERY_S: f64 = 300.0;

struct Day {
    hours: f64,
    drift_ppm: f64,
    capture_block_s: f64,
    playback_block_s: f64,
    stalls: bool,
}

#[derive(Debug, Default)]
struct Outcome {
    /// Breaks in the output more than 2 s after a stall's end.
    stray_breaks: u32,
    breaks: u32,
    /// The true delay's distance from its target, over the same times.
    worst_error_s: f64,
    worst_correction: f64,
    drift_ppm: f64,
}

impl Day {
    /// Two free-running devices whose callbacks come up to 1.5 ms late.
    fn simulate(&self) -> Outcome {
        use Stall::*;
        let mut random = fastrand::Rng::with_seed(7);
        let mut lateness = random.fork();
        let mut late = move || 0.0015 * lateness.f64().powi(3);
        let capture_period_s = self.capture_block_s / (1.0 + self.drift_ppm * 1e-6);
        let (mut follower, mut outcome) = (Follower::new(None), Outcome::default());
        let (mut written_s, mut read_s, mut origin_s, mut true_origin_s) = (0.0, 0.0, 0.0, 0.0);
        let (mut capture_due_s, mut capture_late_s) = (capture_period_s, 0.0);
        let (mut stall, mut kind, mut last) = (0.0..0.0, InputLost, Plan::Wait);

        for callback in 0..(self.hours * 3600.0 / self.playback_block_s) as u64 {
            let due_s = callback as f64 * self.playback_block_s;
            if self.stalls && due_s > stall.start + STALL_EVERY_S {
                stall = due_s..due_s + 0.005 * 400f64.powf(random.f64());
                kind = [InputLost, InputHeldUp, OutputLost, BothLost][random.usize(..4)];
            }
            let stalled = |kinds: &[Stall], s: f64| kinds.contains(&kind) && stall.contains(&s);
            let now_s = due_s + late();
            while capture_due_s + capture_late_s <= now_s {
                if stalled(&[InputHeldUp], capture_due_s + capture_late_s) {
                    capture_late_s = stall.end - capture_due_s + 1e-6;
                    continue;
                }
                if !stalled(&[InputLost, BothLost], capture_due_s) {
                    written_s += self.capture_block_s;
                    true_origin_s = capture_due_s - written_s;
                    origin_s = true_origin_s + capture_late_s;
                }
                capture_due_s += capture_period_s;
                capture_late_s = late();
            }
            if stalled(&[OutputLost, BothLost], due_s) {
                continue;
            }
            let plan = follower.plan(&Sight {
                now_s,
                capture_origin_s: origin_s,
                capture_block_s: self.capture_block_s,
                block_s: self.playback_block_s,
                read_s,
                written_s,
                seam_s: None,
            });
            let broke = plan != Plan::Play && last != Plan::Wait;
            outcome.breaks += u32::from(broke);
            if due_s > stall.end + 2.0 {
                outcome.stray_breaks += u32::from(plan != Plan::Play);
                let error_s = due_s - read_s - true_origin_s - follower.target_s;
                outcome.worst_error_s = outcome.worst_error_s.max(error_s.abs());
            }
            if let Plan::Cut(seconds) = plan {
                read_s += seconds;
            }
            if plan != Plan::Wait {
                read_s += self.playback_block_s * follower.speed();
            }
            assert!(read_s <= written_s + 1e-9);
            outcome.worst_correction = outcome.worst_correction.max(follower.correction.abs());
            last = plan;
        }
        outcome.drift_ppm = follower.drift * 1e6;
        outcome
    }
}

#[test]
fn a_day_of_drift_jitter_and_stalls_loses_nothing_between_the_stalls() {
    for (drift_ppm, capture_block_s, playback_block_s) in [
        (500.0, 0.010, 512.0 / 48e3),
        (-500.0, 256.0 / 48e3, 256.0 / 44.1e3),
        (100.0, 0.064, 0.010),
    ] {
        let day = Day {
            hours: 24.0,
            drift_ppm,
            capture_block_s,
            playback_block_s,
            stalls: true,
        };
        let outcome = day.simulate();
        println!("{drift_ppm} ppm: {outcome:?}");
        assert!(outcome.breaks > 100, "the stalls must bite: {outcome:?}");
        assert_eq!(outcome.stray_breaks, 0, "{outcome:?}");
        assert!(outcome.worst_error_s < 0.002, "{outcome:?}");
        assert!((outcome.drift_ppm - drift_ppm).abs() < 30.0, "{outcome:?}");
    }
}

#[test]
fn one_clock_is_never_resampled() {
    let day = Day {
        hours: 1.0,
        drift_ppm: 0.0,
        capture_block_s: 0.01,
        playback_block_s: 0.01,
        stalls: false,
    };
    let outcome = day.simulate();
    assert_eq!((outcome.breaks, outcome.worst_correction), (0, 0.0));
}

/// An hour of a server whose two callbacks come in either order, up to 0.3 blocks into the cycle,
/// with a renderer that takes up to 0.6. Once in 10 s it skips one or both, or changes its block.
#[test]
fn in_step_each_cycle_plays_the_last_ones_block_whatever_came_before() {
    const RATE_HZ: f64 = 48e3;
    const SPARE_S: f64 = 4.0 / RATE_HZ;
    let (mut random, mut follower) = (fastrand::Rng::with_seed(7), Follower::new(None));
    let (mut cycle_s, mut block_s, mut longest) = (0.0, 256.0 / RATE_HZ, Longest::default());
    let (mut upset_s, mut skipped, mut breaks) = (0.0..0.0, [false; 2], 0);
    let (mut read_s, mut capture_block_s) = (0.0, 0.0);
    // When each of the latest two blocks was rendered, its origin, and its end.
    let mut blocks = [(0.0, f64::INFINITY, 0.0); 2];
    while cycle_s < 3600.0 {
        cycle_s += block_s;
        if cycle_s > upset_s.start + 10.0 {
            upset_s = cycle_s..cycle_s + 0.001 * 500f64.powf(random.f64());
            skipped = [random.bool(), random.bool()];
            if skipped == [false; 2] {
                block_s = f64::from(128 << random.u32(..5)) / RATE_HZ;
            }
        }
        let [captures, plays] = skipped.map(|skipped| !(skipped && upset_s.contains(&cycle_s)));
        let [captured_s, now_s] = [(); 2].map(|()| cycle_s + 0.3 * block_s * random.f64().powi(3));
        let (last_end_s, last_block_s) = (blocks[0].2, capture_block_s);
        if captures {
            let (rendered_s, end_s) = (
                captured_s + 0.6 * block_s * random.f64(),
                last_end_s + block_s,
            );
            blocks = [(rendered_s, captured_s - end_s, end_s), blocks[0]];
            capture_block_s = longest.after(block_s);
        }
        if !plays {
            continue;
        }
        let (_, capture_origin_s, written_s) = blocks[usize::from(blocks[0].0 > now_s)];
        let plan = follower.plan(&Sight {
            now_s,
            capture_origin_s,
            capture_block_s: if captured_s < now_s {
                capture_block_s
            } else {
                last_block_s
            },
            block_s,
            read_s,
            written_s,
            seam_s: Some(written_s - SPARE_S),
        });
        breaks += u32::from(matches!(plan, Plan::Cut(_)));
        read_s += match plan {
            Plan::Play => block_s * follower.speed(),
            Plan::Cut(seconds) => seconds + block_s * follower.speed(),
            Plan::Wait => 0.0,
        };
        if cycle_s > upset_s.end + 2.5 {
            assert_eq!(plan, Plan::Play, "at {cycle_s} s");
            let unplayed_s = last_end_s - SPARE_S - read_s;
            assert!(
                unplayed_s.abs() < 1e-6,
                "{unplayed_s} s at {cycle_s} s, in blocks of {block_s}"
            );
        }
    }
    assert!(breaks > 100, "the upsets must bite: {breaks}");
}

#[test]
fn a_stream_that_the_server_resamples_keeps_its_margin() {
    let mut follower = Follower::new(None);
    for frames in [171.0, 170.0, 171.0] {
        follower.plan(&Sight {
            now_s: 1.0,
            capture_origin_s: 0.0,
            capture_block_s: 171.0 / 16e3,
            block_s: frames / 16e3,
            read_s: 0.0,
            written_s: 1.0,
            seam_s: Some(1.0),
        });
    }
    assert!((follower.target_s * 16e3 - 2.5 * 171.0).abs() < 1e-6);
}
