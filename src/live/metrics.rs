//! What the threads of a pipeline measure and tell each other, without locks.

use std::sync::OnceLock;
use std::thread::Thread;

use super::sync::{Count, Flag, Gauge, Histogram};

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
pub(super) struct Metrics {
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

impl Metrics {
    /// From the microphone to the loudspeaker, without the separator.
    pub fn loop_s(&self) -> f64 {
        let devices_s = self.input_device_s.get() + self.output_device_s.get();
        devices_s + self.queue_s.get() + self.resampler_s.get()
    }
}
