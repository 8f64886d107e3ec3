//! The learner's thread. It takes its time, and nothing in real time waits for it.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use super::board::Board;
use super::learner_queue::BlockReader;
use super::link::{LearnerCommand, Link, RenderCommand};
use super::priority;
use crate::live::sync::now_s;
use crate::separator::Learner;

/// How often commands are looked at when no audio comes.
const IDLE: Duration = Duration::from_millis(50);
/// After a clip, the room and the devices still hold some of it.
const AFTER_CLIP_S: f64 = 0.5;

pub struct LearnerThread {
    learner: Learner,
    queue: BlockReader,
    commands: Receiver<LearnerCommand>,
    link: Link,
    board: Board,
    /// Frames that the learner has heard, and that it has not.
    heard: u64,
    missed: u64,
    /// The count of frames up to which a clip may be heard.
    clip_until: u64,
    /// Whether the next frames that it hears do not follow on from the last.
    broken: bool,
}

impl LearnerThread {
    pub fn new(
        learner: Learner,
        queue: BlockReader,
        commands: Receiver<LearnerCommand>,
        link: Link,
        board: Board,
    ) -> Self {
        (link.metrics.learner.due).set(learner.frames_until_due() as u64);
        Self {
            learner,
            queue,
            commands,
            link,
            board,
            heard: 0,
            missed: 0,
            clip_until: 0,
            broken: false,
        }
    }

    /// Gives the learner back when the pipeline stops.
    pub fn run(mut self, slowdown: u32) -> Learner {
        priority::demote();
        let metrics = Arc::clone(&self.link.metrics);
        while !metrics.stopping.get() && !self.queue.is_closed() {
            let started = Instant::now();
            metrics.learner.busy_since_s.set(now_s());
            self.obey();
            self.listen();
            if self.learner.frames_until_due() == 0 {
                self.update(slowdown);
            }
            metrics.learner.busy_since_s.set(0.0);
            metrics.learner.busy_s.add(started.elapsed().as_secs_f64());
            let due = self.heard + self.missed + self.learner.frames_until_due() as u64;
            metrics.learner.due.set(due);
            metrics.input.feeder.get().inspect(|feeder| feeder.unpark());
            if metrics.render.frames.get() < due {
                thread::park_timeout(IDLE);
            }
        }
        self.learner
    }

    fn obey(&mut self) {
        for command in self.commands.try_iter() {
            match command {
                LearnerCommand::Forget => self.learner.forget(),
                LearnerCommand::Dismiss(id) => self.learner.dismiss(id),
                LearnerCommand::Effort(effort) => self.learner.set_effort(effort),
            }
        }
    }

    /// Hands the learner all that has arrived.
    fn listen(&mut self) {
        let (metrics, rate_hz) = (&self.link.metrics, self.link.settings.rate_hz);
        if metrics.render.clip_position.get() > 0 {
            let after_clip = (AFTER_CLIP_S + metrics.loop_s()) * f64::from(rate_hz);
            self.clip_until = metrics.render.frames.get() + after_clip as u64;
        }
        // A clip from a loudspeaker may pass for a talker. In a recording that is the lesser harm:
        // a newcomer whom the learner does not hear would end up in other people's files.
        let (paused, is_recording) = {
            let board = self.board.lock();
            (board.controls.learning_paused, board.recording.is_some())
        };
        self.broken |= metrics.input.interrupted.take();
        // What overflowed came after all that is in the queue now.
        let overflowed = metrics.render.unheard.take();
        while let Some((block, frames)) = self.queue.read() {
            if paused || (self.heard + self.missed < self.clip_until && !is_recording) {
                self.missed += frames;
                continue;
            }
            if std::mem::take(&mut self.broken) {
                self.learner.interrupt();
            }
            self.learner.hear_block(block);
            self.heard += frames;
        }
        self.missed += overflowed;
        metrics.learner.overruns.add((overflowed > 0).into());
    }

    fn update(&mut self, slowdown: u32) {
        let started = Instant::now();
        let filters = self.learner.learn();
        thread::sleep(started.elapsed() * slowdown.saturating_sub(1));
        if self.link.metrics.stopping.get() {
            return;
        }
        if let Some(filters) = filters {
            let copy = Arc::new(filters.clone());
            // It fails only if the renderer has ended, and then so does this thread.
            let _ = self.link.to_renderer(RenderCommand::Filters(filters));
            self.board.lock().filters = Some(copy);
        }
        let mut report = self.learner.report();
        report.frame += self.missed;
        self.board.publish(report);
    }
}
