//! Starts and stops the threads that separate.

mod capture;
mod handle;
pub mod learner_thread;
pub mod priority;
mod render_thread;
mod supervisor;
pub mod tap;

pub use capture::{Capture, Pace};
pub use handle::{Command, Handle};
pub use tap::Tap;

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Sender, TrySendError, bounded};

use crate::live::feedback::HowlGuard;
use crate::live::metrics::Metrics;
use crate::live::playback::Mixer;
use crate::live::sync::ring;
use crate::live::{Error, Fader, Load, Playback, PlaybackFormat, Port, Trouble, spawn};
use crate::separator::{Filters, Learner, Renderer, Settings};
use learner_thread::{LearnerCommand, LearnerThread};
use priority::{Role, RtKit};
use render_thread::{RenderCommand, Speaker, Ties, Worker};
use supervisor::Supervisor;
use tap::Consumer;

/// How long one update may take before the learner misses audio.
const LEARNER_QUEUE_S: usize = 4;
const QUEUED_ORDERS: usize = 64;

/// How a pipeline's threads run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Options {
    /// Take real-time priority for the renderer where that is allowed: for a source in real time.
    pub realtime: bool,
    /// Makes each update take this many times as long, as on a smaller machine. For tests.
    pub learner_slowdown: u32,
}

/// How other threads reach a pipeline.
#[derive(Clone)]
pub struct Link {
    pub settings: Settings,
    pub metrics: Arc<Metrics>,
    orders: Sender<RenderCommand>,
    lessons: Sender<LearnerCommand>,
}

impl Link {
    pub fn order(&self, mut order: RenderCommand) -> Result<(), Error> {
        // A sender that blocked would have the renderer take a lock to wake it.
        for _ in 0..1000 {
            match self.orders.try_send(order) {
                Ok(()) => return Ok(()),
                Err(TrySendError::Full(unsent)) => order = unsent,
                Err(TrySendError::Disconnected(_)) => break,
            }
            thread::sleep(Duration::from_millis(1));
        }
        Err(Error::NotRunning)
    }

    pub fn teach(&self, lesson: LearnerCommand) -> Result<(), Error> {
        self.lessons.try_send(lesson).map_err(|_| Error::NotRunning)
    }

    pub fn tap(&self, seconds: f32, consumer: Consumer) -> Result<Tap, Error> {
        let (tap, inlet) = Tap::new(&self.settings, seconds, consumer);
        self.order(RenderCommand::Tap(inlet)).map(|()| tap)
    }
}

/// A renderer thread and a learner thread, with places to attach a source and a sink.
///
/// Sources and sinks can be replaced while it runs, and what was learnt stays.
pub struct Pipeline {
    handle: Handle,
    link: Link,
    /// Gives the worker back, so that the renderer's thread frees nothing.
    renderer: Option<JoinHandle<Box<Worker>>>,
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
        // A recording that failed has been reported already.
        let _ = self.stop();
        let learner = learning.and_then(|thread| thread.join().ok());
        let mut learner = learner.ok_or(Error::Thread("learner"))?;
        learner.set_effort(settings.effort);
        learner.interrupt();
        let pipeline = Self::start_with(learner, settings, &self.handle, options)?;
        if let Some(filters) = filters {
            pipeline
                .link
                .order(RenderCommand::Filters(Filters::clone(&filters)))?;
            self.handle.board().filters = Some(filters);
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
        let (order_sender, orders) = bounded(QUEUED_ORDERS);
        let (lesson_sender, lessons) = bounded(QUEUED_ORDERS);
        let (spent, spent_receiver) = bounded(QUEUED_ORDERS);
        let (learner_queue, heard) =
            ring(settings.mics, LEARNER_QUEUE_S * settings.rate_hz as usize);
        let link = Link {
            settings: settings.clone(),
            metrics: Arc::default(),
            orders: order_sender,
            lessons: lesson_sender,
        };

        let student = LearnerThread::new(learner, heard, lessons, link.clone(), handle.clone());
        let learner = spawn("learner", move || student.run(options.learner_slowdown))?;
        let supervisor = Supervisor::new(spent_receiver, link.clone(), handle.clone());
        let supervisor = spawn("supervisor", || supervisor.run())?;
        let ties = Ties {
            orders,
            spent,
            learner_queue,
            learner: learner.thread().clone(),
            metrics: Arc::clone(&link.metrics),
            totals: Arc::clone(&handle.totals),
        };
        let mut worker = Box::new(Worker::new(renderer, settings, ties));
        let metrics = Arc::clone(&link.metrics);
        let renderer = spawn("renderer", move || {
            let granted = move || metrics.realtime.set(true);
            if options.realtime && priority::promote(Role::Renderer) {
                granted();
            } else if options.realtime {
                RtKit::ask(Role::Renderer, granted).claim();
            }
            worker.run();
            worker
        })?;

        let pipeline = Self {
            handle: handle.clone(),
            link,
            renderer: Some(renderer),
            learner: Some(learner),
            supervisor,
        };
        pipeline.take_over_handle()?;
        Ok(pipeline)
    }

