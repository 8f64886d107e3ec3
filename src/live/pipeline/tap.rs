//! A copy of the audio, for consumers that must never disturb it.

use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use ringbuf::traits::{Consumer as _, Producer, Split};
use ringbuf::{HeapCons, HeapProd, HeapRb};

use crate::live::metrics::Totals;
use crate::live::sync::{Count, Reader, Writer, ring};
use crate::separator::{Assignment, Settings};

const QUEUED_ASSIGNMENTS: usize = 64;

/// A bounded, lock-free queue of mic and slot frames. Dropping it frees its place.
///
/// Mics are held back by the separator's delay, so each mic frame comes with the slots made from it.
/// When the queue is full, new frames are lost and counted.
pub struct Tap {
    queue: Reader,
    /// Each with the count of the queue's frames before it.
    changes: HeapCons<(u64, Assignment)>,
    assignment: Assignment,
    read: u64,
    settings: Settings,
    shared: Arc<TapControl>,
    frames: Vec<f32>,
}

/// The renderer's end of a [`Tap`].
pub struct TapInlet {
    queue: Writer,
    changes: HeapProd<(u64, Assignment)>,
    assignment: Assignment,
    written: u64,
    shared: Arc<TapControl>,
    losing: bool,
    /// The room that a lossless output keeps: for the delay and the input that is on its way.
    reserve: usize,
    consumer: Consumer,
}

/// What both ends share.
#[derive(Default)]
pub struct TapControl {
    /// The first input frame that the tap is for, and the one before which it ends, or `u64::MAX`.
    pub start: u64,
    pub end: Count,
    lost: Count,
    waiter: OnceLock<Thread>,
}

/// Who reads a tap.
#[derive(Clone, Copy, PartialEq)]
pub enum Consumer {
    /// Someone who only watches, from what is being rendered now. Outputs start from what is being captured.
    Watcher,
    /// An output that must not hold up the others. What it loses is a drop-out.
    Output,
    /// An output that files and pipes wait for.
    LosslessOutput,
}

impl Tap {
    /// `now` is the next frame to be captured.
    pub(super) fn new(
        settings: &Settings,
        seconds: f32,
        consumer: Consumer,
        now: u64,
    ) -> (Self, TapInlet) {
        // What the renderer holds back comes all at once when it stops.
        let frames = (seconds + settings.delay_seconds) * settings.rate_hz as f32;
        let (writer, queue) = ring(settings.mics + settings.slot_count(), frames as usize);
        let (sender, changes) = HeapRb::new(QUEUED_ASSIGNMENTS).split();
        let shared = Arc::new(TapControl {
            start: now * u64::from(consumer != Consumer::Watcher),
            ..TapControl::default()
        });
        shared.end.set(u64::MAX);
        let inlet = TapInlet {
            queue: writer,
            changes: sender,
            assignment: Assignment::default(),
            written: 0,
            shared: Arc::clone(&shared),
            losing: false,
            reserve: (frames - seconds / 2.0 * settings.rate_hz as f32) as usize,
            consumer,
        };
        let tap = Self {
            queue,
            changes,
            assignment: Assignment::default(),
            read: 0,
            settings: settings.clone(),
            shared,
            frames: Vec::new(),
        };
        (tap, inlet)
    }

    /// The pipeline's settings at its start, which give the rate and the numbers of mics and slots.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Replaces the contents of `mics` and `slots` with the interleaved frames that are waiting, and
    /// counts them. `None` once the pipeline has ended and everything has been read.
    pub fn read(&mut self, mics: &mut Vec<f32>, slots: &mut Vec<f32>) -> Option<usize> {
        self.read_at_most(|_| usize::MAX, mics, slots)
    }

    /// Like `read`, but it stops where the slots change hands, and says whose they were.
    pub(super) fn read_assigned(
        &mut self,
        mics: &mut Vec<f32>,
        slots: &mut Vec<f32>,
    ) -> Option<Assignment> {
        let until_change = |tap: &mut Self| {
            while let Some(&(at, assignment)) = tap.changes.first() {
                if at > tap.read {
                    return (at - tap.read) as usize;
                }
                tap.assignment = assignment;
                tap.changes.skip(1);
            }
            usize::MAX
        };
        (self.read_at_most(until_change, mics, slots)).map(|_| self.assignment)
    }

    fn read_at_most(
        &mut self,
        limit: impl FnOnce(&mut Self) -> usize,
        mics: &mut Vec<f32>,
        slots: &mut Vec<f32>,
    ) -> Option<usize> {
        // In this order: a change is queued before its frames, and those before the end.
        let ended = self.queue.is_closed();
        let frames = self.queue.frames().min(limit(self));
        let width = self.settings.mics + self.settings.slot_count();
        self.frames.resize(frames * width, 0.0);
        self.read += self.queue.read(&mut self.frames) as u64;
        mics.clear();
        slots.clear();
        for frame in self.frames.chunks_exact(width) {
            let (heard, separated) = frame.split_at(self.settings.mics);
            mics.extend_from_slice(heard);
            slots.extend_from_slice(separated);
        }
        (frames > 0 || !ended).then_some(frames)
    }

    /// Sleeps until frames come, or for this long at most. It must always be the same thread that asks.
    pub(super) fn wait(&self, longest: Duration) {
        self.shared.waiter.get_or_init(thread::current);
        if self.queue.frames() == 0 {
            thread::park_timeout(longest);
        }
    }

    pub(super) fn control(&self) -> Arc<TapControl> {
        Arc::clone(&self.shared)
    }

    /// Frames lost so far because the queue was full.
    pub fn lost_frames(&self) -> u64 {
        self.shared.lost.get()
    }
}

impl TapInlet {
    /// Takes frames of `width` samples, mics and then slots, from the input frame `first` on.
    pub fn write(
        &mut self,
        (samples, width): (&[f32], usize),
        first: u64,
        assignment: &Assignment,
        totals: &Totals,
    ) {
        let place = |at: u64| at.saturating_sub(first).min((samples.len() / width) as u64) as usize;
        let (from, to) = (place(self.shared.start), place(self.shared.end.get()));
        if from >= to {
            return;
        }
        if self.assignment != *assignment
            && self.changes.try_push((self.written, *assignment)).is_ok()
        {
            self.assignment = *assignment;
        }
        // After a loss it waits for plenty of room, so a slow reader gets few long gaps, not a buzz.
        let written = match self.losing && self.queue.is_half_full() {
            true => 0,
            false => self.queue.write(&samples[from * width..to * width]),
        };
        let lost = to - from - written;
        self.written += written as u64;
        self.shared.lost.add(lost);
        if lost > 0 && !self.losing && self.consumer != Consumer::Watcher {
            totals.consumer_dropouts.add(1);
        }
        self.losing = lost > 0;
        if let Some(waiter) = self.shared.waiter.get() {
            waiter.unpark();
        }
    }

    pub fn is_congested(&self) -> bool {
        self.consumer == Consumer::LosslessOutput && self.queue.room() < self.reserve
    }

    /// If it has been given an end, makes that no later than `last`, and says so.
    pub fn cut_short(&self, last: u64) -> bool {
        let end = Some(self.shared.end.get()).filter(|&end| end < u64::MAX);
        end.map(|end| self.shared.end.set(end.min(last))).is_some()
    }

    /// Whether it wants nothing from the input frame `next` on.
    pub fn has_ended(&self, next: u64) -> bool {
        self.queue.is_closed() || next >= self.shared.end.get()
    }
}
