//! Starts and stops the threads that separate, and attaches a source and a playback device to them.

use std::sync::Arc;
use std::thread::JoinHandle;

use ringbuf::HeapRb;
use ringbuf::traits::Split;

use super::capture::Capture;
use super::handle::Handle;
use super::learner_queue::learner_queue;
use super::learner_thread::LearnerThread;
use super::link::{Link, QUEUED_COMMANDS, RenderCommand};
use super::monitor::Speaker;
use super::priority::{self, Role, RtKit};
use super::render_thread::RenderThread;
use super::supervisor::supervise;
use crate::live::error::{Error, spawn};
use crate::live::feedback::HowlGuard;
use crate::live::playback::{Fader, Mixer, Playback, PlaybackFormat};
use crate::live::status::{Port, Trouble};
use crate::separator::{Filters, Learner, Renderer, Settings};

/// How a pipeline's threads run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Options {
    /// Take real-time priority for the renderer where that is allowed: for a source in real time.
    pub realtime: bool,
    /// Makes each update take this many times as long, as on a smaller machine. For tests.
    pub learner_slowdown: u32,
}

/// A renderer thread and a learner thread, with places to attach a source and a sink.
///
/// Sources and sinks can be replaced while it runs, and what was learnt stays.
pub struct Pipeline {
    handle: Handle,
    link: Link,
    /// It gives its state back, so that it frees nothing itself.
    renderer: Option<JoinHandle<Box<RenderThread>>>,
    learner: Option<JoinHandle<Learner>>,
    supervisor: JoinHandle<()>,
}

impl Pipeline {
    /// Starts the threads, and makes this the pipeline that `handle` shows and steers.
    pub fn start(settings: &Settings, handle: &Handle, options: Options) -> Result<Self, Error> {
        Self::start_with(Learner::new(settings)?, settings, handle, options)
    }

    /// Starts again with settings that differ only in what the renderer does, and keeps what was learnt.
    pub(in crate::live) fn restart(
        mut self,
        settings: &Settings,
        options: Options,
    ) -> Result<Self, Error> {
        let (filters, learning) = (self.handle.filters(), self.learner.take());
        self.stop()?;
        let learner = learning.and_then(|thread| thread.join().ok());
        let mut learner = learner.ok_or(Error::Thread("learner"))?;
        learner.set_effort(settings.effort);
        learner.interrupt();
        let pipeline = Self::start_with(learner, settings, &self.handle, options)?;
        if let Some(filters) = filters {
            (pipeline.link).to_renderer(RenderCommand::Filters(Filters::clone(&filters)))?;
            self.handle.board.lock().filters = Some(filters);
        }
        Ok(pipeline)
    }

    fn start_with(
        learner: Learner,
        settings: &Settings,
        handle: &Handle,
        options: Options,
    ) -> Result<Self, Error> {
        let renderer = Renderer::new(settings)?;
        let (link, commands, learner_commands) = Link::new(settings);
        let (spent, to_free) = HeapRb::new(QUEUED_COMMANDS).split();
        let (to_learner, heard) = learner_queue(settings, renderer.filtered_mics());

        let board = handle.board.clone();
        let learner = LearnerThread::new(learner, heard, learner_commands, link.clone(), board);
        let learner = spawn("learner", move || learner.run(options.learner_slowdown))?;
        let (watched, board) = (link.clone(), handle.board.clone());
        let supervisor = spawn("supervisor", move || supervise(to_free, &watched, &board))?;
        let (to_learner, totals) = ((to_learner, learner.thread().clone()), &handle.board.totals);
        let renderer = RenderThread::new(renderer, (commands, spent), to_learner, &link, totals);
        let (mut renderer, metrics) = (Box::new(renderer), Arc::clone(&link.metrics));
        let renderer = spawn("renderer", move || {
            let granted = move || metrics.render.realtime.set(true);
            if options.realtime && priority::promote(Role::Renderer) {
                granted();
            } else if options.realtime {
                RtKit::ask(Role::Renderer, granted).claim();
            }
            renderer.run();
            renderer
        })?;
        let pipeline = Self {
            handle: handle.clone(),
            link,
            renderer: Some(renderer),
            learner: Some(learner),
            supervisor,
        };

        // Held throughout, so that a command to record comes wholly before or after.
        let mut recording = handle.recording.lock();
        // A recording of an earlier pipeline that still runs ends with that.
        recording.stop_at(u64::MAX);
        let mut board = handle.board.lock();
        board.link = Some(pipeline.link.clone());
        board.controls.suppress = settings.suppress;
        let mix = &mut board.controls.mix;
        (mix.slots, mix.solo) = (vec![Fader::default(); settings.slot_count()], None);
        let mixed = pipeline.link.to_renderer(RenderCommand::Mix(mix.clone()));
        drop(board);
        recording.restart(&handle.board);
        drop(recording);
        mixed.map(|()| pipeline)
    }

