//! What threads share. Whatever an audio thread uses here neither allocates, locks nor waits.

mod atomics;
mod ring;

pub use atomics::{Count, Flag, Gauge, Histogram, now_s};
pub use ring::{Reader, Writer, ring};
