//! What the threads of a pipeline measure and tell each other, without locks.

use std::sync::OnceLock;
use std::thread::Thread;

use super::sync::{Count, Flag, Gauge, Histogram};

/// Where the latest block of capture lies in a queue.
#[derive(Default)]
pub struct Stamp {
    /// When frame 0 of the queue was captured, going by that block.
    pub origin_s: Gauge,
    /// The count of frames at the block's end.
    pub end: Count,
}

/// Counts that outlive pipelines and devices.
#[derive(Default)]
pub struct Totals {
    pub input_dropouts: Count,
    pub output_dropouts: Count,
    pub consumer_dropouts: Count,
    pub reconnects: Count,
    pub howls: Count,
}

/// A sound server that calls all of a program's streams once in each of its cycles.
#[derive(Clone, Copy)]
pub enum Server {
    Jack = 1,
    PipeWire,
}

/// One pipeline's metrics, by the thread that writes them.
#[derive(Default)]
pub struct Metrics {
    pub stopping: Flag,
    pub input: InputMetrics,
    pub render: RenderMetrics,
    pub learner: LearnerMetrics,
    pub output: OutputMetrics,
}

#[derive(Default)]
pub struct InputMetrics {
    /// Frames queued for the renderer.
    pub frames: Count,
    /// When audio last arrived.
    pub at_s: Gauge,
    /// The longest recent block.
    pub block_s: Gauge,
    /// Frames in a row in which every mic was exactly zero.
    pub silent_frames: Count,
    /// Whether a channel that is not a mic carried sound in that time.
    pub others_sound: Flag,
    pub device_s: Gauge,
    /// The [`Server`] that calls the input, or 0.
    pub server: Count,
    /// Whether the learner has yet to be told of a break in the input.
    pub interrupted: Flag,
    /// The thread of a source that waits for the learner.
    pub feeder: OnceLock<Thread>,
}

#[derive(Default)]
pub struct RenderMetrics {
    pub frames: Count,
    /// Frames that did not fit into the learner's queue.
    pub unheard: Count,
    pub busy_s: Gauge,
    pub block_times: Histogram,
    pub delay_s: Gauge,
    /// Whether a tap that must lose nothing is filling up.
    pub congested: Flag,
    pub realtime: Flag,
    /// One more than the frames played of a clip, or 0 without one.
    pub clip_position: Count,
    pub turned_down_db: Gauge,
}

#[derive(Default)]
pub struct LearnerMetrics {
    /// The count of rendered frames at which it has work.
    pub due: Count,
    pub busy_s: Gauge,
    /// When the update that is under way began, or 0.
    pub busy_since_s: Gauge,
    /// How often it has fallen so far behind that it missed audio.
    pub overruns: Count,
}

#[derive(Default)]
pub struct OutputMetrics {
    /// When the playback device last asked for audio.
    pub at_s: Gauge,
    /// From capture to playback callback, as measured.
    pub queue_s: Gauge,
    pub queue_target_s: Gauge,
    pub resampler_s: Gauge,
    pub device_s: Gauge,
    pub drift_ppm: Gauge,
    /// Whether the microphones may hear the playback device.
    pub guarded: Flag,
}

impl Metrics {
    /// From the microphone to the loudspeaker, without the separator.
    pub fn loop_s(&self) -> f64 {
        let output = &self.output;
        let devices_s = self.input.device_s.get() + output.device_s.get();
        devices_s + output.queue_s.get() + output.resampler_s.get()
    }
}
