//! Keeps a pipeline running on the devices, files and pipes that a config names.

mod connection;
mod reload;

use std::mem;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use connection::Connection;

use super::devices::{Stream, find_input, open_output};
use super::error::{Error, Task};
use super::io::sinks::{write_audio, write_reports};
use super::io::sources::Source;
use super::io::take::prepare_folder;
use super::pipeline::{Capture, Handle, Options, Pipeline};
use super::status::{Port, Trouble};
use super::sync::Flag;
use crate::config::{Array, Config};
use crate::files::WriteError;
use crate::separator::Settings;

/// A live run. Call [`step`](Self::step) about twenty times a second.
///
/// A device that is missing, busy or lost is waited for, and no other input is ever used in its place.
pub struct Session {
    config: Config,
    handle: Handle,
    options: Options,
    /// With the name of the input and the channels that it has learnt from.
    pipeline: Option<(Pipeline, String, Vec<usize>)>,
    input: Connection,
    output: Connection,
    has_tried_input: bool,
    has_tried_output: bool,
    source: Option<(Port, Task)>,
    sinks: Vec<Task>,
    /// With the flag that ends it.
    reports: Option<(Task, Arc<Flag>)>,
}

impl Session {
    /// Opens the files and pipes. Devices are opened by `step`.
    pub fn start(config: Config, handle: &Handle, options: Options) -> Result<Self, Error> {
        let config = config.with_home();
        config.validate()?;
        check_recording(&config)?;
        let stop = Arc::<Flag>::default();
        let reports = config.report.as_ref();
        let reports = reports.map(|path| write_reports(path, &handle.board, Arc::clone(&stop)));
        let mut session = Self {
            reports: reports.transpose()?.map(|task| (task, stop)),
            config,
            handle: handle.clone(),
            options,
            pipeline: None,
            input: Connection::default(),
            output: Connection::default(),
            has_tried_input: false,
            has_tried_output: false,
            source: None,
            sinks: Vec::new(),
        };
        session.apply_controls(&["gain_db", "record"]);
        if session.config.source().is_stream() {
            let (source, port) = Source::open(&session.config)?;
            let capture = session.attach(&port, session.config.preset()?, None)?;
            tracing::info!("listening to {port}");
            session.tend_output()?;
            let thread =
                source.start(capture, port.channels, session.config.playback().is_some())?;
            session.source = Some((port, thread));
        }
        Ok(session)
    }

    /// Opens, watches and reopens the devices. False once the input has ended or every output has failed.
    pub fn step(&mut self) -> Result<bool, Error> {
        if self.source.is_none() {
            self.tend_input()?;
        }
        self.tend_output()?;
        self.handle.recording.lock().retry(&self.handle.board);
        if let Some((pipeline, ..)) = &self.pipeline {
            pipeline.check()?;
            let source = self.source.as_ref().map(|(port, _)| port.clone());
            pipeline.describe(source.or(self.input.port()), self.output.port());
        }
        let ended = (self.source.as_ref()).is_some_and(|(_, task)| task.has_ended());
        Ok(!ended && !self.has_lost_every_output())
    }

    /// Completes every output, and gives the first error that any had.
    pub fn finish(mut self) -> Result<(), Error> {
        let source = self.source.take().filter(|(_, task)| task.has_ended());
        let still_to_play = Duration::from_secs_f64(self.handle.status().delay.total_ms / 1e3);
        let pipeline = self
            .pipeline
            .take()
            .map_or(Ok(()), |(pipeline, ..)| pipeline.finish());
        self.input.stream = None;
        if source.is_some() && self.output.stream.is_some() {
            thread::sleep(still_to_play);
        }
        self.output.stream = None;
        let source = source.map_or(Ok(()), |(_, task)| task.join());
        self.reports.iter().for_each(|(_, stop)| stop.set(true));
        let sinks = (self.sinks.into_iter()).chain(self.reports.map(|(task, _)| task));
        sinks
            .map(Task::join)
            .fold(source.and(pipeline), Result::and)
    }

    fn has_lost_every_output(&self) -> bool {
        let recording = self.handle.recording.lock().is_running();
        let mut sinks = (self.sinks.iter()).chain(self.reports.iter().map(|(task, _)| task));
        let had_one = sinks.clone().next().is_some() || self.config.record.is_some();
        let has_another = self.config.playback().is_some() || self.config.listen.is_some();
        self.pipeline.is_some()
            && had_one
            && !has_another
            && !recording
            && sinks.all(Task::has_ended)
    }

