//! A live run as seen from outside.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::Mix;
use crate::live::metrics::{Metrics, Totals};
use crate::separator::{Mic, Talker};

/// Everything about a live run at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Status {
    /// What it is doing.
    pub state: State,
    /// The input, while it is open.
    pub input: Option<Port>,
    /// The playback device, while it is open.
    pub output: Option<Port>,
    /// The preset in use.
    pub array: Option<String>,
    /// The input channel of each mic, from 0.
    pub mic_channels: Vec<usize>,
    /// Each mic's (x, y) in metres, where known.
    pub positions_m: Option<Vec<[f32; 2]>>,
    /// How many talkers can be given out at once.
    pub slots: usize,
    /// Input frames rendered by this pipeline.
    pub frame: u64,
    /// Each mic's state and level.
    pub mics: Vec<Mic>,
    /// Everyone who has a slot.
    pub talkers: Vec<Talker>,
    /// From microphone to loudspeaker.
    pub delay: Delay,
    /// The processor time in use.
    pub load: Load,
    /// The renderer's time for each input block.
    pub block_times: BlockTimes,
    /// Breaks in the audio since the start.
    pub dropouts: Dropouts,
    /// How often a device has been opened again after it was lost.
    pub reconnects: u64,
    /// How much faster the input's clock runs than the playback device's.
    pub drift_ppm: f64,
    /// Whether the renderer has real-time priority.
    pub realtime: bool,
    /// The listener's choices.
    pub mix: Mix,
    /// Whether the post-filter is on.
    pub suppress: bool,
    /// Whether the learner has been told to ignore what it hears.
    pub learning_paused: bool,
    /// How far a clip has played, while one does.
    pub clip_position_s: Option<f64>,
    /// Whether it has been told to record, also while there is no audio or the files cannot be written.
    pub recording_wanted: bool,
    /// How the names of the files begin, while it records.
    pub recording: Option<PathBuf>,
    /// Howls stopped since the start.
    pub howls: u64,
    /// How far playback has been turned down because of them.
    pub turned_down_db: f64,
    /// What is wrong now.
    pub warnings: Vec<Warning>,
}

/// What a live run is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// No audio is coming in.
    #[default]
    Waiting,
    /// Audio is coming in, and nobody has spoken yet.
    Listening,
    /// Someone has a slot.
    Separating,
}

/// An open device, file or pipe.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Port {
    /// What `--input` or `--output` takes.
    pub id: String,
    /// What people call it.
    pub name: String,
    /// Samples in each frame.
    pub channels: usize,
    /// Frames per second.
    pub rate_hz: u32,
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            id,
            name,
            channels,
            rate_hz,
        } = self;
        write!(f, "{name:?} ({id}, {channels} channels at {rate_hz} Hz)")
    }
}

/// The delay and its parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Delay {
    /// The sum of the parts.
    pub total_ms: f64,
    /// In the input device beyond one block, by its own account.
    pub input_device_ms: f64,
    /// The separator's look-ahead, block, post-filter and `delay`.
    pub separator_ms: f64,
    /// From capture to the playback callback, as measured: a block of each and, unless they keep step, the margin.
    pub buffers_ms: f64,
    /// What `buffers_ms` is steered to, or kept within half a block of. It is no part of the sum.
    pub buffers_target_ms: f64,
    /// In the resampler.
    pub resampler_ms: f64,
    /// In the playback device, by its own account.
    pub output_device_ms: f64,
}

impl Delay {
    pub(super) fn new(metrics: &Metrics, playing: bool) -> Self {
        let block_s = metrics.capture_block_s.get();
        let either_ms =
            |played_s: f64, otherwise_s| 1e3 * if playing { played_s } else { otherwise_s };
        let input_device_ms = 1e3 * metrics.input_device_s.get();
        let separator_ms = 1e3 * metrics.separator_delay_s.get();
        let buffers_ms = either_ms(metrics.queue_s.get(), block_s);
        let resampler_ms = either_ms(metrics.resampler_s.get(), 0.0);
        let output_device_ms = either_ms(metrics.output_device_s.get(), 0.0);
        Self {
            total_ms: input_device_ms + separator_ms + buffers_ms + resampler_ms + output_device_ms,
            input_device_ms,
            separator_ms,
            buffers_ms,
            buffers_target_ms: either_ms(metrics.queue_target_s.get(), block_s),
            resampler_ms,
            output_device_ms,
        }
    }
}

