//! The files of one recording, which line up with each other. No file is ever replaced.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use tracing_subscriber::fmt::format;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};

use crate::files::{WriteError, Writer};

/// A file is padded with no more silence than this. Someone who comes later gets a file that starts then.
const LONGEST_PADDING_S: u64 = 600;

pub struct Take {
    /// How the files' names begin.
    pub stem: PathBuf,
    rate_hz: u32,
    /// The open files, by what their names go on with.
    files: BTreeMap<String, Track>,
}

struct Track {
    path: PathBuf,
    writer: Writer,
    /// The take's frame that would come next in it.
    next: u64,
}

impl Take {
    /// It is named by the time in UTC, made unlike the start of any name in the folder.
    pub fn new(folder: &Path, rate_hz: u32) -> Result<Self, WriteError> {
        Ok(Self {
            stem: free_stem(folder).map_err(WriteError::at(folder))?,
            rate_hz,
            files: BTreeMap::new(),
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        let mut path = self.stem.clone().into_os_string();
        path.push(format!("-{name}.wav"));
        path.into()
    }

    pub fn has(&self, name: &str) -> bool {
        self.files.contains_key(name)
    }

    /// Whether all its open files are still where they were made.
    pub fn is_in_place(&self) -> bool {
        let is_gone = |track: &Track| {
            let missing = [io::ErrorKind::NotFound, io::ErrorKind::NotADirectory];
            fs::metadata(&track.path).is_err_and(|error| missing.contains(&error.kind()))
        };
        !self.files.values().any(is_gone)
    }

    /// Writes frames of `channels` samples at the take's frame `at`, after silence if they do not follow on.
    pub fn write(
        &mut self,
        (name, channels): (&str, usize),
        at: u64,
        samples: &[f32],
    ) -> Result<(), WriteError> {
        let mut track = match self.files.remove(name) {
            Some(track) => track,
            None => self.create(name, channels, at)?,
        };
        while track.next < at {
            let frames = (at - track.next).min(self.rate_hz.into());
            track.writer.write(&vec![0.0; frames as usize * channels])?;
            track.next += frames;
        }
        track.writer.write(samples)?;
        track.writer.flush()?;
        track.next += (samples.len() / channels) as u64;
        self.files.insert(name.into(), track);
        Ok(())
    }

    /// Completes the files that have had nothing for too long before the take's frame `now`.
    pub fn close_idle(&mut self, now: u64) -> Result<(), WriteError> {
        // With a margin for first words, so that the next file never has the same name.
        let longest = (LONGEST_PADDING_S + 10) * u64::from(self.rate_hz);
        let mut idle = (self.files).extract_if(.., |_, track| track.next + longest < now);
        idle.try_for_each(|(_, track)| track.writer.finish())
    }

    pub fn finish(&mut self) -> Result<(), WriteError> {
        let tracks = std::mem::take(&mut self.files).into_values();
        let outcomes = tracks.map(|track| track.writer.finish());
        outcomes.fold(Ok(()), Result::and)
    }

    fn create(&self, name: &str, channels: usize, at: u64) -> Result<Track, WriteError> {
        let rate_hz = u64::from(self.rate_hz);
        let (path, next) = match at / rate_hz {
            0..=LONGEST_PADDING_S => (self.path(name), 0),
            late_s => (
                self.path(&format!("{name}-from-{late_s}s")),
                late_s * rate_hz,
            ),
        };
        let mut options = fs::File::options();
        // The room is nobody else's to hear. The umask decides about the group.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o660);
        let file = options.write(true).create_new(true).open(&path);
        let file = file.map_err(WriteError::at(&path))?;
        let writer = Writer::new(file, &path, channels, self.rate_hz).inspect_err(|_| {
            // On a full disk, each new try would leave an empty file.
            let _ = fs::remove_file(&path);
        })?;
        Ok(Track { path, writer, next })
    }
}

/// Makes the folder if need be, and checks that files can be made in it.
pub fn prepare_folder(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    tempfile::tempfile_in(folder).map(drop)
}

fn free_stem(folder: &Path) -> io::Result<PathBuf> {
    prepare_folder(folder)?;
    let mut time = String::new();
    (SystemTime.format_time(&mut format::Writer::new(&mut time))).map_err(io::Error::other)?;
    let time = time.split('.').next().unwrap_or_default();
    let time = time.replace([':', '-'], "") + "Z";
    let entries = fs::read_dir(folder)?.flatten();
    let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
    let taken: Vec<String> = names.filter(|name| name.starts_with(&time)).collect();
    let mut stems = std::iter::once(time.clone()).chain((2..).map(|n| format!("{time}.{n}")));
    let free = stems.find(|stem| !taken.iter().any(|name| name.starts_with(stem)));
    Ok(folder.join(free.unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::Reader;

    #[test]
    fn files_line_up_through_absences_of_any_length() {
        let folder = tempfile::tempdir().unwrap();
        let mut take = Take::new(folder.path(), 100).unwrap();
        for (name, second) in [
            ("a", 0),
            ("b", 1),
            ("a", 3),
            ("b", 700),
            ("c", 700),
            ("b", 702),
        ] {
            take.close_idle(100 * second).unwrap();
            take.write((name, 1), 100 * second, &[second as f32 + 1.0; 100])
                .unwrap();
        }
        let seconds = |name: &str| -> Vec<f32> {
            let samples = Reader::open(take.path(name)).unwrap().read_to_end();
            samples.unwrap().into_iter().step_by(100).collect()
        };
        assert_eq!(seconds("a"), [1.0, 0.0, 0.0, 4.0]);
        assert_eq!(seconds("b"), [0.0, 2.0]);
        assert_eq!(seconds("b-from-700s"), [701.0, 0.0, 703.0]);
        assert_eq!(seconds("c-from-700s"), [701.0]);
    }

    #[test]
    fn recordings_in_one_second_get_names_of_their_own() {
        let folder = tempfile::tempdir().unwrap();
        for _ in 0..12 {
            let mut take = Take::new(folder.path(), 8000).unwrap();
            take.write(("mics", 2), 0, &[]).unwrap();
        }
        assert_eq!(folder.path().read_dir().unwrap().count(), 12);
    }
}
