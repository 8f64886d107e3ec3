//! The learner's thread. It takes its time, and nothing in real time waits for it.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use super::meters::now_s;
use super::pipeline::Link;
use super::render::Order;
use super::ring::Reader;
use super::{Handle, priority};
use crate::separator::{Effort, Learner, MicState};

const CHUNK_FRAMES: usize = 1024;
/// How often lessons are looked at when no audio comes.
const IDLE: Duration = Duration::from_millis(50);
const TRIM_EVERY: Duration = Duration::from_secs(10);
/// After a clip, the room and the devices still hold some of it.
const AFTER_CLIP_S: f64 = 0.5;

pub(super) enum Lesson {
    Forget,
    Dismiss(u32),
    Effort(Effort),
}

pub(super) struct Student {
    learner: Learner,
    queue: Reader,
    lessons: Receiver<Lesson>,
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

impl Student {
    pub fn new(
        learner: Learner,
        queue: Reader,
        lessons: Receiver<Lesson>,
        link: Link,
        handle: Handle,
    ) -> Self {
        link.meters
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
        let meters = Arc::clone(&self.link.meters);
        let mut trimmed = Instant::now();
        while !meters.stopping.get() && !self.queue.is_closed() {
            let started = Instant::now();
            if started - trimmed > TRIM_EVERY {
                give_back_free_memory();
                trimmed = started;
            }
            meters.learning_since_s.set(now_s());
            self.take_lessons();
            self.listen();
            if self.learner.frames_until_due() == 0 {
                self.update(slowdown);
            }
            meters.learning_since_s.set(0.0);
            meters.learner_busy_s.add(started.elapsed().as_secs_f64());
            let due = self.heard + self.missed + self.learner.frames_until_due() as u64;
            meters.learner_due.set(due);
            meters.feeder.get().inspect(|feeder| feeder.unpark());
            if meters.rendered.get() < due {
                thread::park_timeout(IDLE);
            }
        }
        self.learner
    }

    fn take_lessons(&mut self) {
        for lesson in self.lessons.try_iter() {
            match lesson {
                Lesson::Forget => self.learner.forget(),
                Lesson::Dismiss(id) => self.learner.dismiss(id),
                Lesson::Effort(effort) => self.learner.set_effort(effort),
            }
        }
    }

    /// Hands the learner all that has arrived.
    fn listen(&mut self) {
        let Link {
            meters, settings, ..
        } = &self.link;
        if meters.clip_position.get() > 0 {
            let after_clip = (AFTER_CLIP_S + meters.loop_s()) * f64::from(settings.rate_hz);
            self.deaf_until = meters.rendered.get() + after_clip as u64;
        }
        let paused = self.handle.board().status.learning_paused;
        self.broken |= meters.interrupted.take();
        // What overflowed came after all that is in the queue now.
        let overflowed = meters.unheard.take();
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

        meters.learner_overruns.add((overflowed > 0).into());
    }

    fn update(&mut self, slowdown: u32) {
        let started = Instant::now();
        let filters = self.learner.learn();
        thread::sleep(started.elapsed() * slowdown.saturating_sub(1));
        if self.link.meters.stopping.get() {
            return;
        }
        // An order fails only if the renderer has ended, and then so does this thread.
        if let Some(filters) = filters {
            let copy = Arc::new(filters.clone());
            let _ = self.link.order(Order::Filters(filters));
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
            let _ = self.link.order(Order::Reference(mic));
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
