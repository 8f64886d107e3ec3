//! Where the tracks and the reports go.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use super::args::Args;
use super::tracks::{Kind, Track, Tracks};
use crate::cli::staging::{BLOCK_FRAMES, Overwrite, Staging, existing_folder};
use crate::cli::{Failure, note, say};
use crate::files::{WriteError, extension};
use crate::separator::Report;

enum Reports {
    Unwanted,
    StandardOutput,
    /// The path, and a nameless file that holds the lines until the end.
    File(PathBuf, File),
}

pub struct Destination<'a> {
    output: &'a Path,
    /// An existing folder on the output's disk.
    scratch: PathBuf,
    /// What an earlier separation left in the output folder.
    earlier: Vec<PathBuf>,
    reports: Reports,
    overwrite: Overwrite<'a>,
}

impl<'a> Destination<'a> {
    /// Checks that the results can be written, before time is spent on them.
    pub fn new(args: &'a Args) -> Result<Self, Failure> {
        let output = &args.output;
        if output == "-" {
            let why = "-o needs a .wav file or a folder: `unbabble run --output -` writes to standard output";
            return Err(Failure::usage(why));
        }
        let overwrite = Overwrite {
            input: Some(&args.input),
            force: args.force,
        };
        let (scratch, earlier) = if is_wav(output) {
            overwrite.check(output)?;
            (existing_folder(output).to_owned(), Vec::new())
        } else {
            let earlier = earlier_results(output).map_err(WriteError::at(output))?;
            earlier.iter().try_for_each(|path| overwrite.check(path))?;
            (
                existing_folder(&output.join("talker.wav")).to_owned(),
                earlier,
            )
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
                overwrite.check(path)?;
                let lines = tempfile::tempfile_in(existing_folder(path));
                Reports::File(path.clone(), lines.map_err(WriteError::at(path))?)
            }
        };
        Ok(Self {
            output,
            scratch,
            earlier,
            reports,
            overwrite,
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
        let mut staging = Staging::new(self.overwrite)?;
        let mut write = |path: &Path, tracks: &[Track]| {
            staging.audio(path, tracks.len(), rate_hz, interleave(tracks, frames))
        };
        let mut written = Vec::new();
        if is_wav(self.output) {
            write(self.output, &tracks)?;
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
                write(&path, std::slice::from_ref(&track))?;
                written.push((path.display().to_string(), track.keys));
            }
        }
        if let Reports::File(path, mut lines) = self.reports {
            staging.file(&path, |file| {
                lines.rewind()?;
                io::copy(&mut lines, file).map(drop)
            })?;
        }
        let delivered = staging.commit()?;
        for path in self.earlier.iter().filter(|path| !delivered.contains(path)) {
            note(format_args!(
                "warning: {} is from an earlier separation",
                path.display()
            ));
        }
        Ok(written)
    }
}

/// The tracks as channels, a block at a time.
fn interleave(tracks: &[Track], frames: u64) -> impl Iterator<Item = io::Result<Vec<f32>>> {
    (0..frames).step_by(BLOCK_FRAMES).map(move |start| {
        let count = (frames - start).min(BLOCK_FRAMES as u64) as usize;
        let mut block = vec![0.0; count * tracks.len()];
        for (channel, track) in tracks.iter().enumerate() {
            let places = block[channel..].iter_mut().step_by(tracks.len());
            places
                .zip(track.read(start, count)?)
                .for_each(|(place, sample)| *place = sample);
        }
        Ok(block)
    })
}

fn prefix(kind: Kind) -> &'static str {
    match kind {
        Kind::Talker => "talker-",
        Kind::Slot => "slot-",
    }
}

fn is_wav(path: &Path) -> bool {
    extension(path) == "wav"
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
