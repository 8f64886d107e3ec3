//! Keeps playback a fixed time behind capture, though each has its own clock. No I/O and no allocation.
//!
//! Each side has an *origin*: the time at which it would have handled frame 0, going by its latest
//! callback. Their difference is the delay, free of the sawtooth that blocks put on a queue's length.
//! A callback can be late but never early, so the least origin in a short window is free of jitter too.
//!
//! A small error is steered out by changing the speed. A large one, as after a stall, is cut out at
//! once, so it never winds the controller up. While the clocks agree the speed is exactly 1.

/// The span over which the least origin is taken.
pub(super) const WINDOW_S: f64 = 0.1;
/// The error is the median over this many windows.
const WINDOWS: usize = 5;
/// A critically damped loop at 0.5 rad/s, which a step of 500 ppm moves by 0.4 ms.
const PROPORTIONAL_PER_S: f64 = 1.0;
const INTEGRAL_PER_S2: f64 = 0.25;
/// Errors beyond this come from stalls, not from drift.
const INTEGRATED_ERROR_S: f64 = 0.0005;
const MAX_DRIFT: f64 = 0.001;
/// The most that the speed differs from 1: 9 cents of pitch.
pub(super) const MAX_CORRECTION: f64 = 0.005;
/// The largest error that steering removes within 2 s.
const STEERED_ERROR_S: f64 = 0.004;
const LEAST_MARGIN_S: f64 = 0.002;

/// The longest block in about the last second of audio.
#[derive(Default)]
pub(super) struct Longest {
    windows: [f64; 10],
    elapsed_s: f64,
}

impl Longest {
    pub fn after(&mut self, block_s: f64) -> f64 {
        if self.elapsed_s >= WINDOW_S {
            self.elapsed_s = 0.0;
            self.windows.rotate_right(1);
            self.windows[0] = 0.0;
        }
        self.elapsed_s += block_s;
        self.windows[0] = self.windows[0].max(block_s);
        self.windows.into_iter().fold(0.0, f64::max)
    }
}

/// What a playback callback finds. Positions are in seconds of input.
pub(super) struct Sight {
    pub now_s: f64,
    pub capture_origin_s: f64,
    pub capture_block_s: f64,
    /// How much the device asks for.
    pub block_s: f64,
    pub read_s: f64,
    pub written_s: f64,
}

/// What the callback is to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Plan {
    /// Go on from where the last one stopped.
    Play,
    /// Leave out this many seconds, then play.
    Cut(f64),
    /// Play silence.
    Wait,
}

struct Window {
    start_s: f64,
    capture_origin_s: f64,
    playback_origin_s: f64,
}

#[derive(Default)]
pub(super) struct Follower {
    margin_s: Option<f64>,
    longest: Longest,
    playing: bool,
    window: Option<Window>,
    errors_s: [f64; WINDOWS],
    /// Whether the clocks have been seen to differ.
    steering: bool,
    correction: f64,
    /// How much faster the capture clock runs, as a share.
    pub drift: f64,
    pub target_s: f64,
    pub delay_s: f64,
}

impl Follower {
    /// `margin_s` is the time allowed for rendering and late callbacks: by default half a block.
    pub fn new(margin_s: Option<f64>) -> Self {
        Self {
            margin_s,
            ..Self::default()
        }
    }

    /// Seconds of input to play per second of output.
    pub fn speed(&self) -> f64 {
        1.0 + self.correction
    }

    pub fn plan(&mut self, sight: &Sight) -> Plan {
        let block_s = self.longest.after(sight.block_s);
        let half_a_block_s = block_s.max(sight.capture_block_s) / 2.0;
        let margin_s = self.margin_s.unwrap_or(half_a_block_s.max(LEAST_MARGIN_S));
        // At the worst phase between the two, a whole block of each must be in hand.
        self.target_s = sight.capture_block_s + block_s + margin_s;

        let needed_s = sight.block_s * self.speed();
        let in_hand = |from_s: f64| from_s + needed_s <= sight.written_s;
        if self.playing && self.follow(sight, margin_s) && in_hand(sight.read_s) {
            return Plan::Play;
        }
        let from_s = sight.now_s - self.target_s - sight.capture_origin_s;
        self.playing = from_s >= sight.read_s && in_hand(from_s);
        self.window = None;
        self.errors_s = [0.0; WINDOWS];
        self.correction = self.drift;
        self.delay_s = self.target_s;
        match self.playing {
            true => Plan::Cut(from_s - sight.read_s),
            false => Plan::Wait,
        }
    }

    /// Measures the delay and steers. False if it is too far off for that.
    fn follow(&mut self, sight: &Sight, margin_s: f64) -> bool {
        let window = self.window.get_or_insert(Window {
            start_s: sight.now_s,
            capture_origin_s: f64::INFINITY,
            playback_origin_s: f64::INFINITY,
        });
        window.capture_origin_s = window.capture_origin_s.min(sight.capture_origin_s);
        window.playback_origin_s = window.playback_origin_s.min(sight.now_s - sight.read_s);
        let elapsed_s = sight.now_s - window.start_s;
        if elapsed_s < WINDOW_S {
            return true;
        }
        self.errors_s.rotate_right(1);
        self.errors_s[0] = window.playback_origin_s - window.capture_origin_s - self.target_s;
        self.window = None;

        let mut sorted = self.errors_s;
        sorted.sort_unstable_by(f64::total_cmp);
        let error_s = sorted[WINDOWS / 2];
        self.delay_s = self.target_s + error_s;
        // Whoever asks for a wide margin expects that much jitter.
        let usual_s = margin_s.min(STEERED_ERROR_S);
        let tolerance_s = self.margin_s.unwrap_or(usual_s).max(LEAST_MARGIN_S);
        if error_s.abs() > tolerance_s {
            return false;
        }
        self.steering |= error_s.abs() > tolerance_s / 3.0;
        if self.steering {
            let integrated_s = error_s.clamp(-INTEGRATED_ERROR_S, INTEGRATED_ERROR_S);
            self.drift += INTEGRAL_PER_S2 * integrated_s * elapsed_s.min(4.0 * WINDOW_S);
            self.drift = self.drift.clamp(-MAX_DRIFT, MAX_DRIFT);
            self.correction =
                (self.drift + PROPORTIONAL_PER_S * error_s).clamp(-MAX_CORRECTION, MAX_CORRECTION);
        }
        true
    }
}

#[cfg(test)]
mod tests {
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
}
