//! What a separator is told, and the limits on it.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// The numbers of microphones that can be separated.
pub const MICS: RangeInclusive<usize> = 2..=16;
/// The sample rates that can be separated.
pub const RATES_HZ: RangeInclusive<u32> = 8_000..=96_000;
/// The most talkers that a recording can have when they outnumber its microphones.
pub const MAX_TALKERS: usize = 8;
/// The longest that audio can be held back.
pub const MAX_DELAY_SECONDS: f32 = 10.0;
/// A stream has at most this many slots unless it asks for more.
const USUAL_SLOTS: usize = 4;

/// How much processor time the learner spends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    /// For small boards.
    Low,
    /// For laptops and desktops.
    #[default]
    Normal,
    /// For a core to spare.
    High,
}

/// What a separator is told. Start from [`Settings::new`].
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// Channels in each input frame.
    pub mics: usize,
    /// Frames per second, in and out.
    pub rate_hz: u32,
    /// How many people talk, if that is known. Otherwise they are counted.
    pub talkers: Option<usize>,
    /// Channels in each output frame when talkers are counted: see [`Settings::slot_count`].
    pub slots: Option<usize>,
    /// Each mic's (x, y) in metres. Only the reported directions use them.
    pub positions_m: Option<Vec<[f32; 2]>>,
    /// Pushes other voices and noise further down. The output is then not linear.
    pub suppress: bool,
    /// Holds the audio back, so that it is rendered with later filters.
    pub delay_seconds: f32,
    /// How much processor time the learner spends.
    pub effort: Effort,
}

/// Why a separator refuses its settings or its input.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Too few or too many microphones.
    #[error("separation needs 2 to 16 microphones, not {0}")]
    Mics(usize),
    /// A rate outside [`RATES_HZ`].
    #[error("the sample rate must be 8000 to 96000 Hz, not {0}: resample the audio first")]
    Rate(u32),
    /// No talkers or slots, or more than there are microphones.
    #[error("{mics} microphones can separate 1 to {mics} talkers live, not {talkers}{}",
        if (mics + 1..=MAX_TALKERS).contains(talkers) { ": that many need a whole recording" } else { "" })]
    Talkers {
        /// Talkers or slots asked for.
        talkers: usize,
        /// Microphones at hand.
        mics: usize,
    },
    /// A number of talkers that is not more than the microphones and at most [`MAX_TALKERS`].
    #[error(
        "talkers who outnumber the {mics} microphones can be separated up to a total of {MAX_TALKERS}, not {talkers}"
    )]
    Crowd {
        /// Talkers asked for.
        talkers: usize,
        /// Microphones at hand.
        mics: usize,
    },
    /// Positions that are not one finite pair per microphone.
    #[error("{mics} microphones need {mics} finite positions, not {positions}")]
    Positions {
        /// Finite positions given.
        positions: usize,
        /// Microphones at hand.
        mics: usize,
    },
    /// A delay that is negative or over [`MAX_DELAY_SECONDS`].
    #[error("the delay must be 0 to {MAX_DELAY_SECONDS} seconds, not {0}")]
    Delay(f32),
    /// A buffer that does not hold the frames that it should.
    #[error("a buffer must hold {expected} samples (whole frames), not {actual}")]
    Buffer {
        /// Samples that would have been right.
        expected: usize,
        /// Samples given.
        actual: usize,
    },
}

impl Settings {
    /// The defaults for an array: count the talkers, linear output, least delay.
    pub fn new(mics: usize, rate_hz: u32) -> Self {
        Self {
            mics,
            rate_hz,
            talkers: None,
            slots: None,
            positions_m: None,
            suppress: false,
            delay_seconds: 0.0,
            effort: Effort::default(),
        }
    }

    /// Channels in each output frame: `talkers`, else `slots`, else one per mic and four at most.
    pub fn slot_count(&self) -> usize {
        self.talkers
            .or(self.slots)
            .unwrap_or(self.mics.min(USUAL_SLOTS))
    }

    /// Checks every limit. Constructors call this too.
    pub fn validate(&self) -> Result<(), Error> {
        let (mics, talkers) = (self.mics, self.slot_count());
        if !MICS.contains(&mics) {
            return Err(Error::Mics(mics));
        }
        if !RATES_HZ.contains(&self.rate_hz) {
            return Err(Error::Rate(self.rate_hz));
        }
        if !(1..=mics).contains(&talkers) {
            return Err(Error::Talkers { talkers, mics });
        }
        if !(0.0..=MAX_DELAY_SECONDS).contains(&self.delay_seconds) {
            return Err(Error::Delay(self.delay_seconds));
        }
        if let Some(given) = &self.positions_m {
            let finite = |p: &&[f32; 2]| p.iter().all(|x| x.is_finite());
            let positions = given.iter().filter(finite).count();
            if positions != mics || given.len() != mics {
                return Err(Error::Positions { positions, mics });
            }
        }
        Ok(())
    }
}

/// The frames in a buffer, which must be whole.
pub(super) fn whole_frames(samples: &[f32], channels: usize) -> Result<usize, Error> {
    let frames = samples.len() / channels;
    expect_frames(samples, channels, frames).map(|()| frames)
}

pub(super) fn expect_frames(samples: &[f32], channels: usize, frames: usize) -> Result<(), Error> {
    let (expected, actual) = (frames * channels, samples.len());
    if expected == actual {
        Ok(())
    } else {
        Err(Error::Buffer { expected, actual })
    }
}
