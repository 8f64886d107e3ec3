//! The threads that separate, for any source and sink. It knows no config, file or device.

pub mod board;
mod capture;
mod diagnosis;
mod fan_out;
mod handle;
mod learner_queue;
mod learner_thread;
pub mod link;
mod load;
mod monitor;
pub mod priority;
mod recording;
mod render_thread;
pub mod sink;
mod supervisor;
pub mod tap;
mod threads;

pub use capture::{Capture, Pace};
pub use handle::{Command, Handle};
pub use tap::Tap;
pub use threads::{Options, Pipeline};
