//! A simulated party in front of the real live pipeline. It prints nothing and opens no device.

mod control;
mod party;

pub use control::{RoomChange, RoomControl};
pub use party::{Heard, MICS, Party, RADIUS_M, RATE_HZ, RT60_SECONDS, SEATS};