    fn tend_input(&mut self) -> Result<(), Error> {
        let board = self.handle.board.clone();
        let first_try = !mem::replace(&mut self.has_tried_input, true);
        if !self.input.tend(Trouble::Input, &board) {
            return Ok(());
        }
        let opened =
            find_input(&self.config, self.input.pin.as_ref()).and_then(|(format, array, pin)| {
                self.input.pin.get_or_insert(pin);
                let capture = self.attach(&format.port, array, format.card_id())?;
                let stream = Stream::capture(&format, capture)?;
                let mics = board.lock().devices.mic_channels.clone();
                let preset = array.map(|array| array.name.as_str());
                tracing::info!(preset, ?mics, "listening to {}", format.port);
                if format.channels_are_a_guess {
                    tracing::warn!(
                        "this input does not tell how many channels it has: say so with `channels`"
                    );
                }
                self.input.stream = Some(stream);
                Ok(())
            });
        match opened {
            // What is wrong from the start is for the user to fix; later, the right device may yet come.
            Err(error @ (Error::Unsuitable(_) | Error::Config(_))) if first_try => {
                return Err(error);
            }
            Err(error @ (Error::Unavailable(_) | Error::Unsuitable(_) | Error::Config(_))) => {
                board.warn(Trouble::Input, Some(error.to_string()));
            }
            other => other?,
        }
        Ok(())
    }

    /// A way into a pipeline that suits this input: the present one if it does.
    fn attach(
        &mut self,
        port: &Port,
        array: Option<&'static Array>,
        card: Option<&str>,
    ) -> Result<Capture, Error> {
        let (mics, settings) = self.config.settings(array, port.channels, port.rate_hz)?;
        let mut board = self.handle.board.lock();
        board.devices.array = array.map(|array| array.name.clone());
        board.devices.silence_advice = array.map(|array| array.silence_advice(card));
        drop(board);
        let mut learnt = false;
        if let Some((pipeline, name, old_mics)) = &self.pipeline {
            let Settings {
                suppress,
                effort,
                delay_seconds,
                ..
            } = *pipeline.settings();
            let alike = Settings {
                suppress,
                effort,
                delay_seconds,
                ..settings.clone()
            };
            learnt = *pipeline.settings() == alike && *name == port.name && *old_mics == mics;
            if learnt && delay_seconds == settings.delay_seconds {
                return pipeline.capture(port.channels, &mics);
            } else if !self.sinks.is_empty() {
                let why = format!("{port} has changed, and the output's format cannot");
                return Err(Error::Unsuitable(why));
            } else if !learnt {
                tracing::info!("the microphones or slots have changed, so learning starts again");
            }
        }
        self.output.close();
        let in_real_time = self.config.source().is_device() || self.config.playback().is_some();
        let options = Options {
            realtime: self.options.realtime && in_real_time,
            ..self.options
        };
        let pipeline = match self.pipeline.take().filter(|_| learnt) {
            Some((pipeline, ..)) => pipeline.restart(&settings, options)?,
            None => Pipeline::start(&settings, &self.handle, options)?,
        };
        for output in (self.config.outputs().iter()).filter(|output| output.is_stream()) {
            (self.sinks).push(write_audio(output, &self.config, &self.handle.board)?);
        }
        self.apply_controls(&["slot"]);
        let capture = pipeline.capture(port.channels, &mics)?;
        self.pipeline = Some((pipeline, port.name.clone(), mics));
        Ok(capture)
    }

    fn tend_output(&mut self) -> Result<(), Error> {
        let (config, board) = (&self.config, &self.handle.board);
        let (Some((pipeline, ..)), Some(wanted)) = (&self.pipeline, config.playback()) else {
            return Ok(());
        };
        let first_try = !mem::replace(&mut self.has_tried_output, true);
        if !self.output.tend(Trouble::Output, board) {
            return Ok(());
        }
        let opened =
            open_output(pipeline, wanted, config, self.output.pin.as_ref()).map(|(stream, pin)| {
                tracing::info!("playing on {}", stream.port);
                self.output.stream = Some(stream);
                self.output.pin.get_or_insert(pin);
            });
        match opened {
            Err(error @ Error::Unsuitable(_)) if first_try => return Err(error),
            Err(error) => board.warn(Trouble::Output, Some(error.to_string())),
            Ok(()) => {}
        }
        Ok(())
    }
}

/// Checks the config's recording without touching one that runs, and says what in it will surprise.
fn check_recording(config: &Config) -> Result<(), Error> {
    config
        .cautions()
        .for_each(|caution| tracing::warn!("{caution}"));
    let Some(folder) = &config.record else {
        return Ok(());
    };
    Ok(prepare_folder(folder).map_err(WriteError::at(folder))?)
}
