//! Separates recordings.

use super::recording::Recording;
use super::{Error, Report, Settings};

/// A stretch of a separated recording. Stretches follow one another without gaps, aligned with the input.
pub struct Stretch {
    /// Its length.
    pub frames: usize,
    /// Each talker's id and `frames` samples. A talker who is not listed is silent.
    pub talkers: Vec<(u32, Vec<f32>)>,
    /// The learner's reports over this stretch.
    pub reports: Vec<Report>,
}

/// Separates a recording as well as it can from the first sample, in bounded memory.
pub struct Offline(Recording);

impl Offline {
    /// A separator that knows nobody. `slots` and `delay_seconds` do not apply.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        Recording::new(settings).map(Self)
    }

    /// Takes the next frames, and gives the stretches that are finished: most often none.
    pub fn push(&mut self, mics: &[f32]) -> Result<Vec<Stretch>, Error> {
        self.0.push(mics)
    }

    /// Gives the rest.
    pub fn finish(self) -> Vec<Stretch> {
        self.0.finish()
    }
}
