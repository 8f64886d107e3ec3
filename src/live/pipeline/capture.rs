//! Where audio enters a pipeline.

use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Duration;

use crate::live::metrics::{Metrics, Server, Stamp, Totals};
use crate::live::playback::drift::{Longest, WINDOW_S};
use crate::live::sync::now_s;
use crate::live::sync::{Reader, Writer, ring};

/// How long the renderer may be held up before input is lost.
const QUEUE_S: usize = 1;
/// Frames converted at a time.
const CHUNK_FRAMES: usize = 256;
/// [`Capture::feed`] hands on this many blocks a second.
const FEEDS_PER_S: usize = 100;
/// A step in the origin that is shorter than this is taken for jitter.
const LEAST_GAP_S: f64 = 0.005;
/// After a gap this long the learner doubts what it knows. A lost block or two changes nothing in the room.
const BREAK_S: f64 = 0.25;
/// Servers change their block size and their clock as the streams start.
const SETTLING_S: f64 = 0.3;
/// A paced source that is later than this does not try to catch up.
const MOST_LATE_S: f64 = 0.5;
/// A played pipe may come in bursts this long, from a clock this much faster than ours.
const PIPE_BURST_S: f64 = 0.3;
const PIPE_SPEED: f64 = 1.0008;

/// How fast [`Capture::feed`] takes audio.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// As a microphone would give it.
    RealTime,
    /// As fast as the learner can make every update.
    Learner,
    /// Like `Learner`, but never slower than real time: for a pipe, which may or may not be live.
    Pipe,
    /// As it comes, but not much faster than real time: for a pipe on its way to a playback device.
    PlayedPipe,
}

/// The renderer's end of a [`Capture`].
pub struct InputQueue {
    pub queue: Reader,
    pub stamp: Arc<Stamp>,
    pub read: u64,
}

/// Takes interleaved frames from a device or another source, and keeps the channels that are mics.
pub struct Capture {
    queue: Writer,
    stamp: Arc<Stamp>,
    renderer: Thread,
    metrics: Arc<Metrics>,
    totals: Arc<Totals>,
    rate_hz: f64,
    channels: usize,
    mics: Vec<usize>,
    chunk: Vec<f32>,
    written: u64,
    longest: Longest,
    gaps: Gaps,
    overflowing: bool,
    /// When the audio fed so far would have ended, had it been live.
    due_s: Option<f64>,
}

impl Capture {
    pub(in crate::live) fn new(
        channels: usize,
        mics: &[usize],
        rate_hz: u32,
        renderer: Thread,
        metrics: Arc<Metrics>,
        totals: Arc<Totals>,
    ) -> (Self, InputQueue) {
        let (writer, queue) = ring(mics.len(), QUEUE_S * rate_hz as usize);
        metrics.input.server.set(0);
        let stamp = Arc::<Stamp>::default();
        let input = InputQueue {
            queue,
            stamp: Arc::clone(&stamp),
            read: 0,
        };
        let capture = Self {
            queue: writer,
            stamp,
            renderer,
            metrics,
            totals,
            rate_hz: rate_hz.into(),
            channels,
            mics: mics.to_vec(),
            chunk: vec![0.0; CHUNK_FRAMES * mics.len()],
            written: 0,
            longest: Longest::default(),
            gaps: Gaps::default(),
            overflowing: false,
            due_s: None,
        };
        (capture, input)
    }

    /// Takes a block that a device has just captured. It never allocates, locks or waits: what does
    /// not fit is lost, and counted as a drop-out, as is time for which the device gave nothing.
    pub fn push<S: Copy>(&mut self, samples: &[S], to_f32: impl Fn(S) -> f32) {
        let now_s = now_s();
        let was_overflowing = self.overflowing;
        self.write(samples, to_f32, now_s);
        let block_s = (samples.len() / self.channels) as f64 / self.rate_hz;
        let overflowed = self.overflowing && !was_overflowing;
        let gap_s = self.gaps.after(now_s, block_s);
        if overflowed || gap_s.is_some() {
            self.totals.input_dropouts.add(1);
        }
        if overflowed || gap_s.is_some_and(|gap_s| gap_s > BREAK_S) {
            self.metrics.input.interrupted.set(true);
        }
    }

    /// Takes any number of frames from a source that can wait, so none is lost.
    /// False once the pipeline has stopped or has been given another input.
    pub fn feed(&mut self, samples: &[f32], pace: Pace) -> bool {
        let frames = self.rate_hz as usize / FEEDS_PER_S;
        // A pipe that kept us waiting is live, though what piled up at the start may make it seem early.
        let fed_s = (samples.len() / self.channels) as f64 / self.rate_hz;
        let is_live = now_s() - self.metrics.input.at_s.get() > fed_s / 2.0;
        for block in samples.chunks(frames * self.channels) {
            let block_s = (block.len() / self.channels) as f64 / self.rate_hz;
            let from_s = self.due_s.filter(|due_s| *due_s > now_s() - MOST_LATE_S);
            let (speed, lead_s) = match pace {
                Pace::RealTime => (1.0, 0.0),
                Pace::PlayedPipe => (PIPE_SPEED, PIPE_BURST_S),
                Pace::Learner | Pace::Pipe => (1.0, f64::INFINITY),
            };
            let due_s = from_s.unwrap_or_else(now_s) + block_s / speed;
            self.due_s = Some(due_s);
            thread::sleep(Duration::from_secs_f64((due_s - lead_s - now_s()).max(0.0)));
            loop {
                if self.metrics.stopping.get() || self.queue.is_closed() {
                    return false;
                }
                let early =
                    pace == Pace::Learner || (pace == Pace::Pipe && !is_live && now_s() < due_s);
                let learning = self.metrics.input.frames.get() >= self.metrics.learner.due.get();
                if !(early && learning
                    || self.queue.is_half_full()
                    || self.metrics.render.congested.get())
                {
                    break;
                }
                self.metrics.input.feeder.get_or_init(thread::current);
                thread::park_timeout(Duration::from_millis(1));
            }
            self.write(block, |sample| sample, now_s());
        }
        true
    }

