//! What the decoders of all formats have in common.

use std::io;

/// Why a file cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Unreadable {
    /// The system's reason.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A file without a byte.
    #[error("the file is empty")]
    Empty,
    /// A folder, pipe or device.
    #[error("it is a folder, pipe or device, and a WAV or FLAC file is needed")]
    NotAFile,
    /// Another format, or an encoding inside WAV that is not supported.
    #[error("it is {0}: convert it first, for instance with `ffmpeg -i IN -c:a pcm_f32le OUT.wav`")]
    Format(String),
    /// The right format, with something wrong in it.
    #[error("the file is damaged ({0})")]
    Damaged(String),
}

/// Decodes one format.
pub(super) trait Decoder: Send {
    /// Replaces `block` with some more whole frames: none at the end.
    fn decode(&mut self, block: &mut Vec<f32>) -> Result<(), Unreadable>;
}

pub(super) type Opened = Result<(Shape, Box<dyn Decoder>), Unreadable>;

/// The shape of a file's audio.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub channels: usize,
    pub rate_hz: u32,
    /// The frames to expect, where that is known.
    pub frames: Option<u64>,
}
