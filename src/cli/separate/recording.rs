//! The microphones of the file to separate, block by block.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;

use super::args::Args;
use crate::cli::{Failure, progress_bar};
use crate::config::Array;
use crate::files::Reader;
use crate::separator::{Error, MICS, RATES_HZ, Settings};

/// Shorter recordings hold too little to learn from.
const MIN_SECONDS: f64 = 0.5;

pub struct Recording {
    path: PathBuf,
    reader: Reader,
    /// The channels that are microphones.
    mics: Vec<usize>,
    frames_read: u64,
    progress: ProgressBar,
}

impl Recording {
    /// Opens the input, and says how the flags want it separated.
    pub fn open(args: &Args) -> Result<(Self, Settings), Failure> {
        let flags = &args.separation;
        let array = flags
            .array
            .as_deref()
            .map(Array::named)
            .transpose()
            .map_err(Failure::usage)?;
        let reader = Reader::open(&args.input)?;
        let (channels, rate_hz) = (reader.channels(), reader.rate_hz());
        check_shape(channels, rate_hz, array, flags.mics.is_some())
            .map_err(|why| refuse(&args.input, why))?;
        let (mics, positions_m) = choose_mics(channels, array, flags.mics.as_deref())?;
        let settings = Settings {
            talkers: flags.talkers,
            slots: flags.slots,
            positions_m,
            suppress: flags.suppress.unwrap_or(false),
            delay_seconds: flags.delay.unwrap_or(0.0),
            effort: flags.effort.unwrap_or_default(),
            ..Settings::new(mics.len(), rate_hz)
        };
        let recording = Self {
            path: args.input.clone(),
            progress: if args.quiet {
                ProgressBar::hidden()
            } else {
                progress_bar(reader.frames())
            },
            reader,
            mics,
            frames_read: 0,
        };
        Ok((recording, settings))
    }

    /// The channels that are microphones, in the order in which blocks hold them.
    pub fn mics(&self) -> &[usize] {
        &self.mics
    }

    /// The next frames, until there are none.
    pub fn next_block(&mut self, seconds: f32) -> Result<Option<Vec<f32>>, Failure> {
        let channels = self.reader.channels();
        let mut block = vec![0.0; (self.reader.rate_hz() as f32 * seconds) as usize * channels];
        let frames = self.reader.read(&mut block)?;
        self.frames_read += frames as u64;
        self.progress.set_position(self.frames_read);
        if frames > 0 {
            block.truncate(frames * channels);
            return Ok(Some(self.pick_mics(block)));
        }
        let seconds = self.seconds(self.frames_read);
        if seconds < MIN_SECONDS {
            return Err(refuse(
                &self.path,
                format!(
                    "it is too short: {} frames last {seconds:.3} s, and learning needs {MIN_SECONDS} s at least",
                    self.frames_read
                ),
            ));
        }
        Ok(None)
    }

    /// Clears the progress bar, and gives a warning if the file held less than it promised.
    pub fn finish(self) -> Option<String> {
        let promised = self
            .reader
            .frames()
            .filter(|&frames| frames > self.frames_read)?;
        Some(format!(
            "{} was cut short: it holds {:.1} s of the {:.1} s in its header",
            self.path.display(),
            self.seconds(self.frames_read),
            self.seconds(promised)
        ))
    }

    fn pick_mics(&self, block: Vec<f32>) -> Vec<f32> {
        let channels = self.reader.channels();
        if self.mics.iter().copied().eq(0..channels) {
            return block;
        }
        let mut mics = Vec::with_capacity(block.len());
        for frame in block.chunks_exact(channels) {
            mics.extend(self.mics.iter().map(|&mic| frame[mic]));
        }
        mics
    }

    fn seconds(&self, frames: u64) -> f64 {
        frames as f64 / f64::from(self.reader.rate_hz())
    }
}

fn refuse(path: &Path, why: impl Display) -> Failure {
    Failure::input(format!("cannot separate {}: {why}", path.display()))
}

fn check_shape(
    channels: usize,
    rate_hz: u32,
    array: Option<&Array>,
    picked: bool,
) -> Result<(), String> {
    if channels == 1 {
        let why = "it is mono, and voices are told apart by comparing microphones: \
                   record at least two, each in its own channel";
        return Err(why.into());
    }
    if let Some(array) =
        array.filter(|array| ![array.channels, array.mics.len()].contains(&channels))
    {
        let firmware = array
            .firmware
            .iter()
            .map(|name| format!(", which takes {name}"));
        return Err(format!(
            "it has {channels} channels, and the {} gives {}: record them all{}",
            array.title,
            array.channels,
            firmware.collect::<String>()
        ));
    }
    if !picked && channels > *MICS.end() {
        return Err(format!(
            "it has {channels} channels: pick up to {} with --mics",
            MICS.end()
        ));
    }
    if !RATES_HZ.contains(&rate_hz) {
        return Err(Error::Rate(rate_hz).to_string());
    }
    Ok(())
}

type Positions = Option<Vec<[f32; 2]>>;

/// The file's channels that are microphones, and where those are if the array says.
fn choose_mics(
    channels: usize,
    array: Option<&Array>,
    picked: Option<&[usize]>,
) -> Result<(Vec<usize>, Positions), Failure> {
    // A file holds either the array's whole stream or its raw microphones alone.
    let raw_only = array.filter(|array| array.channels != channels);
    let mics = match (picked, array) {
        (Some(picked), _) => picked.to_vec(),
        (None, Some(array)) if raw_only.is_none() => array.mics.clone(),
        (None, _) => (0..channels).collect(),
    };
    for (index, mic) in mics.iter().enumerate() {
        if *mic >= channels || mics[..index].contains(mic) {
            let last = channels - 1;
            return Err(Failure::usage(format!(
                "--mics takes channels from 0 to {last}, each once, not {mic}"
            )));
        }
    }
    let in_stream: Vec<_> = mics
        .iter()
        .map(|&mic| raw_only.map_or(mic, |array| array.mics[mic]))
        .collect();
    Ok((mics, array.and_then(|array| array.positions_m(&in_stream))))
}
