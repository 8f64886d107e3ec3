//! Where the results go. They appear complete or not at all, and replace only what `--force` allows.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use tempfile::{TempDir, TempPath};

use super::Args;
use super::tracks::{Kind, Track, Tracks};
use crate::cli::{Exit, Failure, note, say};
use crate::files::{WriteError, Writer};
use crate::separator::Report;

const BLOCK_FRAMES: u64 = 1 << 14;

enum Reports {
    Unwanted,
    StandardOutput,
    /// The path, and a nameless file that holds the lines until the end.
    File(PathBuf, File),
}

pub struct Destination {
    output: PathBuf,
    /// An existing folder on the output's disk.
    scratch: PathBuf,
    /// What an earlier separation left in the output folder.
    earlier: Vec<PathBuf>,
    reports: Reports,
    force: bool,
}

impl Destination {
    /// Checks that the results can be written, before time is spent on them.
    pub fn new(args: &Args) -> Result<Self, Failure> {
        let output = &args.output;
        if output == "-" {
            let why = "-o needs a .wav file or a folder: `unbabble run --output -` writes to standard output";
            return Err(Failure::usage(why));
        }
        let (scratch, earlier) = if is_wav(output) {
            check_replaceable(output, args)?;
            (existing_folder(output), Vec::new())
        } else {
            let earlier = earlier_results(output).map_err(WriteError::at(output))?;
            earlier
                .iter()
                .try_for_each(|path| check_replaceable(path, args))?;
            (existing_folder(&output.join("talker.wav")), earlier)
        };
        tempfile::tempfile_in(&scratch).map_err(WriteError::at(output))?;
        let reports = match &args.report {
            None => Reports::Unwanted,
            Some(path) if path == "-" => Reports::StandardOutput,
            Some(path) if is_wav(path) || path == output => {
                return Err(Failure::usage(
                    "--report writes text: give it a name of its own, such as report.jsonl",
                ));
            }
            Some(path) => {
                check_replaceable(path, args)?;
                let lines = tempfile::tempfile_in(existing_folder(path));
                Reports::File(path.clone(), lines.map_err(WriteError::at(path))?)
            }
        };
        Ok(Self {
            output: output.clone(),
            scratch,
            earlier,
            reports,
            force: args.force,
        })
    }

    /// An existing folder on the output's disk.
    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    pub fn report(&mut self, report: &Report) -> Result<(), Failure> {
        let line = || serde_json::to_string(report).map_err(Failure::other);
        match &mut self.reports {
            Reports::Unwanted => Ok(()),
            Reports::StandardOutput => say(line()?),
            Reports::File(path, file) => {
                Ok(writeln!(file, "{}", line()?).map_err(WriteError::at(path))?)
            }
        }
    }

    /// Writes everything, and says where each track went and which keys it holds.
    ///
    /// A folder gets no file for a silent track, unless `keep_silent` or all are.
    pub fn deliver(
        self,
        tracks: Tracks,
        rate_hz: u32,
        keep_silent: bool,
    ) -> Result<Vec<(String, Vec<u32>)>, Failure> {
        let (kind, frames) = (tracks.kind, tracks.frames);
        let tracks = tracks.finish();
        let mut stage = Stage::new()?;
        let mut written = Vec::new();
        if is_wav(&self.output) {
            stage.audio(&self.output, &tracks, frames, rate_hz)?;
            for (channel, track) in tracks.into_iter().enumerate() {
                written.push((
                    format!("{}, channel {channel}", self.output.display()),
                    track.keys,
                ));
            }
        } else {
            let keep_silent = keep_silent || tracks.iter().all(Track::is_silent);
            let mut number = 0;
            for track in tracks
                .into_iter()
                .filter(|track| keep_silent || !track.is_silent())
            {
                number = track.keys.first().copied().unwrap_or(number + 1);
                let path = self.output.join(format!("{}{number}.wav", prefix(kind)));
                stage.audio(&path, std::slice::from_ref(&track), frames, rate_hz)?;
                written.push((path.display().to_string(), track.keys));
            }
        }
        if let Reports::File(path, mut lines) = self.reports {
            let mut copy = |staged| {
                lines.rewind()?;
                io::copy(&mut lines, &mut File::create_new(staged)?)
            };
            copy(stage.reserve(&path)?).map_err(WriteError::at(&path))?;
        }
        let delivered = stage.commit(self.force)?;
        for path in self.earlier.iter().filter(|path| !delivered.contains(path)) {
            note(format_args!(
                "warning: {} is from an earlier separation",
                path.display()
            ));
        }
        Ok(written)
    }
}

