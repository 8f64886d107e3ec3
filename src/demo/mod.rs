//! A simulated party in front of the real live pipeline. It prints nothing and opens no device.

mod party;
mod stage;

pub use party::{Heard, Party, RATE_HZ, SEATS};
pub(crate) use party::{MICS, RADIUS_M, RT60_SECONDS};
pub use stage::{Cue, Seat, Stage, Truth, Voice};
