//! Pairs each input frame with the slots made from it, for every tap. Only `new` allocates.

use std::sync::Arc;

use super::tap::TapInlet;
use crate::live::metrics::Totals;
use crate::live::sync::{Reader, Writer, ring};
use crate::separator::{BLOCK_FRAMES, Rendered, Settings};

const MOST_TAPS: usize = 32;
/// More than the renderer holds beyond `delay_seconds`, with the block that it works on.
const HEADROOM_SECONDS: f32 = 0.1;

pub struct FanOut {
    taps: Vec<TapInlet>,
    /// The input frames whose slots the renderer has not yet given out.
    waiting: (Writer, Reader),
    /// The first of those.
    next: u64,
    widths: (usize, usize),
    mics: Vec<f32>,
    frames: Vec<f32>,
    totals: Arc<Totals>,
}

impl FanOut {
    pub fn new(settings: &Settings, totals: Arc<Totals>) -> Self {
        let (mics, slots) = (settings.mics, settings.slot_count());
        let room = (settings.delay_seconds + HEADROOM_SECONDS) * settings.rate_hz as f32;
        Self {
            taps: Vec::with_capacity(MOST_TAPS),
            waiting: ring(mics, room as usize),
            next: 0,
            widths: (mics, slots),
            mics: vec![0.0; BLOCK_FRAMES * mics],
            frames: Vec::with_capacity(BLOCK_FRAMES * (mics + slots)),
            totals,
        }
    }

    /// Gives the tap back if there are too many.
    pub fn add(&mut self, tap: TapInlet) -> Option<TapInlet> {
        if self.taps.len() == MOST_TAPS {
            return Some(tap);
        }
        self.taps.push(tap);
        None
    }

    pub fn taps(&self) -> impl Iterator<Item = &TapInlet> {
        self.taps.iter()
    }

    /// Has the taps that are ending expect no more input than has come. False if there are none.
    pub fn cut_short(&self) -> bool {
        let last = self.next + self.waiting.1.frames() as u64;
        self.taps().filter(|tap| tap.cut_short(last)).count() > 0
    }

    pub fn remove_ended(&mut self) -> Option<TapInlet> {
        let ended = self.taps().position(|tap| tap.has_ended(self.next))?;
        Some(self.taps.swap_remove(ended))
    }

    /// Takes what went into the renderer, and what came out.
    pub fn write(&mut self, input: &[f32], rendered: &Rendered) {
        let (mics, slots) = self.widths;
        self.waiting.0.write(input);
        for block in rendered.aligned.chunks(BLOCK_FRAMES * slots) {
            let frames = (self.waiting.1).read(&mut self.mics[..block.len() / slots * mics]);
            self.frames.clear();
            for (mics, slots) in self.mics.chunks_exact(mics).zip(block.chunks_exact(slots)) {
                self.frames.extend(mics.iter().chain(slots));
            }
            let block = (&self.frames[..], mics + slots);
            for tap in &mut self.taps {
                tap.write(block, self.next, rendered.assignment, &self.totals);
            }
            self.next += frames as u64;
        }
    }
}
