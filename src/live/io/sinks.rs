//! Outputs that are no device: raw PCM, a WAV file of the slots, and reports. Each has a thread of its
//! own and a bounded queue, so one that is slow or gone holds up nothing else.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::pcm;
use crate::config::{Config, Endpoint, PcmFormat};
use crate::files::{WriteError, Writer};
use crate::live::pipeline::Link;
use crate::live::pipeline::tap::Consumer;
use crate::live::playback::resample::{CHUNK_FRAMES, Resampler};
use crate::live::sync::Flag;
use crate::live::{Error, Handle, Tap, Trouble, spawn};

/// How long a reader may stall before audio is lost.
const QUEUE_S: f32 = 4.0;
/// Audio wakes a pipe's thread at once. This is how soon it notices the end.
const PIPE_TICK: Duration = Duration::from_millis(20);
const FILE_TICK: Duration = Duration::from_millis(100);
const STANDARD_OUTPUT: &str = "standard output";

/// A thread that writes until its queue ends or writing fails.
pub struct Sink {
    stop: Arc<Flag>,
    thread: JoinHandle<Result<(), WriteError>>,
}

impl Sink {
    /// Writes the pipeline's slots to a file, or to standard output.
    pub fn audio(
        output: &Endpoint,
        config: &Config,
        link: &Link,
        handle: &Handle,
    ) -> Result<Self, Error> {
        let from_hz = link.settings.rate_hz;
        let rate_hz = config.output_rate.unwrap_or(from_hz);
        let channels = config.slot.map_or(link.settings.slot_count(), |_| 1);
        let converter = (rate_hz != from_hz).then(|| Converter::new(channels, from_hz, rate_hz));
        let converter = converter.transpose()?;
        let target = match output {
            Endpoint::File(path) => Target::File(Writer::create(path, channels, rate_hz)?),
            _ if io::stdout().is_terminal() => {
                return Err(Error::Refused(
                    "raw PCM cannot go to a terminal: pipe or redirect it".into(),
                ));
            }
            _ => {
                let format = config.output_format.unwrap_or_default();
                tracing::info!(%format, rate_hz, channels, "standard output carries interleaved raw PCM");
                Target::Pipe(format)
            }
        };
        let consumer = config
            .playback()
            .map_or(Consumer::LosslessOutput, |_| Consumer::Output);
        let (tap, slot) = (link.tap(QUEUE_S, consumer)?, config.slot);
        Self::start(handle, move |_| copy(tap, slot, converter, target))
    }

    /// Adds each report to a file, or to standard output, as one line of JSON.
    pub fn reports(path: &Path, handle: &Handle) -> Result<Self, Error> {
        // Opening a named pipe waits for its reader, so that is left to the thread.
        let special = path.exists() && !path.is_file() && !path.is_dir();
        let opened = (!special).then(|| open_reports(path)).transpose();
        let opened = opened.map_err(WriteError::at(path))?;
        let (path, reports) = (path.to_owned(), handle.reports());
        Self::start(handle, move |stop| {
            let copy = || {
                let mut lines = opened.map_or_else(|| open_reports(&path), Ok)?;
                while !(stop.get() && reports.is_empty()) {
                    if let Ok(report) = reports.recv_timeout(FILE_TICK) {
                        // One write to a line, so that no reader sees part of one.
                        lines.write_all((serde_json::to_string(&report)? + "\n").as_bytes())?;
                    }
                }
                Ok(())
            };
            copy().map_err(WriteError::at(&path))
        })
    }

    fn start(
        handle: &Handle,
        work: impl FnOnce(&Flag) -> Result<(), WriteError> + Send + 'static,
    ) -> Result<Self, Error> {
        let stop = Arc::<Flag>::default();
        let (stopped, handle) = (Arc::clone(&stop), handle.clone());
        let warn = move |error: &WriteError| {
            handle.warn(
                Trouble::Consumer,
                Some(format!("an output has stopped: {error}")),
            );
        };
        let thread = spawn("sink", move || work(&stopped).inspect_err(warn))?;
        Ok(Self { stop, thread })
    }

    pub fn has_ended(&self) -> bool {
        self.thread.is_finished()
    }

    /// Waits for what is queued to be written. The pipeline must have ended.
    pub fn finish(self) -> Result<(), Error> {
        self.stop.set(true);
        Ok(self.thread.join().map_err(|_| Error::Thread("sink"))??)
    }
}

