//! Writes the sources and the report. They appear complete or not at all.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::{TempDir, TempPath};

use super::input::is_table;
use super::{Args, extension};
use crate::cli::{Failure, note, say};
use crate::files::{WriteError, Writer, table};
use crate::ica::{DMatrix, Sources};

/// The highest sample in audio output: 1 dB under full scale.
const PEAK: f32 = 0.89;

pub struct Output<'a> {
    args: &'a Args,
    form: Form,
}

enum Form {
    Wav,
    /// A mono file for each source.
    Wavs,
    Csv(PathBuf),
}

impl<'a> Output<'a> {
    /// Checks that the results can be written, before time is spent on them.
    pub fn new(args: &'a Args) -> Result<Self, Failure> {
        let (path, from_table) = (&args.output, is_table(&args.input));
        let form = match extension(path).as_str() {
            "wav" if from_table && args.rate.is_none() => {
                return Err(Failure::usage(
                    "a table has no rate: give --rate to write it as WAV",
                ));
            }
            "wav" => Form::Wav,
            "csv" => Form::Csv(path.clone()),
            end if path == "-" || matches!(end, "flac" | "tsv" | "txt") => {
                return Err(Failure::usage(
                    "-o needs a .wav file, a .csv file or a folder",
                ));
            }
            _ if from_table => Form::Csv(path.join("sources.csv")),
            _ => Form::Wavs,
        };
        if args.report.as_ref().is_some_and(|report| {
            report == path || matches!(extension(report).as_str(), "wav" | "csv")
        }) {
            return Err(Failure::usage(
                "--report writes JSON: give it a name of its own, such as report.json",
            ));
        }
        let output = Self { args, form };
        for target in output.targets(1) {
            output.check(&target)?;
            tempfile::tempfile_in(existing_folder(&target)).map_err(WriteError::at(&target))?;
        }
        Ok(output)
    }

    /// What the sources are multiplied by: a table keeps their unit variance, and audio must not clip.
    pub fn gain(&self, sources: &Sources) -> f32 {
        match self.form {
            Form::Csv(_) => 1.0,
            Form::Wav | Form::Wavs => PEAK / sources.samples.amax(),
        }
    }

    pub fn write(&self, sources: &Sources, rate_hz: u32, report: &str) -> Result<(), Failure> {
        let (samples, gain) = (&sources.samples, self.gain(sources));
        let mut staged = Vec::new();
        for (n, target) in self.targets(samples.nrows()).into_iter().enumerate() {
            self.check(&target)?;
            let folder = TempDir::with_prefix_in(".unbabble-", existing_folder(&target))
                .map_err(WriteError::at(&target))?;
            let path = folder.path().join("partial");
            match self.form {
                _ if Some(&target) == self.args.report.as_ref() => {
                    fs::write(&path, format!("{report}\n"))
                }
                Form::Wav => write_audio(&path, samples, 0..samples.nrows(), gain, rate_hz)
                    .map_err(|error| error.cause),
                Form::Wavs => write_audio(&path, samples, n..n + 1, gain, rate_hz)
                    .map_err(|error| error.cause),
                Form::Csv(_) => write_table(&path, sources),
            }
            .map_err(WriteError::at(&target))?;
            staged.push((folder, path, target));
        }
        for (_folder, path, target) in staged {
            let place = || {
                fs::create_dir_all(target.parent().unwrap_or(&target))?;
                let file = TempPath::try_from_path(path)?;
                Ok(if self.args.force {
                    file.persist(&target)
                } else {
                    file.persist_noclobber(&target)
                }?)
            };
            place().map_err(WriteError::at(&target))?;
        }
        let stale = self.numbered(samples.nrows());
        if matches!(self.form, Form::Wavs) && stale.exists() {
            note(format_args!(
                "warning: {} and any after it are from an earlier run",
                stale.display()
            ));
        }
        match &self.args.report {
            Some(path) if path == "-" => say(report),
            _ => Ok(()),
        }
    }

    fn numbered(&self, source: usize) -> PathBuf {
        self.args.output.join(format!("source-{source}.wav"))
    }

    fn targets(&self, sources: usize) -> Vec<PathBuf> {
        let mut targets = match &self.form {
            Form::Wav => vec![self.args.output.clone()],
            Form::Wavs => (0..sources).map(|source| self.numbered(source)).collect(),
            Form::Csv(path) => vec![path.clone()],
        };
        targets.extend(self.args.report.clone().filter(|path| path != "-"));
        targets
    }

    fn check(&self, path: &Path) -> Result<(), Failure> {
        let why = match path.symlink_metadata() {
            Err(_) => return Ok(()),
            Ok(found) if !found.is_file() => "is a folder, link or device: choose another name",
            Ok(_) if same_file::is_same_file(path, &self.args.input).unwrap_or(false) => {
                "is the input: choose another name"
            }
            Ok(_) if self.args.force => return Ok(()),
            Ok(_) => "exists: choose another name, or replace it with --force",
        };
        Err(Failure::output(format!("{} {why}", path.display())))
    }
}

/// The nearest thing above `file` that exists.
fn existing_folder(file: &Path) -> &Path {
    file.ancestors()
        .skip(1)
        .find(|folder| folder.exists())
        .unwrap_or(Path::new("."))
}

fn write_audio(
    path: &Path,
    samples: &DMatrix<f32>,
    rows: std::ops::Range<usize>,
    gain: f32,
    rate_hz: u32,
) -> Result<(), WriteError> {
    let mut writer = Writer::create(path, rows.len(), rate_hz)?;
    for block in samples.as_slice().chunks(samples.nrows() << 10) {
        let chosen = block
            .chunks(samples.nrows())
            .flat_map(|frame| &frame[rows.clone()]);
        writer.write(&chosen.map(|sample| sample * gain).collect::<Vec<_>>())?;
    }
    writer.finish()
}

fn write_table(path: &Path, sources: &Sources) -> std::io::Result<()> {
    let Sources { samples, labels } = sources;
    let mut header: Vec<_> = (0..samples.nrows())
        .map(|source| format!("source_{source}"))
        .collect();
    header.extend(labels.first().map(|_| "model".to_owned()));
    let row = |(n, frame): (usize, &[f32])| {
        frame
            .iter()
            .copied()
            .chain(labels.get(n).map(|&label| label.into()))
            .collect()
    };
    let file = File::create_new(path)?;
    table::write(
        &file,
        &header,
        samples
            .as_slice()
            .chunks(samples.nrows())
            .enumerate()
            .map(row),
    )?;
    file.sync_data()
}
