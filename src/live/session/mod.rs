//! Keeps a pipeline running on the devices, files and pipes that a config names.

mod reload;
mod socket;

use std::thread::{self, JoinHandle};
use std::time::Duration;

use socket::Socket;

use super::devices::{Stream, find_input, open_output};
use super::{Capture, Command, Error, Handle, Options, Pipeline, Port, Trouble};
use crate::config::{Array, Config};
use crate::live::io::sinks::Sink;
use crate::live::io::sources::Source;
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
    input: Socket,
    output: Socket,
    has_tried_output: bool,
    source: Option<(Port, JoinHandle<Result<(), Error>>)>,
    sinks: Vec<Sink>,
    reports: Option<Sink>,
}

impl Session {
    /// Opens the files and pipes. Devices are opened by `step`.
    pub fn start(config: Config, handle: &Handle, options: Options) -> Result<Self, Error> {
        config.validate()?;
        handle.record_to(
            config.record.clone(),
            config.record_mics.unwrap_or_default(),
        );
        handle.send(Command::Record {
            on: config.record.is_some(),
        })?;
        handle.board().status.mix.master.gain_db = config.gain_db.unwrap_or_default();
        let reports = config
            .report
            .as_ref()
            .map(|path| Sink::reports(path, handle));
        let mut session = Self {
            reports: reports.transpose()?,
            config,
            handle: handle.clone(),
            options,
            pipeline: None,
            input: Socket::default(),
            output: Socket::default(),
            has_tried_output: false,
            source: None,
            sinks: Vec::new(),
        };
        if session.config.source().is_stream() {
            let (source, port) = Source::open(&session.config)?;
            let capture = session.attach(&port, session.config.preset()?)?;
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
        if let Some((pipeline, ..)) = &self.pipeline {
            pipeline.check()?;
            let source = self.source.as_ref().map(|(port, _)| port.clone());
            pipeline.describe(source.or(self.input.port()), self.output.port());
        }
        let ended = self
            .source
            .as_ref()
            .is_some_and(|(_, thread)| thread.is_finished());
        Ok(!ended && !self.has_lost_every_output())
    }

    /// Completes every output, and gives the first error that any had.
    pub fn finish(mut self) -> Result<(), Error> {
        let source = self
            .source
            .take()
            .filter(|(_, thread)| thread.is_finished());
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
        let source =
            source.map(|(_, thread)| thread.join().unwrap_or(Err(Error::Thread("source"))));
        let sinks = self.sinks.into_iter().chain(self.reports).map(Sink::finish);
        sinks.fold(source.unwrap_or(Ok(())).and(pipeline), Result::and)
    }

    fn has_lost_every_output(&self) -> bool {
        let recording = self.handle.board().status.recording.is_some();
        let mut sinks = self.sinks.iter().chain(&self.reports);
        let had_one = sinks.clone().next().is_some() || self.config.record.is_some();
        let has_another = self.config.playback().is_some() || self.config.listen.is_some();
        self.pipeline.is_some()
            && had_one
            && !has_another
            && !recording
            && sinks.all(Sink::has_ended)
    }

    fn tend_input(&mut self) -> Result<(), Error> {
        if !self.input.tend(
            Trouble::Input,
            &self.handle.totals.input_dropouts,
            &self.handle,
        ) {
            return Ok(());
        }
        let opened =
            find_input(&self.config, self.input.pin.as_ref()).and_then(|(format, array, pin)| {
                self.input.pin.get_or_insert(pin);
                let stream = Stream::capture(&format, self.attach(&format.port, array)?)?;
                let (mics, preset) = (
                    self.handle.board().status.mic_channels.clone(),
                    array.map(|a| a.name.as_str()),
                );
                tracing::info!(preset, ?mics, "listening to {}", format.port);
                if format.channels_are_a_guess {
                    tracing::warn!(
                        "this input does not tell how many channels it has: say so with --channels"
                    );
                }
                self.input.stream = Some(stream);
                Ok(())
            });
        match opened {
            // What is wrong from the start is for the user to mend; later, the right device may yet return.
            Err(error @ (Error::Unsuitable(_) | Error::Config(_))) if self.pipeline.is_none() => {
                return Err(error);
            }
            Err(error @ (Error::Unavailable(_) | Error::Unsuitable(_) | Error::Config(_))) => {
                self.handle.warn(Trouble::Input, Some(error.to_string()));
            }
            other => other?,
        }
        Ok(())
    }

    /// A way into a pipeline that suits this input: the present one if it does.
    fn attach(&mut self, port: &Port, array: Option<&'static Array>) -> Result<Capture, Error> {
        let (mics, settings) = self.config.settings(array, port.channels, port.rate_hz)?;
        self.handle.board().status.array = array.map(|array| array.name.clone());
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
        let link = self.handle.link()?;
        for output in self
            .config
            .outputs()
            .iter()
            .filter(|output| output.is_stream())
        {
            self.sinks
                .push(Sink::audio(output, &self.config, &link, &self.handle)?);
        }
        self.apply_controls(&["slot"]);
        let capture = pipeline.capture(port.channels, &mics)?;
        self.pipeline = Some((pipeline, port.name.clone(), mics));
        Ok(capture)
    }

    fn tend_output(&mut self) -> Result<(), Error> {
        let (config, handle) = (&self.config, &self.handle);
        let (Some((pipeline, ..)), Some(wanted)) = (&self.pipeline, config.playback()) else {
            return Ok(());
        };
        let first_try = !std::mem::replace(&mut self.has_tried_output, true);
        if !self
            .output
            .tend(Trouble::Output, &handle.totals.output_dropouts, handle)
        {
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
            Err(error) => handle.warn(Trouble::Output, Some(error.to_string())),
            Ok(()) => {}
        }
        Ok(())
    }
}