/// The share of the last seconds that each thread was busy for: 1 is a whole core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Load {
    /// Near 1, audio breaks up.
    pub renderer: f64,
    /// Near 1, learning slows down.
    pub learner: f64,
}

/// Quantiles since the pipeline started, rounded up by at most 9%.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[allow(missing_docs)]
pub struct BlockTimes {
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub p999_ms: f64,
    pub worst_ms: f64,
    /// How long a block lasts.
    pub deadline_ms: f64,
}

impl BlockTimes {
    pub(super) fn new(metrics: &Metrics) -> Self {
        Self {
            p50_ms: metrics.block_times.quantile_ms(0.5),
            p99_ms: metrics.block_times.quantile_ms(0.99),
            p999_ms: metrics.block_times.quantile_ms(0.999),
            worst_ms: metrics.block_times.quantile_ms(1.0),
            deadline_ms: 1e3 * metrics.capture_block_s.get(),
        }
    }
}

/// Breaks in the audio, by where they happened. One fault can cause one of each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Dropouts {
    /// Input was lost, or the device went away.
    pub input: u64,
    /// Playback ran dry or skipped, or the device went away.
    pub output: u64,
    /// A pipe or a disk was too slow.
    pub consumers: u64,
}

impl Dropouts {
    pub(super) fn new(totals: &Totals) -> Self {
        Self {
            input: totals.input_dropouts.get(),
            output: totals.output_dropouts.get(),
            consumers: totals.consumer_dropouts.get(),
        }
    }

    /// All of them.
    pub fn total(&self) -> u64 {
        self.input + self.output + self.consumers
    }
}

/// Something that is wrong now.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Warning {
    /// For programs.
    pub kind: Trouble,
    /// For people: the cause and the mend.
    pub message: String,
}

/// The kinds of [`Warning`]. There is at most one of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Trouble {
    /// The input is not open.
    Input,
    /// The playback device is not open.
    Output,
    /// Every mic is exactly zero.
    Silence,
    /// Some mics are left out.
    Mics,
    /// The machine cannot keep up.
    Overload,
    /// Playback has been turned down.
    Feedback,
    /// A recording has stopped.
    Recording,
    /// Speech that no talker gets is being recorded into a file of its own.
    Unassigned,
    /// A recording's files were deleted or moved, and it goes on in new ones.
    Deleted,
    /// An output file, pipe or report has stopped.
    Consumer,
}

/// One line for a terminal.
impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dropouts = self.dropouts.total();
        if self.state == State::Waiting {
            return write!(f, "waiting for audio | drop-outs {dropouts}");
        }
        let level_db = self
            .mics
            .iter()
            .map(|mic| mic.level_db)
            .fold(-120.0, f32::max);
        let clipping = if self.mics.iter().any(|mic| mic.clipping) {
            " clipping"
        } else {
            ""
        };
        let (delay_ms, load) = (
            self.delay.total_ms,
            100.0 * (self.load.renderer + self.load.learner),
        );
        write!(
            f,
            "delay {delay_ms:.0} ms | load {load:.0}% | drop-outs {dropouts} | "
        )?;
        write!(f, "dB: mics {level_db:.0}{clipping}")?;
        for talker in &self.talkers {
            match talker.active {
                true => write!(f, ", #{} {:.0}", talker.id, talker.level_db)?,
                false => write!(f, ", #{} ...", talker.id)?,
            }
        }
        if self.talkers.is_empty() {
            f.write_str(", no talker yet")?;
        }
        f.write_str(if self.recording.is_some() {
            " | recording"
        } else {
            ""
        })
    }
}
