//! Reads audio or a table into a matrix.

use std::path::Path;

use super::args::Args;
use crate::cli::{Failure, note};
use crate::files::table::{self, Request, TableError};
use crate::files::{Reader, extension};
use crate::ica::{self, DMatrix, Fit, MAX_SAMPLES, Options};

pub struct Input {
    samples: Samples,
    /// The file's channel or column behind each row.
    pub channels: Vec<usize>,
    pub rate_hz: Option<u32>,
}

enum Samples {
    Audio(DMatrix<f32>),
    /// In double precision, because readings may be small changes on a large offset.
    Table(DMatrix<f64>),
}

pub fn is_table(path: &Path) -> bool {
    matches!(extension(path).as_str(), "csv" | "tsv" | "txt")
}

impl Input {
    pub fn read(args: &Args) -> Result<Self, Failure> {
        if is_table(&args.input) {
            Self::table(args)
        } else {
            Self::audio(args)
        }
    }

    pub fn fit(self, options: &Options) -> Result<Fit, ica::Error> {
        match &self.samples {
            Samples::Audio(data) => ica::fit(data, options),
            Samples::Table(data) => ica::fit(data, options),
        }
    }

    fn audio(args: &Args) -> Result<Self, Failure> {
        if args.rate.is_some() || args.decimal.is_some() {
            return Err(Failure::usage(
                "--rate and --decimal are for tables, whose names end in .csv, .tsv or .txt",
            ));
        }
        let mut reader = Reader::open(&args.input)?;
        let width = reader.channels();
        let channels = args
            .channels
            .clone()
            .unwrap_or_else(|| (0..width).collect());
        if let Some(channel) = channels.iter().find(|&&channel| channel >= width) {
            return Err(Failure::usage(format!(
                "there is no channel {channel}: the file has {width}, counted from 0"
            )));
        }
        let (mut samples, mut block) = (Vec::new(), vec![0.0; width.max(1 << 16)]);
        while let frames @ 1.. = reader.read(&mut block)? {
            for frame in block.chunks(width).take(frames) {
                samples.extend(channels.iter().map(|&channel| frame[channel]));
            }
            if samples.len() > MAX_SAMPLES {
                return Err(Failure::input(ica::Error::TooLarge));
            }
        }
        let frames = samples.len() / channels.len();
        if let Some(promised) = reader.frames().filter(|&promised| promised > frames as u64) {
            note(format_args!(
                "warning: the file ends after {frames} of its {promised} frames"
            ));
        }
        Ok(Self {
            samples: Samples::Audio(DMatrix::from_vec(channels.len(), frames, samples)),
            channels,
            rate_hz: Some(reader.rate_hz()),
        })
    }

    fn table(args: &Args) -> Result<Self, Failure> {
        let request = Request {
            columns: args.channels.as_deref(),
            decimal: args.decimal,
            max_values: MAX_SAMPLES,
        };
        let unreadable = |cause| {
            let advice = match cause {
                TableError::Ambiguous(_) => ": say which with --decimal point or --decimal comma",
                TableError::SplitNumbers => {
                    ": if they are, say --decimal comma and separate columns by semicolons; \
                     if not, say --decimal point"
                }
                _ => "",
            };
            let path = args.input.display();
            Failure::input(format!("cannot read {path}: {cause}{advice}"))
        };
        let table = table::read(&args.input, request).map_err(unreadable)?;
        for column in &table.others {
            note(format_args!(
                "warning: {column} is left out: it does not hold numbers"
            ));
        }
        let width = table.columns.len();
        let mut data = DMatrix::from_vec(width, table.values.len() / width, table.values);
        let mut channels: Vec<usize> = table.columns.iter().map(|column| column.index).collect();
        for (row, column) in table.columns.iter().enumerate().rev() {
            if args.channels.is_none()
                && channels.len() > 1
                && is_clock(
                    &data.row(row).iter().copied().collect::<Vec<_>>(),
                    &column.name,
                )
            {
                note(format_args!(
                    "warning: {column} is left out: it counts time or rows. To use it, list it in --channels"
                ));
                channels.remove(row);
                data = data.remove_row(row);
            }
        }
        Ok(Self {
            samples: Samples::Table(data),
            channels,
            rate_hz: args.rate,
        })
    }
}

/// Whether a column only ever rises, and does so evenly or has the name for it.
fn is_clock(values: &[f64], name: &str) -> bool {
    let [first, .., last] = *values else {
        return false;
    };
    let step = (last - first) / (values.len() - 1) as f64;
    // Times are often rounded, or jitter.
    let is_even = || {
        values.iter().zip(0..).all(|(value, n)| {
            (value - first - step * f64::from(n)).abs() < step.max(1e-3 * (last - first))
        })
    };
    step > 0.0 && values.is_sorted() && (name.to_lowercase().contains("time") || is_even())
}
