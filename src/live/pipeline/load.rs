//! Measures how busy the threads are, and warns when they cannot keep up.

use super::board::Board;
use super::link::Link;
use crate::live::status::{Dropouts, Load, Trouble};
use crate::live::sync::now_s;

/// Load and drop-outs are summed over this time.
const PERIOD_S: f64 = 1.0;
/// A thread that is busy for more than this share of the time cannot keep up.
const OVERLOAD: f64 = 0.9;
/// Periods for which overload must last before it is reported, and must be gone before that is withdrawn.
const OVERLOAD_PERIODS: u32 = 3;

/// Running totals at one moment.
struct Reading {
    at_s: f64,
    busy_s: Load,
    frames: u64,
    overruns: u64,
    dropouts: Dropouts,
}

impl Reading {
    fn new(link: &Link, board: &Board) -> Self {
        let (render, learner) = (&link.metrics.render, &link.metrics.learner);
        let (at_s, since_s) = (now_s(), learner.busy_since_s.get());
        Self {
            at_s,
            busy_s: Load {
                renderer: render.busy_s.get(),
                learner: learner.busy_s.get() + if since_s > 0.0 { at_s - since_s } else { 0.0 },
            },
            frames: render.frames.get(),
            overruns: learner.overruns.get(),
            dropouts: Dropouts::new(&board.totals),
        }
    }
}

pub struct LoadMeter {
    last: Reading,
    strain: u32,
}

impl LoadMeter {
    pub fn new(link: &Link, board: &Board) -> Self {
        let last = Reading::new(link, board);
        Self { last, strain: 0 }
    }

    pub fn update(&mut self, link: &Link, board: &Board) {
        if now_s() - self.last.at_s < PERIOD_S {
            return;
        }
        let last = std::mem::replace(&mut self.last, Reading::new(link, board));
        let now = &self.last;
        // A source that is faster than real time keeps the threads busy on purpose.
        let audio_s = (now.frames - last.frames) as f64 / f64::from(link.settings.rate_hz);
        let period_s = audio_s.max(now.at_s - last.at_s);
        let share = |now_s: f64, last_s: f64| ((now_s - last_s) / period_s).clamp(0.0, 1.0);
        let load = Load {
            renderer: share(now.busy_s.renderer, last.busy_s.renderer),
            learner: share(now.busy_s.learner, last.busy_s.learner),
        };
        board.lock().load = load;

        self.strain = match load.renderer.max(load.learner) > OVERLOAD {
            _ if now.overruns > last.overruns => OVERLOAD_PERIODS,
            true => (self.strain + 1).min(OVERLOAD_PERIODS),
            false => self.strain.saturating_sub(1),
        };
        let advice = match load.renderer > OVERLOAD {
            true => " with the audio. Try a lower `rate`, or fewer `mics`",
            false => ", so learning has slowed down; the audio goes on. Set `effort` to low",
        };
        if self.strain.is_multiple_of(OVERLOAD_PERIODS) {
            let message = format!("this machine cannot keep up{advice}");
            board.warn(Trouble::Overload, (self.strain > 0).then_some(message));
        }
        log_dropouts(now.dropouts, last.dropouts);
    }
}

fn log_dropouts(now: Dropouts, last: Dropouts) {
    if now.consumers > last.consumers {
        let message = "audio was lost because a pipe's reader or the disk is too slow";
        tracing::warn!(consumers = now.consumers, "{message}");
    }
    if now.input + now.output > last.input + last.output {
        let message = "the audio dropped out. If it often does, raise `buffer_ms` or `margin_ms`";
        tracing::warn!(input = now.input, output = now.output, "{message}");
    }
}
