//! Outputs that are no device: the slots as raw PCM or a WAV file, and reports.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::sync::Arc;

use super::converter::Converter;
use super::pcm;
use crate::config::{Config, Endpoint, PcmFormat};
use crate::files::{WriteError, Writer};
use crate::live::error::{Error, Task};
use crate::live::pipeline::board::Board;
use crate::live::pipeline::sink::{Sink, TICK, copy};
use crate::live::pipeline::tap::Consumer;
use crate::live::status::Trouble;
use crate::live::sync::Flag;
use crate::separator::Assignment;

/// How long a reader may stall before audio is lost.
const QUEUE_S: f32 = 4.0;

/// Writes the present pipeline's slots to a file, or to standard output, until that pipeline ends.
pub fn write_audio(output: &Endpoint, config: &Config, board: &Board) -> Result<Task, Error> {
    let link = board.link()?;
    let (from_hz, slots) = (link.settings.rate_hz, link.settings.slot_count());
    let rate_hz = config.output_rate.unwrap_or(from_hz);
    let channels = config.slot.map_or(slots, |_| 1);
    let converter = (rate_hz != from_hz).then(|| Converter::new(channels, from_hz, rate_hz));
    let converter = converter.transpose()?;
    let target = match output {
        Endpoint::File(path) => Target::File(Writer::create(path, channels, rate_hz)?),
        _ if io::stdout().is_terminal() => {
            let why = "raw PCM cannot go to a terminal: pipe or redirect it";
            return Err(Error::Refused(why.into()));
        }
        _ => {
            let format = config.output_format.unwrap_or_default();
            tracing::info!(%format, rate_hz, channels, "standard output carries interleaved raw PCM");
            Target::Pipe(format)
        }
    };
    let sink = Box::new(AudioSink {
        slot: config.slot.map(|slot| (slot, slots)),
        converter,
        target,
    });
    let consumer = (config.playback()).map_or(Consumer::LosslessOutput, |_| Consumer::Output);
    let tap = link.tap(QUEUE_S, consumer)?;
    start(board, || copy(tap, sink))
}

/// Adds each report to a file, or to standard output, as one line of JSON, until `stop` is set.
pub fn write_reports(path: &Path, board: &Board, stop: Arc<Flag>) -> Result<Task, Error> {
    // Opening a named pipe waits for its reader, so that is left to the thread.
    let special = path.exists() && !path.is_file() && !path.is_dir();
    let opened = (!special).then(|| open_reports(path)).transpose();
    let opened = opened.map_err(WriteError::at(path))?;
    let (path, reports) = (path.to_owned(), board.subscribe());
    start(board, move || {
        let copy = || {
            let mut lines = opened.map_or_else(|| open_reports(&path), Ok)?;
            while !(stop.get() && reports.is_empty()) {
                if let Ok(report) = reports.recv_timeout(TICK) {
                    // One write to a line, so that no reader sees part of one.
                    lines.write_all((serde_json::to_string(&report)? + "\n").as_bytes())?;
                }
            }
            Ok(())
        };
        Ok(copy().map_err(WriteError::at(&path))?)
    })
}

fn start(
    board: &Board,
    work: impl FnOnce() -> Result<(), Error> + Send + 'static,
) -> Result<Task, Error> {
    let (board, kind) = (board.clone(), Trouble::Consumer);
    let warn = move |why: &Error| board.warn(kind, Some(format!("an output has stopped: {why}")));
    Task::spawn("sink", || work().inspect_err(warn))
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

/// The slots, or one of them, at the output's rate.
struct AudioSink {
    /// Which, and of how many.
    slot: Option<(usize, usize)>,
    converter: Option<Converter>,
    target: Target,
}

enum Target {
    File(Writer),
    Pipe(PcmFormat),
}

impl AudioSink {
    fn pass_on(&mut self, mut samples: Vec<f32>, is_last: bool) -> Result<(), WriteError> {
        if let Some(converter) = &mut self.converter {
            samples = converter.convert(&samples, is_last);
        }
        match &mut self.target {
            Target::File(file) => file.write(&samples).and_then(|()| file.flush()),
            Target::Pipe(format) => {
                let (mut bytes, mut pipe) = (Vec::new(), io::stdout());
                pcm::encode(*format, &samples, &mut bytes);
                let written = pipe.write_all(&bytes).and_then(|()| pipe.flush());
                written.map_err(WriteError::at(Path::new("standard output")))
            }
        }
    }
}

impl Sink for AudioSink {
    fn write(&mut self, _: &[f32], slots: &[f32], _: &Assignment) -> Result<(), Error> {
        let (first, step) = self.slot.unwrap_or((0, 1));
        let samples = slots.iter().copied().skip(first).step_by(step);
        Ok(self.pass_on(samples.collect(), false)?)
    }

    fn finish(mut self: Box<Self>) -> Result<(), Error> {
        self.pass_on(Vec::new(), true)?;
        match self.target {
            Target::File(file) => Ok(file.finish()?),
            Target::Pipe(_) => Ok(()),
        }
    }

    fn is_urgent(&self) -> bool {
        matches!(self.target, Target::Pipe(_))
    }
}
