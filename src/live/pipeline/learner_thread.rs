//! The learner's thread. It takes its time, and nothing in real time waits for it.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use super::Link;
use super::render_thread::RenderCommand;
use crate::live::sync::Reader;
use crate::live::sync::now_s;
use crate::live::{Handle, priority};
use crate::separator::{Effort, Learner, MicState};

const CHUNK_FRAMES: usize = 1024;
/// How often lessons are looked at when no audio comes.
const IDLE: Duration = Duration::from_millis(50);
const TRIM_EVERY: Duration = Duration::from_secs(10);
/// After a clip, the room and the devices still hold some of it.
const AFTER_CLIP_S: f64 = 0.5;

pub enum LearnerCommand {
    Forget,
    Dismiss(u32),
    Effort(Effort),
}

pub struct LearnerThread {
    learner: Learner,
    queue: Reader,
    lessons: Receiver<LearnerCommand>,
    link: Link,
    handle: Handle,
    chunk: Vec<f32>,
    /// Frames that the learner has heard, and that it has not.
    heard: u64,
    missed: u64,
    /// The count of frames up to which it does not listen.
    deaf_until: u64,
    /// Whether the next frames that it hears do not follow on from the last.
    broken: bool,
    reference: usize,
}

impl LearnerThread {
    pub fn new(
        learner: Learner,
        queue: Reader,
        lessons: Receiver<LearnerCommand>,
        link: Link,
        handle: Handle,
    ) -> Self {
        link.metrics
            .learner_due
            .set(learner.frames_until_due() as u64);
        Self {
            learner,
            queue,
            lessons,
            chunk: vec![0.0; CHUNK_FRAMES * link.settings.mics],
            link,
            handle,
            heard: 0,
            missed: 0,
            deaf_until: 0,
            broken: false,
            reference: 0,
        }
    }

    /// Gives the learner back when the pipeline stops.
    pub fn run(mut self, slowdown: u32) -> Learner {
        priority::demote();
        let metrics = Arc::clone(&self.link.metrics);
        let mut trimmed = Instant::now();
        while !metrics.stopping.get() && !self.queue.is_closed() {
            let started = Instant::now();
            if started - trimmed > TRIM_EVERY {
                give_back_free_memory();
                trimmed = started;
            }
            metrics.learning_since_s.set(now_s());
            self.take_lessons();
            self.listen();
            if self.learner.frames_until_due() == 0 {
                self.update(slowdown);
            }
            metrics.learning_since_s.set(0.0);
            metrics.learner_busy_s.add(started.elapsed().as_secs_f64());
            let due = self.heard + self.missed + self.learner.frames_until_due() as u64;
            metrics.learner_due.set(due);
            metrics.feeder.get().inspect(|feeder| feeder.unpark());
            if metrics.rendered.get() < due {
                thread::park_timeout(IDLE);
            }
        }
        self.learner
    }

    fn take_lessons(&mut self) {
        for lesson in self.lessons.try_iter() {
            match lesson {
                LearnerCommand::Forget => self.learner.forget(),
                LearnerCommand::Dismiss(id) => self.learner.dismiss(id),
                LearnerCommand::Effort(effort) => self.learner.set_effort(effort),
            }
        }
    }

    /// Hands the learner all that has arrived.
    fn listen(&mut self) {
        let Link {
            metrics, settings, ..
        } = &self.link;
        if metrics.clip_position.get() > 0 {
            let after_clip = (AFTER_CLIP_S + metrics.loop_s()) * f64::from(settings.rate_hz);
            self.deaf_until = metrics.rendered.get() + after_clip as u64;
        }
        let paused = self.handle.board().status.learning_paused;
        self.broken |= metrics.interrupted.take();
        // What overflowed came after all that is in the queue now.
        let overflowed = metrics.unheard.take();
        loop {
            let frames = self.queue.read(&mut self.chunk);
            if frames == 0 {
                break;
            } else if paused || self.heard + self.missed < self.deaf_until {
                self.missed += frames as u64;
                continue;
            }
            if std::mem::take(&mut self.broken) {
                self.learner.interrupt();
            }
            // The ring gives whole frames, which is all that `hear` checks.
            let _ = self.learner.hear(&self.chunk[..frames * settings.mics]);
            self.heard += frames as u64;
        }
        self.missed += overflowed;

        metrics.learner_overruns.add((overflowed > 0).into());
    }

    fn update(&mut self, slowdown: u32) {
        let started = Instant::now();
        let filters = self.learner.learn();
        thread::sleep(started.elapsed() * slowdown.saturating_sub(1));
        if self.link.metrics.stopping.get() {
            return;
        }
        // An order fails only if the renderer has ended, and then so does this thread.
        if let Some(filters) = filters {
            let copy = Arc::new(filters.clone());
            let _ = self.link.order(RenderCommand::Filters(filters));
            self.handle.board().filters = Some(copy);
        }
        let mut report = self.learner.report();
        report.frame += self.missed;
        let first_good = report
            .mics
            .iter()
            .position(|mic| mic.state == MicState::Good);
        if let Some(mic) = first_good.filter(|&mic| mic != self.reference) {
            self.reference = mic;
            let _ = self.link.order(RenderCommand::Reference(mic));
        }
        self.handle.publish(report);
    }
}

/// The learner's changing sizes leave holes in the heap, which glibc would otherwise keep for good.
fn give_back_free_memory() {
    // SAFETY: it takes no pointer, and only touches memory that is free.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}
