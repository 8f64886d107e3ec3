//! What the learner knows about the talkers and the microphones.

use serde::Serialize;

use crate::dsp::levels::{Levels, decibels};

/// A sample this near to full scale has probably been clipped.
const CLIPPING: f32 = 0.999;

/// The state of a separation at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Report {
    /// Input frames heard so far.
    pub frame: u64,
    /// Everyone who has a slot, in the order of their slots.
    pub talkers: Vec<Talker>,
    /// Every input channel, in order.
    pub mics: Vec<Mic>,
}

/// Someone who has spoken.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Talker {
    /// Counts from 1 in order of appearance and is never given to anyone else.
    pub id: u32,
    /// Their output channel, from 0.
    pub slot: usize,
    /// Whether they are speaking now.
    pub active: bool,
    /// Their present level at the first mic, in dB relative to full scale.
    pub level_db: f32,
    /// Degrees anticlockwise from the x axis, where the mics' positions are known.
    pub azimuth_deg: Option<f32>,
    /// Whether too little of their speech has been heard for a good filter.
    pub learning: bool,
}

/// One input channel.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Mic {
    /// Whether it is used, and why not.
    pub state: MicState,
    /// Its present level, in dB relative to full scale.
    pub level_db: f32,
    /// Whether it has just reached full scale.
    pub clipping: bool,
}

impl Mic {
    /// What the latest interleaved frames say of each channel by itself.
    pub(super) fn measure(frames: &[f32], channels: usize) -> impl Iterator<Item = Self> {
        let levels = Levels::new(frames, channels);
        (0..channels).map(move |channel| Self {
            state: if levels.variances[channel] > 0.0 {
                MicState::Good
            } else {
                MicState::Dead
            },
            level_db: decibels(levels.variances[channel]),
            clipping: levels.peaks[channel] >= CLIPPING,
        })
    }
}

/// Whether a microphone is used, and why not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum MicState {
    /// It is used.
    Good,
    /// It gives digital silence or a constant.
    Dead,
    /// It is loud and unrelated to the others.
    Noise,
    /// It is a copy of an earlier channel.
    Copy,
}
