//! A copy of the audio, for consumers that must never disturb it.

use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use crate::live::metrics::Totals;
use crate::live::sync::Count;
use crate::live::sync::{Reader, Writer, ring};
use crate::separator::Settings;

/// A bounded, lock-free queue of mic and slot frames. Dropping it frees its place.
///
/// Mics are held back by the separator's delay, so each mic frame comes with the slots made from it.
/// When the queue is full, new frames are lost and counted.
pub struct Tap {
    queue: Reader,
    settings: Settings,
    lost: Arc<Count>,
    waiter: Arc<OnceLock<Thread>>,
    frames: Vec<f32>,
}

/// The renderer's end of a [`Tap`].
pub struct TapInlet {
    queue: Writer,
    lost: Arc<Count>,
    waiter: Arc<OnceLock<Thread>>,
    losing: bool,
    /// Whether it is an output: its losses are drop-outs.
    is_output: bool,
    /// Whether sources that can wait do so for it.
    holds_input: bool,
}

/// Who reads a tap.
#[derive(Clone, Copy, PartialEq)]
pub enum Consumer {
    /// Someone who only watches.
    Watcher,
    /// An output that must not hold up the others.
    Output,
    /// An output that files and pipes wait for.
    LosslessOutput,
}

impl Tap {
    pub(in crate::live) fn new(
        settings: &Settings,
        seconds: f32,
        consumer: Consumer,
    ) -> (Self, TapInlet) {
        // What the renderer holds back comes all at once when it stops.
        let frames = (seconds + settings.delay_seconds) * settings.rate_hz as f32;
        let (writer, queue) = ring(settings.mics + settings.slot_count(), frames as usize);
        let (lost, waiter) = (Arc::<Count>::default(), Arc::default());
        let inlet = TapInlet {
            queue: writer,
            lost: Arc::clone(&lost),
            waiter: Arc::clone(&waiter),
            losing: false,
            is_output: consumer != Consumer::Watcher,
            holds_input: consumer == Consumer::LosslessOutput,
        };
        let tap = Self {
            queue,
            settings: settings.clone(),
            lost,
            waiter,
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
        let ended = self.queue.is_closed();
        let width = self.settings.mics + self.settings.slot_count();
        self.frames.resize(self.queue.frames() * width, 0.0);
        let frames = self.queue.read(&mut self.frames);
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
    pub(in crate::live) fn wait(&self, longest: Duration) {
        self.waiter.get_or_init(thread::current);
        if self.queue.frames() == 0 {
            thread::park_timeout(longest);
        }
    }

    /// Frames lost so far because the queue was full.
    pub fn lost_frames(&self) -> u64 {
        self.lost.get()
    }
}

impl TapInlet {
    /// Takes `frames` frames of mics followed by slots.
    pub fn write(&mut self, samples: &[f32], frames: usize, totals: &Totals) {
        // After a loss it waits for plenty of room, so a slow reader gets few long gaps, not a buzz.
        let resting = self.losing && self.queue.is_half_full();
        let lost = frames
            - if resting {
                0
            } else {
                self.queue.write(samples)
            };
        self.lost.add(lost);
        if lost > 0 && !self.losing && self.is_output {
            totals.consumer_dropouts.add(1);
        }
        self.losing = lost > 0;
        if let Some(waiter) = self.waiter.get() {
            waiter.unpark();
        }
    }

    pub fn is_congested(&self) -> bool {
        self.holds_input && self.queue.is_half_full()
    }

    pub fn is_closed(&self) -> bool {
        self.queue.is_closed()
    }
}