    fn take_over_handle(&self) -> Result<(), Error> {
        let slots = self.link.settings.slot_count();
        let mut board = self.handle.board();
        board.link = Some(self.link.clone());
        board.status.suppress = self.link.settings.suppress;
        let mix = &mut board.status.mix;
        mix.slots = vec![Fader::default(); slots];
        mix.solo = None;
        self.link.order(RenderCommand::Mix(mix.clone()))?;
        drop(board);
        self.handle.resume_recording()
    }

    /// The settings that it was started with.
    pub fn settings(&self) -> &Settings {
        &self.link.settings
    }

    /// A new way in, for frames of `channels` samples, of which those at the indices `mics` are kept.
    /// It replaces the last one, and what was learnt is then checked against what comes.
    pub fn capture(&self, channels: usize, mics: &[usize]) -> Result<Capture, Error> {
        let Link {
            settings, metrics, ..
        } = &self.link;
        if mics.len() != settings.mics || mics.iter().any(|&mic| mic >= channels) {
            let count = settings.mics;
            return Err(Error::Refused(format!(
                "{mics:?} are not {count} of {channels} channels"
            )));
        }
        let renderer = self
            .renderer
            .as_ref()
            .ok_or(Error::NotRunning)?
            .thread()
            .clone();
        let (rate_hz, totals) = (settings.rate_hz, Arc::clone(&self.handle.totals));
        let (capture, intake) = Capture::new(
            channels,
            mics,
            rate_hz,
            renderer,
            Arc::clone(metrics),
            totals,
        );
        metrics.interrupted.set(metrics.captured.get() > 0);
        metrics.silent_frames.set(0);
        self.handle.board().status.mic_channels = mics.to_vec();
        self.link
            .order(RenderCommand::Input(intake))
            .map(|()| capture)
    }

    /// A new way out to a playback device. It replaces the last one.
    /// `guard_feedback` is for a loudspeaker that the microphones may hear.
    pub fn playback(
        &self,
        format: PlaybackFormat,
        guard_feedback: bool,
    ) -> Result<Playback, Error> {
        let Link {
            settings, metrics, ..
        } = &self.link;
        let mixer = Mixer::new(settings.slot_count(), format.channels, settings.rate_hz);
        let queue_frames = ((2.0 + settings.delay_seconds) * settings.rate_hz as f32) as usize;
        let (metrics, totals) = (Arc::clone(metrics), Arc::clone(&self.handle.totals));
        metrics.guarded.set(guard_feedback);
        let (playback, outlet) = Playback::new(
            format,
            mixer.lanes(),
            settings.rate_hz,
            queue_frames,
            metrics,
            totals,
        )?;
        let guard = guard_feedback.then(|| HowlGuard::new(settings.rate_hz));
        let speaker = Box::new(Speaker {
            mixer,
            guard,
            outlet,
        });
        self.link
            .order(RenderCommand::Speaker(speaker))
            .map(|()| playback)
    }

    /// Names the source and the playback device in the status.
    pub fn describe(&self, input: Option<Port>, output: Option<Port>) {
        let status = &mut self.handle.board().status;
        (status.input, status.output) = (input, output);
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
        self.stop()
    }

    fn stop(&mut self) -> Result<(), Error> {
        let Some(renderer) = self.renderer.take() else {
            return Ok(());
        };
        self.link.metrics.stopping.set(true);
        renderer.thread().unpark();
        let rendered = renderer.join().map(drop);
        let mut board = self.handle.board();
        if !(board.link.as_ref()).is_some_and(|link| Arc::ptr_eq(&link.metrics, &self.link.metrics))
        {
            return Ok(());
        }
        drop(board);
        let recorded = self.handle.end_recording();
        board = self.handle.board();
        (board.link, board.filters, board.status.load) = (None, None, Load::default());
        (board.status.mics, board.status.talkers) = (Vec::new(), Vec::new());
        drop(board);
        for kind in [
            Trouble::Silence,
            Trouble::Mics,
            Trouble::Overload,
            Trouble::Feedback,
        ] {
            self.handle.warn(kind, None);
        }
        rendered
            .map_err(|_| Error::Thread("renderer"))
            .and(recorded)
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // Whoever cares about the error has called `finish`.
        let _ = self.stop();
    }
}
