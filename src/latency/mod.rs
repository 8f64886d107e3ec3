//! Measures the delay of a running pipeline, by correlating what goes in with what comes out.
//!
//! [`simulated`] needs no hardware, and [`loopback`] goes through devices. Both run in real time.

mod chart;
mod correlate;
mod loopback;
mod measurement;
mod simulated;

pub use chart::chart;
pub use correlate::{RoundTrip, round_trip};
pub use loopback::loopback;
pub use measurement::{Error, Measurement, Parts, SECONDS, recommend};
pub use simulated::{conversation, simulated};
