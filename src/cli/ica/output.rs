//! Writes the sources and the report.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use super::args::Args;
use super::input::is_table;
use crate::cli::staging::{BLOCK_FRAMES, Overwrite, Staging, existing_folder};
use crate::cli::{Failure, note, say};
use crate::files::{WriteError, extension, table};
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
            output.overwrite().check(&target)?;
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
        let mut staging = Staging::new(self.overwrite())?;
        for (n, target) in self.targets(samples.nrows()).iter().enumerate() {
            let mut audio = |rows: Range<usize>| {
                staging.audio(
                    target,
                    rows.len(),
                    rate_hz,
                    blocks(samples, rows, gain).map(Ok),
                )
            };
            match self.form {
                _ if Some(target) == self.args.report.as_ref() => {
                    staging.file(target, |file| writeln!(file, "{report}"))
                }
                Form::Wav => audio(0..samples.nrows()),
                Form::Wavs => audio(n..n + 1),
                Form::Csv(_) => staging.file(target, |file| write_table(file, sources)),
            }?;
        }
        staging.commit()?;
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

    fn overwrite(&self) -> Overwrite<'a> {
        Overwrite {
            input: Some(&self.args.input),
            force: self.args.force,
        }
    }
}

/// Some rows as channels, a block at a time.
fn blocks(samples: &DMatrix<f32>, rows: Range<usize>, gain: f32) -> impl Iterator<Item = Vec<f32>> {
    let channels = samples.nrows();
    samples
        .as_slice()
        .chunks(channels * BLOCK_FRAMES)
        .map(move |block| {
            let chosen = block
                .chunks(channels)
                .flat_map(|frame| &frame[rows.clone()]);
            chosen.map(|sample| sample * gain).collect()
        })
}

fn write_table(file: &File, sources: &Sources) -> io::Result<()> {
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
    table::write(
        file,
        &header,
        samples
            .as_slice()
            .chunks(samples.nrows())
            .enumerate()
            .map(row),
    )
}
