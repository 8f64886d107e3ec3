//! How other threads reach a pipeline's renderer and learner.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};
use parking_lot::Mutex;
use ringbuf::traits::{Producer, Split};
use ringbuf::{HeapCons, HeapProd, HeapRb};

use super::capture::InputQueue;
use super::monitor::Speaker;
use super::tap::{Consumer, Tap, TapInlet};
use crate::live::error::Error;
use crate::live::metrics::Metrics;
use crate::live::playback::{Clip, Mix};
use crate::separator::{Effort, Filters, Settings};

pub const QUEUED_COMMANDS: usize = 64;

/// Each brings all that it needs ready-made, and what that replaces is handed on to be freed.
pub enum RenderCommand {
    Input(InputQueue),
    Speaker(Box<Speaker>),
    Tap(TapInlet),
    Filters(Filters),
    Mix(Mix),
    Clip(Clip),
    Suppress(bool),
    /// Undoes the turning down after a howl.
    TurnUp,
}

pub enum LearnerCommand {
    Forget,
    Dismiss(u32),
    Effort(Effort),
}

#[derive(Clone)]
pub struct Link {
    pub settings: Settings,
    pub metrics: Arc<Metrics>,
    /// Senders take turns at this lock, so the renderer reads a single-producer ring, which never waits.
    renderer: Arc<Mutex<Option<HeapProd<RenderCommand>>>>,
    learner: Sender<LearnerCommand>,
}

impl Link {
    pub fn new(settings: &Settings) -> (Self, HeapCons<RenderCommand>, Receiver<LearnerCommand>) {
        let (renderer, render_commands) = HeapRb::new(QUEUED_COMMANDS).split();
        let (learner, learner_commands) = bounded(QUEUED_COMMANDS);
        let link = Self {
            settings: settings.clone(),
            metrics: Arc::default(),
            renderer: Arc::new(Mutex::new(Some(renderer))),
            learner,
        };
        (link, render_commands, learner_commands)
    }

    /// Waits up to a second for room.
    pub fn to_renderer(&self, mut command: RenderCommand) -> Result<(), Error> {
        for _ in 0..1000 {
            let mut ring = self.renderer.lock();
            match ring.as_mut().ok_or(Error::NotRunning)?.try_push(command) {
                Ok(()) => return Ok(()),
                Err(unsent) => command = unsent,
            }
            drop(ring);
            thread::sleep(Duration::from_millis(1));
        }
        Err(Error::NotRunning)
    }

    pub fn to_learner(&self, command: LearnerCommand) -> Result<(), Error> {
        self.learner.try_send(command).or(Err(Error::NotRunning))
    }

    pub fn tap(&self, seconds: f32, consumer: Consumer) -> Result<Tap, Error> {
        let now = self.metrics.input.frames.get();
        let (tap, inlet) = Tap::new(&self.settings, seconds, consumer, now);
        self.to_renderer(RenderCommand::Tap(inlet)).map(|()| tap)
    }

    /// Tells the threads to end. Commands that they leave unread go with them.
    pub fn stop(&self) {
        self.renderer.lock().take();
        self.metrics.stopping.set(true);
    }
}
