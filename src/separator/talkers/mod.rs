//! Who is there, where, and who speaks: onsets give TDOAs, TDOAs make tracks, and tracks go to talkers.

mod activity;
mod gcc_phat;
mod onset_bins;
mod onsets;
mod roster;
mod strays;
mod tdoa;
mod tracker;

pub use activity::{Activity, ActivityDetector};
pub use gcc_phat::LONGEST_TDOA_SECONDS;
pub use onsets::{Onset, OnsetDetector};
pub use roster::{Roster, Source, unmixable};
pub use tdoa::{Tdoa, steering};
pub use tracker::Tracker;

#[cfg(test)]
mod tests;