    /// Says how long a block's last frame had waited in the device, for the status.
    pub fn set_device_delay(&self, delay: Duration) {
        self.metrics.input.device_s.set(delay.as_secs_f64());
    }

    pub(in crate::live) fn set_server(&self, server: Server) {
        self.metrics.input.server.set(server as u64);
    }

    /// For a device that gives its channel `n` in place `order[n]`.
    pub(in crate::live) fn reorder(&mut self, order: &[usize]) {
        for mic in &mut self.mics {
            *mic = *order.get(*mic).unwrap_or(mic);
        }
    }

    fn write<S: Copy>(&mut self, samples: &[S], to_f32: impl Fn(S) -> f32, now_s: f64) {
        let metrics = &*self.metrics;
        let frames = samples.len() / self.channels;
        // The stamp goes first: the renderer must never see frames that it does not cover.
        let fit = frames.min(self.queue.room());
        self.overflowing = fit < frames;
        self.written += fit as u64;
        let origin_s = now_s - self.written as f64 / self.rate_hz;
        self.stamp.origin_s.set(origin_s);
        self.stamp.end.set(self.written);
        let longest_s = self.longest.after(frames as f64 / self.rate_hz);
        metrics.input.block_s.set(longest_s);
        metrics.input.at_s.set(now_s);

        let mut silent = true;
        for block in samples[..fit * self.channels].chunks(CHUNK_FRAMES * self.channels) {
            let chunk = &mut self.chunk[..block.len() / self.channels * self.mics.len()];
            let picked = chunk.chunks_exact_mut(self.mics.len());
            for (frame, picked) in block.chunks_exact(self.channels).zip(picked) {
                for (&mic, sample) in self.mics.iter().zip(picked) {
                    *sample = to_f32(frame[mic]);
                }
            }
            silent &= chunk.iter().all(|&sample| sample == 0.0);
            self.queue.write(chunk);
        }
        metrics.input.frames.add(fit);
        self.renderer.unpark();

        if !silent {
            metrics.input.silent_frames.set(0);
            metrics.input.others_sound.set(false);
        } else if fit > 0 {
            metrics.input.silent_frames.add(fit);
            if samples.iter().any(|&sample| to_f32(sample) != 0.0) {
                metrics.input.others_sound.set(true);
            }
        }
    }
}

/// Notices input that a device lost without saying so: from then on, all its blocks seem late.
#[derive(Default)]
struct Gaps {
    received_s: f64,
    window_s: f64,
    /// The least origin of this window, and of the two before it.
    origins_s: [Option<f64>; 3],
}

impl Gaps {
    /// The length of a gap that has just become certain.
    fn after(&mut self, now_s: f64, block_s: f64) -> Option<f64> {
        self.received_s += block_s;
        if self.received_s < SETTLING_S {
            return None;
        }
        self.window_s += block_s;
        let origin_s = now_s - self.received_s;
        let least_s = self.origins_s[0].map_or(origin_s, |least_s| least_s.min(origin_s));
        self.origins_s[0] = Some(least_s);
        if self.window_s < 2.0 * WINDOW_S {
            return None;
        }
        // Blocks that were only held up come in a burst, and the origin falls back within two windows.
        let [_, last_s, before_s] = self.origins_s;
        self.origins_s = [None, Some(least_s), last_s];
        self.window_s = 0.0;
        let gap_s = least_s.min(last_s?) - before_s?;
        (gap_s > LEAST_GAP_S.max(0.75 * block_s)).then_some(gap_s)
    }
}

#[cfg(test)]
mod tests {
    use super::Gaps;

    fn gaps(arrival_s: impl Fn(f64) -> f64) -> usize {
        let mut gaps = Gaps::default();
        let blocks = (1..1000).map(|block| f64::from(block) * 0.01);
        blocks
            .filter_map(|s| gaps.after(arrival_s(s), 0.01))
            .count()
    }

    #[test]
    fn lost_input_is_one_gap_and_late_input_is_none() {
        assert_eq!(gaps(|s| s * 1.0005 + 0.004 * (s * 777.0).sin().abs()), 0);
        assert_eq!(gaps(|s| if (3.0..3.3).contains(&s) { 3.3 } else { s }), 0);
        assert_eq!(gaps(|s| if s > 3.05 { s + 0.01 } else { s }), 1);
        assert_eq!(gaps(|s| if s > 3.0 { s + 2.0 } else { s }), 1);
    }
}