    /// The settings that it was started with.
    pub fn settings(&self) -> &Settings {
        &self.link.settings
    }

    /// A new way in, for frames of `channels` samples, of which those at the indices `mics` are kept.
    /// It replaces the last one, and what was learnt is then checked against what comes.
    pub fn capture(&self, channels: usize, mics: &[usize]) -> Result<Capture, Error> {
        let (count, rate_hz) = (self.link.settings.mics, self.link.settings.rate_hz);
        if mics.len() != count || mics.iter().any(|&mic| mic >= channels) {
            let why = format!("{mics:?} are not {count} of {channels} channels");
            return Err(Error::Refused(why));
        }
        let renderer = self.renderer.as_ref().ok_or(Error::NotRunning)?.thread();
        let (metrics, totals) = (self.link.metrics.clone(), self.handle.board.totals.clone());
        let input = &metrics.input;
        input.interrupted.set(input.frames.get() > 0);
        input.silent_frames.set(0);
        let (capture, queue) =
            Capture::new(channels, mics, rate_hz, renderer.clone(), metrics, totals);
        self.handle.board.lock().devices.mic_channels = mics.to_vec();
        (self.link.to_renderer(RenderCommand::Input(queue))).map(|()| capture)
    }

    /// A new way out to a playback device. It replaces the last one.
    /// `guard_feedback` is for a loudspeaker that the microphones may hear.
    pub fn playback(
        &self,
        format: PlaybackFormat,
        guard_feedback: bool,
    ) -> Result<Playback, Error> {
        let (settings, rate_hz) = (self.settings(), self.settings().rate_hz);
        let mixer = Mixer::new(settings.slot_count(), format.channels, rate_hz);
        let queue_frames = ((2.0 + settings.delay_seconds) * rate_hz as f32) as usize;
        let (metrics, totals) = (self.link.metrics.clone(), self.handle.board.totals.clone());
        metrics.output.guarded.set(guard_feedback);
        let (playback, outlet) = Playback::new(
            format,
            mixer.lanes(),
            rate_hz,
            queue_frames,
            metrics,
            totals,
        )?;
        let speaker = Box::new(Speaker {
            mixer,
            guard: guard_feedback.then(|| HowlGuard::new(rate_hz)),
            outlet,
        });
        (self.link.to_renderer(RenderCommand::Speaker(speaker))).map(|()| playback)
    }

    /// Names the source and the playback device in the status.
    pub fn describe(&self, input: Option<Port>, output: Option<Port>) {
        let devices = &mut self.handle.board.lock().devices;
        (devices.input, devices.output) = (input, output);
    }

    /// An error if one of its threads has died.
    pub fn check(&self) -> Result<(), Error> {
        let renderer = self.renderer.as_ref().is_none_or(JoinHandle::is_finished);
        let learner = self.learner.as_ref().is_none_or(JoinHandle::is_finished);
        let threads = [
            (renderer, "renderer"),
            (learner, "learner"),
            (self.supervisor.is_finished(), "supervisor"),
        ];
        let dead = threads.into_iter().find(|(ended, _)| *ended);
        dead.map_or(Ok(()), |(_, name)| Err(Error::Thread(name)))
    }

    /// Renders all that was captured, ends the taps and completes the recording.
    /// Dropping does the same, but hides errors. Neither waits for the learner.
    pub fn finish(mut self) -> Result<(), Error> {
        let stopped = self.stop();
        let failure = self.handle.recording.lock().failure.take();
        failure.map_or(stopped, Err)
    }

    fn stop(&mut self) -> Result<(), Error> {
        let Some(renderer) = self.renderer.take() else {
            return Ok(());
        };
        let (mut recording, mut board) = (self.handle.recording.lock(), self.handle.board.lock());
        let is_ours = |link: &mut Link| Arc::ptr_eq(&link.metrics, &self.link.metrics);
        let was_shown = board.link.take_if(is_ours).is_some();
        if was_shown {
            // A recording that is still wanted goes on with the next pipeline.
            recording.stop_at(u64::MAX);
        }
        drop((recording, board));
        self.link.stop();
        renderer.thread().unpark();
        let rendered = renderer.join().map(drop);
        if was_shown {
            self.handle.await_files();
            let mut board = self.handle.board.lock();
            (board.filters, board.load, board.report) = Default::default();
            drop(board);
            use Trouble::{Feedback, Mics, Overload, Silence};
            for kind in [Silence, Mics, Overload, Feedback] {
                self.handle.board.warn(kind, None);
            }
        }
        rendered.map_err(|_| Error::Thread("renderer"))
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // Whoever cares about the error has called `finish`.
        let _ = self.stop();
    }
}
