//! A live run as seen from outside.

mod timing;
mod warning;

pub use timing::{BlockTimes, Delay, Dropouts, Load};
pub use warning::{Trouble, Warning};

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use super::playback::Mix;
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
