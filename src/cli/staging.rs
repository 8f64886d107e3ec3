//! Results that appear complete or not at all, and replace only what `--force` allows.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};

use super::failure::{Exit, Failure};
use super::partial::Partial;
use crate::files::{WriteError, Writer};

/// The frames to hand to [`Staging::audio`] at a time.
pub const BLOCK_FRAMES: usize = 1 << 14;

/// What may be replaced: with `force`, any ordinary file but the input.
#[derive(Clone, Copy)]
pub struct Overwrite<'a> {
    pub input: Option<&'a Path>,
    pub force: bool,
}

impl Overwrite<'_> {
    pub fn check(self, path: &Path) -> Result<(), Failure> {
        let is_same = |input| same_file::is_same_file(path, input).unwrap_or(false);
        let why = match path.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(WriteError::at(path)(error).into()),
            Ok(found) if !found.is_file() => "is a folder, link or device: choose another name",
            Ok(_) if self.input.is_some_and(is_same) => "is the input: choose another name",
            Ok(_) if self.force => return Ok(()),
            Ok(_) => "exists: choose another name, or replace it with --force",
        };
        Err(Failure::output(format!("{} {why}", path.display())))
    }
}

/// The nearest thing above `file` that exists.
pub fn existing_folder(file: &Path) -> &Path {
    let found = file.ancestors().skip(1).find(|folder| folder.exists());
    found.unwrap_or(Path::new("."))
}

/// Files being written, which are dropped on failure, Ctrl-C and SIGTERM.
///
/// From `new` on, those signals no longer end the process: make it just before writing.
pub struct Staging<'a> {
    overwrite: Overwrite<'a>,
    /// Each with where it is to go.
    files: Vec<(Partial, PathBuf)>,
    interrupted: Arc<AtomicBool>,
}

impl<'a> Staging<'a> {
    pub fn new(overwrite: Overwrite<'a>) -> Result<Self, Failure> {
        let interrupted = Arc::default();
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&interrupted))
                .map_err(Failure::other)?;
        }
        Ok(Self {
            overwrite,
            files: Vec::new(),
            interrupted,
        })
    }

    /// Has `write` fill the file that is to become `target`.
    pub fn file(
        &mut self,
        target: &Path,
        write: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<(), Failure> {
        self.add(target, |file| write(file).map_err(WriteError::at(target)))
    }

    /// Writes the WAV file that is to become `target`, from blocks of interleaved frames.
    pub fn audio(
        &mut self,
        target: &Path,
        channels: usize,
        rate_hz: u32,
        blocks: impl Iterator<Item = io::Result<Vec<f32>>>,
    ) -> Result<(), Failure> {
        let interrupted = Arc::clone(&self.interrupted);
        self.add(target, |file| {
            let mut writer = Writer::new(file, target, channels, rate_hz)?;
            for block in blocks.take_while(|_| !interrupted.load(Ordering::Relaxed)) {
                writer.write(&block.map_err(WriteError::at(target))?)?;
            }
            writer.flush()
        })
    }

    /// Moves each file to its place, and returns the places.
    pub fn commit(self) -> Result<Vec<PathBuf>, Failure> {
        let place = |(partial, target): (Partial, PathBuf)| {
            fs::create_dir_all(target.parent().unwrap_or(&target))
                .and_then(|()| partial.persist(&target, self.overwrite.force))
                .map_err(WriteError::at(&target))?;
            Ok(target)
        };
        self.files.into_iter().map(place).collect()
    }

    fn add(
        &mut self,
        target: &Path,
        write: impl FnOnce(&mut File) -> Result<(), WriteError>,
    ) -> Result<(), Failure> {
        self.overwrite.check(target)?;
        let created = Partial::create(existing_folder(target), target);
        let (mut file, partial) = created.map_err(WriteError::at(target))?;
        write(&mut file)?;
        file.sync_data().map_err(WriteError::at(target))?;
        self.files.push((partial, target.to_owned()));
        if self.interrupted.load(Ordering::Relaxed) {
            let why = "interrupted: nothing was written";
            return Err(Failure::new(Exit::Interrupted, why));
        }
        Ok(())
    }
}
