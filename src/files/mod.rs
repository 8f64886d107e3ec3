//! Audio files as streams of interleaved `f32` frames. Memory does not grow with their length.

mod flac;
mod reader;
pub mod table;
mod wav;
mod writer;

pub use reader::{ReadError, Reader, Unreadable};
pub use writer::{WriteError, Writer};

/// The shape of a file's audio.
#[derive(Clone, Copy, Debug)]
struct Shape {
    channels: usize,
    rate_hz: u32,
    /// The frames to expect, where that is known.
    frames: Option<u64>,
}
