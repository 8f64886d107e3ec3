//! Keeps playback a fixed time behind capture, though each has its own clock. No I/O and no allocation.
//!
//! Each side has an *origin*: the time at which it would have handled frame 0, going by its latest
//! callback. Their difference is the delay, free of the sawtooth that blocks put on a queue's length.
//! A callback can be late but never early, so the least origin in a short window is free of jitter too.
//!
//! A small error is steered out by changing the speed. A large one, as after a stall, is cut out at
//! once, so it never winds the controller up. While the clocks agree the speed is exactly 1.
//!
//! Two streams that one server calls once in each cycle are *in step*: their phase cannot slide, so
//! nothing is steered, and each callback plays right to the end of the newest block that is a margin
//! old. That block would be needed anyway, so the renderer has as long as ever, and the delay is less.

/// The span over which the least origin is taken.
pub const WINDOW_S: f64 = 0.1;
/// The error is the median over this many windows.
const WINDOWS: usize = 5;
/// A critically damped loop at 0.5 rad/s, which a step of 500 ppm moves by 0.4 ms.
const PROPORTIONAL_PER_S: f64 = 1.0;
const INTEGRAL_PER_S2: f64 = 0.25;
/// Errors beyond this come from stalls, not from drift.
const INTEGRATED_ERROR_S: f64 = 0.0005;
const MAX_DRIFT: f64 = 0.001;
/// The most that the speed differs from 1: 9 cents of pitch.
pub const MAX_CORRECTION: f64 = 0.005;
/// The largest error that steering removes within 2 s.
const STEERED_ERROR_S: f64 = 0.004;
const LEAST_MARGIN_S: f64 = 0.002;
/// In step, the phase alone puts the delay up to half a block from its target. This is in blocks.
const STEP_TOLERANCE: f64 = 0.75;

/// The longest block in about the last second of audio.
#[derive(Default)]
pub struct Longest {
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
pub struct Sight {
    pub now_s: f64,
    pub capture_origin_s: f64,
    pub capture_block_s: f64,
    /// How much the device asks for.
    pub block_s: f64,
    pub read_s: f64,
    pub written_s: f64,
    /// If one server calls both streams: where a recent block of capture ends.
    pub seam_s: Option<f64>,
}

/// What the callback is to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plan {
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
pub struct Follower {
    margin_s: Option<f64>,
    longest: Longest,
    playing: bool,
    /// Whether the server has been seen to resample a stream, which then need not keep step.
    resampled: bool,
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
        // A new block size is twice or half the old one. Resampling makes blocks differ by a frame.
        let difference_s = (sight.block_s - sight.capture_block_s).abs();
        self.resampled |= difference_s > 0.0 && difference_s < half_a_block_s / 2.0;
        let keeps_step = !self.resampled && block_s == sight.capture_block_s;
        let seam_s = sight.seam_s.filter(|_| keeps_step);
        let margin_s = self.margin_s.unwrap_or(half_a_block_s.max(LEAST_MARGIN_S));
        // At the worst phase between the two, a whole block of each must be in hand.
        self.target_s = sight.capture_block_s + block_s + margin_s;
        let mut from_s = sight.now_s - self.target_s - sight.capture_origin_s;
        // Whoever asks for a wide margin expects that much jitter.
        let usual_s = margin_s.min(STEERED_ERROR_S);
        let mut tolerance_s = self.margin_s.unwrap_or(usual_s).max(LEAST_MARGIN_S);
        if let Some(seam_s) = seam_s {
            from_s = seam_s + ((from_s - seam_s) / block_s).ceil() * block_s;
            self.target_s -= half_a_block_s;
            tolerance_s = STEP_TOLERANCE * block_s;
            (self.steering, self.correction, self.drift) = (false, 0.0, 0.0);
        }

        let needed_s = sight.block_s * self.speed();
        let in_hand = |from_s: f64| from_s + needed_s <= sight.written_s;
        let may_steer = seam_s.is_none();
        if self.playing && self.follow(sight, tolerance_s, may_steer) && in_hand(sight.read_s) {
            return Plan::Play;
        }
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
    fn follow(&mut self, sight: &Sight, tolerance_s: f64, may_steer: bool) -> bool {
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
        if error_s.abs() > tolerance_s {
            return false;
        }
        self.steering |= may_steer && error_s.abs() > tolerance_s / 3.0;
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
mod tests;