fn open_reports(path: &Path) -> io::Result<Box<dyn Write + Send>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdout()));
    }
    let mut first = [b'{'];
    if path.is_file() && File::open(path)?.read(&mut first)? > 0 && first != [b'{'] {
        return Err(io::Error::other(
            "it holds something other than reports: choose another name",
        ));
    }
    Ok(Box::new(
        File::options().append(true).create(true).open(path)?,
    ))
}

enum Target {
    File(Writer),
    Pipe(PcmFormat),
}

impl Target {
    fn write(&mut self, samples: &[f32]) -> Result<(), WriteError> {
        match self {
            _ if samples.is_empty() => Ok(()),
            Self::File(file) => file.write(samples).and_then(|()| file.flush()),
            Self::Pipe(format) => {
                let mut bytes = Vec::new();
                pcm::encode(*format, samples, &mut bytes);
                let written = io::stdout()
                    .write_all(&bytes)
                    .and_then(|()| io::stdout().flush());
                written.map_err(WriteError::at(Path::new(STANDARD_OUTPUT)))
            }
        }
    }
}

fn copy(
    mut tap: Tap,
    slot: Option<usize>,
    mut converter: Option<Converter>,
    mut target: Target,
) -> Result<(), WriteError> {
    let width = tap.settings().slot_count();
    let (mut mics, mut samples) = (Vec::new(), Vec::new());
    let mut ended = false;
    while !ended {
        match target {
            Target::Pipe(_) => tap.wait(PIPE_TICK),
            Target::File(_) => thread::sleep(FILE_TICK),
        }
        ended = tap.read(&mut mics, &mut samples).is_none();
        if let Some(slot) = slot {
            samples = samples.iter().copied().skip(slot).step_by(width).collect();
        }
        if let Some(converter) = &mut converter {
            samples = converter.convert(&samples, ended);
        }
        target.write(&samples)?;
    }
    match target {
        Target::File(file) => file.finish(),
        Target::Pipe(_) => Ok(()),
    }
}

/// Resamples a stream that comes in pieces of any length.
struct Converter {
    resampler: Resampler,
    channels: usize,
    rates_hz: (u64, u64),
    waiting: VecDeque<f32>,
    taken: u64,
    given: u64,
}

impl Converter {
    fn new(channels: usize, from_hz: u32, to_hz: u32) -> Result<Self, Error> {
        Ok(Self {
            resampler: Resampler::new(channels, from_hz, to_hz)?,
            channels,
            rates_hz: (from_hz.into(), to_hz.into()),
            waiting: VecDeque::new(),
            taken: 0,
            given: 0,
        })
    }

    fn convert(&mut self, samples: &[f32], last: bool) -> Vec<f32> {
        self.waiting.extend(samples);
        self.taken += (samples.len() / self.channels) as u64;
        let due = self.taken * self.rates_hz.1 / self.rates_hz.0;
        let mut converted = Vec::new();
        while self.given < due && (last || self.waiting.len() >= self.resampler.appetite()) {
            let frames = CHUNK_FRAMES.min((due - self.given) as usize);
            let fill =
                |input: &mut [f32]| input.fill_with(|| self.waiting.pop_front().unwrap_or(0.0));
            converted.extend(self.resampler.pull(frames, 1.0, fill).unwrap_or_default());
            self.given += frames as u64;
        }
        converted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_in_pieces_keeps_its_length_and_its_tone() {
        let tone = |at: usize, rate_hz: f64| {
            (std::f64::consts::TAU * 440.0 * at as f64 / rate_hz).sin() as f32
        };
        let input: Vec<f32> = (0..48_000).map(|at| tone(at, 48e3)).collect();
        let mut converter = Converter::new(1, 48_000, 16_000).unwrap();
        let mut output: Vec<f32> = input
            .chunks(77)
            .flat_map(|piece| converter.convert(piece, false))
            .collect();
        output.extend(converter.convert(&[], true));
        assert_eq!(output.len(), 16_000);
        let is_late_by =
            |late: usize| (100..16_000).all(|at| (output[at] - tone(at - late, 16e3)).abs() < 0.1);
        assert!((0..=32).any(is_late_by));
    }
}
