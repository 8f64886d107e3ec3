//! Audio files as streams of interleaved `f32` frames. Memory does not grow with their length.

mod decoder;
mod flac;
mod reader;
pub mod table;
mod wav;
mod writer;

pub use decoder::Unreadable;
pub use reader::{ReadError, Reader};
pub use writer::{WriteError, Writer};
