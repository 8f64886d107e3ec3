//! Who is there, where, and who speaks.

pub mod activity;
mod onset_bins;
pub mod onsets;
pub mod tdoa;
pub mod tracker;
