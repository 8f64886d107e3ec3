//! Results that appear complete or not at all, and replace only what `--force` allows.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use tempfile::{TempDir, TempPath};

use super::{Exit, Failure};
use crate::files::{WriteError, Writer};

/// The frames to hand to [`Stage::audio`] at a time.
pub const BLOCK_FRAMES: usize = 1 << 14;
const STAGED_NAME: &str = "partial";

/// What may be replaced: with `force`, any ordinary file but the input.
#[derive(Clone, Copy)]
pub struct Overwrite<'a> {
    pub input: &'a Path,
    pub force: bool,
}

impl Overwrite<'_> {
    pub fn check(self, path: &Path) -> Result<(), Failure> {
        let why = match path.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(WriteError::at(path)(error).into()),
            Ok(found) if !found.is_file() => "is a folder, link or device: choose another name",
            Ok(_) if same_file::is_same_file(path, self.input).unwrap_or(false) => {
                "is the input: choose another name"
            }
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

/// Files being written in hidden folders, which are removed on failure, Ctrl-C and SIGTERM.
///
/// From `new` on, those signals no longer end the process: make it just before writing.
pub struct Stage<'a> {
    overwrite: Overwrite<'a>,
    /// Each hidden folder, and where the one file in it is to go.
    files: Vec<(TempDir, PathBuf)>,
    interrupted: Arc<AtomicBool>,
}

impl<'a> Stage<'a> {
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
        let written = File::create_new(self.reserve(target)?).and_then(|mut file| {
            write(&mut file)?;
            file.sync_data()
        });
        Ok(written.map_err(WriteError::at(target))?)
    }

    /// Writes the WAV file that is to become `target`, from blocks of interleaved frames.
    pub fn audio(
        &mut self,
        target: &Path,
        channels: usize,
        rate_hz: u32,
        blocks: impl Iterator<Item = io::Result<Vec<f32>>>,
    ) -> Result<(), Failure> {
        let rename = |error: WriteError| WriteError::at(target)(error.cause);
        let mut writer =
            Writer::create(self.reserve(target)?, channels, rate_hz).map_err(rename)?;
        for block in blocks {
            self.stop_if_interrupted()?;
            let block = block.map_err(WriteError::at(target))?;
            writer.write(&block).map_err(rename)?;
        }
        Ok(writer.finish().map_err(rename)?)
    }

    /// Moves each file to its place, and returns the places.
    pub fn commit(self) -> Result<Vec<PathBuf>, Failure> {
        self.stop_if_interrupted()?;
        let place = |(folder, target): (TempDir, PathBuf)| {
            let moved = fs::create_dir_all(target.parent().unwrap_or(&target)).and_then(|()| {
                let staged = TempPath::try_from_path(folder.path().join(STAGED_NAME))?;
                if self.overwrite.force {
                    Ok(staged.persist(&target)?)
                } else {
                    Ok(staged.persist_noclobber(&target)?)
                }
            });
            moved.map_err(WriteError::at(&target))?;
            Ok(target)
        };
        self.files.into_iter().map(place).collect()
    }

    /// The path at which to write what is to become `target`.
    fn reserve(&mut self, target: &Path) -> Result<PathBuf, Failure> {
        self.overwrite.check(target)?;
        let folder = TempDir::with_prefix_in(".unbabble-", existing_folder(target))
            .map_err(WriteError::at(target))?;
        let path = folder.path().join(STAGED_NAME);
        self.files.push((folder, target.to_owned()));
        Ok(path)
    }

    fn stop_if_interrupted(&self) -> Result<(), Failure> {
        if self.interrupted.load(Ordering::Relaxed) {
            let why = "interrupted: nothing was written";
            return Err(Failure::new(Exit::Interrupted, why));
        }
        Ok(())
    }
}