/// Files being written in hidden folders, which are removed on failure, Ctrl-C and SIGTERM.
struct Stage {
    /// Each hidden folder, and where the one file in it is to go.
    files: Vec<(TempDir, PathBuf)>,
    interrupted: Arc<AtomicBool>,
}

impl Stage {
    const NAME: &str = "partial";

    fn new() -> Result<Self, Failure> {
        let interrupted = Arc::default();
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&interrupted))
                .map_err(Failure::other)?;
        }
        let files = Vec::new();
        Ok(Self { files, interrupted })
    }

    /// The path at which to write what is to become `target`.
    fn reserve(&mut self, target: &Path) -> Result<PathBuf, WriteError> {
        let folder = TempDir::with_prefix_in(".unbabble-", existing_folder(target))
            .map_err(WriteError::at(target))?;
        let path = folder.path().join(Self::NAME);
        self.files.push((folder, target.to_owned()));
        Ok(path)
    }

    fn audio(
        &mut self,
        target: &Path,
        tracks: &[Track],
        frames: u64,
        rate_hz: u32,
    ) -> Result<(), Failure> {
        let rename = |error: WriteError| WriteError::at(target)(error.cause);
        let mut writer =
            Writer::create(self.reserve(target)?, tracks.len(), rate_hz).map_err(rename)?;
        while writer.frames() < frames {
            if self.interrupted.load(Ordering::Relaxed) {
                return Err(Failure::new(
                    Exit::Interrupted,
                    "interrupted: nothing was written",
                ));
            }
            let count = (frames - writer.frames()).min(BLOCK_FRAMES) as usize;
            let mut block = vec![0.0; count * tracks.len()];
            for (channel, track) in tracks.iter().enumerate() {
                let samples = track
                    .read(writer.frames(), count)
                    .map_err(WriteError::at(target))?;
                let places = block[channel..].iter_mut().step_by(tracks.len());
                places
                    .zip(samples)
                    .for_each(|(place, sample)| *place = sample);
            }
            writer.write(&block).map_err(rename)?;
        }
        Ok(writer.finish().map_err(rename)?)
    }

    /// Moves each file to its place, and returns the places.
    fn commit(self, replace: bool) -> Result<Vec<PathBuf>, WriteError> {
        let place = |(folder, target): (TempDir, PathBuf)| {
            let moved = fs::create_dir_all(target.parent().unwrap_or(&target)).and_then(|()| {
                let staged = TempPath::try_from_path(folder.path().join(Self::NAME))?;
                if replace {
                    Ok(staged.persist(&target)?)
                } else {
                    Ok(staged.persist_noclobber(&target)?)
                }
            });
            moved.map_err(WriteError::at(&target)).map(|()| target)
        };
        self.files.into_iter().map(place).collect()
    }
}

fn prefix(kind: Kind) -> &'static str {
    match kind {
        Kind::Talker => "talker-",
        Kind::Slot => "slot-",
    }
}

fn is_wav(path: &Path) -> bool {
    path.extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("wav"))
}

/// The nearest thing above `file` that exists.
fn existing_folder(file: &Path) -> PathBuf {
    let found = file.ancestors().skip(1).find(|folder| folder.exists());
    found.unwrap_or(Path::new(".")).to_owned()
}

/// The files in a folder whose names a separation could choose.
fn earlier_results(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let is_result = |path: &PathBuf| {
        let stem = path
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        let prefix_only = stem.trim_end_matches(|c: char| c.is_ascii_digit());
        is_wav(path)
            && [Kind::Talker, Kind::Slot]
                .map(prefix)
                .contains(&prefix_only)
    };
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut paths = entries
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    paths.retain(is_result);
    paths.sort();
    Ok(paths)
}

fn check_replaceable(path: &Path, args: &Args) -> Result<(), Failure> {
    let why = match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        Err(error) => return Err(WriteError::at(path)(error).into()),
        Ok(found) if !found.is_file() => "is a folder, link or device: choose another name",
        Ok(_) if same_file::is_same_file(path, &args.input).unwrap_or(false) => {
            "is the input: choose another name"
        }
        Ok(_) if args.force => return Ok(()),
        Ok(_) => "exists: choose another name, or replace it with --force",
    };
    Err(Failure::output(format!("{} {why}", path.display())))
}
