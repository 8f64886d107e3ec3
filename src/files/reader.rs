//! Reads WAV and FLAC files.

use std::fs::File;
use std::io::{Cursor, Read, Seek};
use std::path::{Path, PathBuf};

use super::decoder::{Decoder, Opened, Shape, Unreadable};
use super::{flac::Flac, wav::Wav};

/// A file that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
pub struct ReadError {
    /// The file.
    pub path: PathBuf,
    /// What is wrong with it.
    pub cause: Unreadable,
}

/// Reads WAV (integer, float, A-law or mu-law; RIFF, RF64 or BW64) and FLAC, whatever the file's name.
///
/// Full scale is ±1. A recording that was cut short is read as far as it goes.
pub struct Reader {
    path: PathBuf,
    shape: Shape,
    decoder: Box<dyn Decoder>,
    block: Vec<f32>,
    /// Samples of `block` that have been handed out.
    taken: usize,
}

impl Reader {
    /// Opens a file and reads its header.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        let path = path.as_ref();
        Self::new(path, open(path))
    }

    /// Opens a FLAC file that is built into the program.
    pub(crate) fn built_in(name: &str, flac: &'static [u8]) -> Result<Self, ReadError> {
        Self::new(Path::new(name), Flac::open(Box::new(Cursor::new(flac))))
    }

    fn new(path: &Path, opened: Opened) -> Result<Self, ReadError> {
        let path = path.to_owned();
        match opened {
            Ok((shape, decoder)) => Ok(Self {
                path,
                shape,
                decoder,
                block: Vec::new(),
                taken: 0,
            }),
            Err(cause) => Err(ReadError { path, cause }),
        }
    }

    /// Samples in each frame: at least one.
    pub fn channels(&self) -> usize {
        self.shape.channels
    }

    /// Frames per second.
    pub fn rate_hz(&self) -> u32 {
        self.shape.rate_hz
    }

    /// The frames that the header promises, if it does. A file that was cut short has fewer.
    pub fn frames(&self) -> Option<u64> {
        self.shape.frames
    }

    /// Fills `samples` with whole frames and returns how many frames: fewer only at the end.
    pub fn read(&mut self, samples: &mut [f32]) -> Result<usize, ReadError> {
        let wanted = samples.len() - samples.len() % self.channels();
        let mut filled = 0;
        while filled < wanted && self.refill()? {
            let count = (wanted - filled).min(self.block.len() - self.taken);
            samples[filled..][..count].copy_from_slice(&self.block[self.taken..][..count]);
            self.taken += count;
            filled += count;
        }
        Ok(filled / self.channels())
    }

    /// All the frames that are left.
    pub fn read_to_end(&mut self) -> Result<Vec<f32>, ReadError> {
        let mut samples = Vec::new();
        while self.refill()? {
            samples.extend_from_slice(&self.block[self.taken..]);
            self.taken = self.block.len();
        }
        Ok(samples)
    }

    /// Decodes more if all has been handed out, and says whether there is anything to hand out.
    fn refill(&mut self) -> Result<bool, ReadError> {
        if self.taken == self.block.len() {
            self.block.clear();
            self.taken = 0;
            let decoded = self.decoder.decode(&mut self.block);
            decoded.map_err(|cause| ReadError {
                path: self.path.clone(),
                cause,
            })?;
        }
        Ok(!self.block.is_empty())
    }
}

fn open(path: &Path) -> Opened {
    // Before opening, which would wait for ever on a pipe that nobody writes to.
    if !path.metadata()?.is_file() {
        return Err(Unreadable::NotAFile);
    }
    let mut file = File::open(path)?;
    let mut magic = Vec::new();
    file.by_ref().take(4).read_to_end(&mut magic)?;
    file.rewind()?;
    match &magic[..] {
        [] => Err(Unreadable::Empty),
        b"RIFF" | b"RF64" | b"BW64" => Wav::open(file),
        b"RIFX" => Err(Unreadable::Format("a big-endian WAV (RIFX)".into())),
        _ => Flac::open(Box::new(file)),
    }
}
