//! What a recording is separated into.

use crate::separator::report::Report;

/// A stretch of a separated recording. Stretches follow one another without gaps, aligned with the input.
pub struct Stretch {
    /// Its length.
    pub frames: usize,
    /// Each talker's id and `frames` samples. A talker who is not listed is silent.
    pub talkers: Vec<(u32, Vec<f32>)>,
    /// The learner's reports over this stretch.
    pub reports: Vec<Report>,
}
