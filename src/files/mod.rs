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

/// In lower case, and empty if there is none.
pub(crate) fn extension(path: &std::path::Path) -> String {
    let extension = path.extension().unwrap_or_default();
    extension.to_string_lossy().to_lowercase()
}
