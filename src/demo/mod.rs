//! A simulated party in front of the real live pipeline. It prints nothing and opens no device.

mod control;
mod party;

pub use control::{RoomChange, RoomControl};
pub use party::{Heard, Party, RATE_HZ, SEATS};
pub(crate) use party::{MICS, RADIUS_M, RT60_SECONDS};
