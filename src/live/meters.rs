//! Numbers that audio threads publish and others read. Every access is one atomic operation.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{LazyLock, OnceLock};
use std::thread::Thread;
use std::time::{Duration, Instant};

/// Seconds on the one clock that all threads stamp with.
pub(super) fn now_s() -> f64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_secs_f64()
}

#[derive(Default)]
pub(super) struct Count(AtomicU64);

impl Count {
    pub fn get(&self) -> u64 {
        self.0.load(Acquire)
    }
    pub fn set(&self, count: u64) {
        self.0.store(count, Release);
    }
    pub fn add(&self, count: usize) {
        self.0.fetch_add(count as u64, AcqRel);
    }
    pub fn take(&self) -> u64 {
        self.0.swap(0, AcqRel)
    }
}

#[derive(Default)]
pub(super) struct Gauge(Count);

impl Gauge {
    pub fn get(&self) -> f64 {
        f64::from_bits(self.0.get())
    }
    pub fn set(&self, value: f64) {
        self.0.set(value.to_bits());
    }
    /// For a gauge that only one thread writes.
    pub fn add(&self, value: f64) {
        self.set(self.get() + value);
    }
}

#[derive(Default)]
pub(super) struct Flag(AtomicBool);

impl Flag {
    pub fn get(&self) -> bool {
        self.0.load(Acquire)
    }
    pub fn set(&self, on: bool) {
        self.0.store(on, Release);
    }
    pub fn take(&self) -> bool {
        self.0.swap(false, AcqRel)
    }
}

const BUCKETS_PER_OCTAVE: f64 = 8.0;
/// From 1 µs to 16 s.
const BUCKETS: usize = 24 * BUCKETS_PER_OCTAVE as usize;

/// Durations, to within 9%.
pub(super) struct Histogram([Count; BUCKETS]);

impl Default for Histogram {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Count::default()))
    }
}

impl Histogram {
    pub fn add(&self, time: Duration) {
        let bucket = ((time.as_secs_f64() * 1e6).log2() * BUCKETS_PER_OCTAVE).ceil();
        self.0[(bucket as usize).min(BUCKETS - 1)].add(1);
    }

    /// The time that this share of the durations stayed within.
    pub fn quantile_ms(&self, share: f64) -> f64 {
        let counts = self.0.each_ref().map(Count::get);
        let wanted = (counts.iter().sum::<u64>() as f64 * share).ceil() as u64;
        if wanted == 0 {
            return 0.0;
        }
        let totals = counts.iter().scan(0, |total, count| {
            *total += count;
            Some(*total)
        });
        let bucket = totals.take_while(|&total| total < wanted).count();
        (bucket as f64 / BUCKETS_PER_OCTAVE).exp2() / 1000.0
    }
}

/// Where the latest block of capture lies in a queue.
#[derive(Default)]
pub(super) struct Stamp {
    /// When frame 0 of the queue was captured, going by that block.
    pub origin_s: Gauge,
    /// The count of frames at the block's end.
    pub end: Count,
}

/// Counts that outlive pipelines and devices.
#[derive(Default)]
pub(super) struct Totals {
    pub input_dropouts: Count,
    pub output_dropouts: Count,
    pub consumer_dropouts: Count,
    pub reconnects: Count,
    pub howls: Count,
}

/// A sound server that calls all of a program's streams once in each of its cycles.
#[derive(Clone, Copy)]
pub(super) enum Server {
    Jack = 1,
    PipeWire,
}

/// What the threads of one pipeline tell each other.
#[derive(Default)]
pub(super) struct Meters {
    pub stopping: Flag,

    /// Frames queued for the renderer.
    pub captured: Count,
    /// When audio last arrived.
    pub captured_at_s: Gauge,
    /// The longest recent input block.
    pub capture_block_s: Gauge,
    /// Frames in a row in which every mic was exactly zero.
    pub silent_frames: Count,
    /// Whether a channel that is not a mic carried sound in that time.
    pub others_sound: Flag,
    pub input_device_s: Gauge,
    /// The [`Server`] that calls the input, or 0.
    pub input_server: Count,

    pub rendered: Count,
    pub render_busy_s: Gauge,
    pub block_times: Histogram,
    pub separator_delay_s: Gauge,
    /// Whether a tap that must lose nothing is filling up.
    pub congested: Flag,
    pub realtime: Flag,
    /// One more than the frames played of a clip, or 0 without one.
    pub clip_position: Count,
    pub turned_down_db: Gauge,
    /// Whether the microphones may hear the playback device.
    pub guarded: Flag,

    /// The count of rendered frames at which the learner has work.
    pub learner_due: Count,
    /// The thread of a source that waits for that work to be done.
    pub feeder: OnceLock<Thread>,
    pub learner_busy_s: Gauge,
    /// When the update that is under way began, or 0.
    pub learning_since_s: Gauge,
    /// How often the learner has fallen so far behind that it missed audio.
    pub learner_overruns: Count,
    /// Frames that did not fit into the learner's queue.
    pub unheard: Count,
    /// Whether the learner has yet to be told of a break in the input.
    pub interrupted: Flag,

    /// When the playback device last asked for audio.
    pub played_at_s: Gauge,
    /// From capture to playback callback, as measured.
    pub queue_s: Gauge,
    pub queue_target_s: Gauge,
    pub resampler_s: Gauge,
    pub output_device_s: Gauge,
    pub drift_ppm: Gauge,
}

impl Meters {
    /// From the microphone to the loudspeaker, without the separator.
    pub fn loop_s(&self) -> f64 {
        let devices_s = self.input_device_s.get() + self.output_device_s.get();
        devices_s + self.queue_s.get() + self.resampler_s.get()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_within_a_bucket() {
        let times = Histogram::default();
        assert_eq!(times.quantile_ms(0.5), 0.0);
        (1..=1000).for_each(|i| times.add(Duration::from_micros(i * 10)));
        for (share, exact_ms) in [(0.5, 5.0), (0.99, 9.9), (1.0, 10.0)] {
            assert!((1.0..1.1).contains(&(times.quantile_ms(share) / exact_ms)));
        }
    }
}
