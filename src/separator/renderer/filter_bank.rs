//! Runs FIR filters from the mics to the slots, and cross-fades when they change.

use std::mem;

use super::fade::cross_fade;
use super::filters::Filters;
use crate::dsp::convolver::{Convolver, Layout, Tails};

/// Long enough that no change of filters is heard as a click.
const FADE_SECONDS: f32 = 0.02;

pub struct FilterBank {
    layout: Layout,
    convolver: Convolver,
    current: (Filters, Tails),
    /// What is fading out, or has done.
    previous: (Option<Filters>, Tails),
    /// Filters that wait for a fade to end.
    next: Option<Filters>,
    /// Always empty while `next` is not, so nothing is ever dropped here.
    spent: Option<Filters>,
    fade_frames: usize,
    fade_left: usize,
    fading: Vec<f32>,
}

impl FilterBank {
    pub fn new(filters: Filters, rate_hz: u32) -> Self {
        let layout = filters.kernel().layout;
        Self {
            layout,
            convolver: Convolver::new(layout),
            current: (filters, Tails::new(layout)),
            previous: (None, Tails::new(layout)),
            next: None,
            spent: None,
            fade_frames: (FADE_SECONDS * rate_hz as f32) as usize,
            fade_left: 0,
            fading: vec![0.0; layout.head * layout.outputs],
        }
    }

    pub fn filters(&self) -> &Filters {
        &self.current.0
    }

    pub fn install(&mut self, filters: Filters) -> Option<Filters> {
        if filters.kernel().layout != self.layout {
            return Some(filters);
        }
        self.next.replace(filters).or_else(|| self.spent.take())
    }

    /// Takes interleaved frames of mics, and writes as many of slots.
    pub fn process(&mut self, mut mics: &[f32], mut slots: &mut [f32]) {
        let (inputs, outputs) = (self.layout.inputs, self.layout.outputs);
        while !mics.is_empty() {
            self.start_fade();
            let mut frames = self.convolver.vacancy(0).len().min(mics.len() / inputs);
            if self.fade_left > 0 {
                frames = frames.min(self.fade_left);
            }
            let (heard, rendered);
            (heard, mics) = mics.split_at(frames * inputs);
            (rendered, slots) = slots.split_at_mut(frames * outputs);
            for mic in 0..inputs {
                let places = self.convolver.vacancy(mic).iter_mut();
                (places.zip(heard.chunks_exact(inputs))).for_each(|(place, x)| *place = x[mic]);
            }
            self.convolve(rendered, frames);
        }
    }

    fn start_fade(&mut self) {
        if self.fade_left == 0
            && let Some(next) = self.next.take()
        {
            let (filters, tails) = &mut self.current;
            self.spent = self.previous.0.replace(mem::replace(filters, next));
            mem::swap(tails, &mut self.previous.1);
            self.convolver.prepare(filters.kernel(), tails, 2);
            self.fade_left = self.fade_frames;
        }
    }

    fn convolve(&mut self, slots: &mut [f32], frames: usize) {
        let ((filters, tails), (previous, old_tails)) = (&mut self.current, &mut self.previous);
        self.convolver.render(filters.kernel(), tails, slots);
        let fading = previous.as_ref().filter(|_| self.fade_left > 0);
        if let Some(previous) = fading {
            let (old, width) = (&mut self.fading[..slots.len()], self.layout.outputs);
            self.convolver.render(previous.kernel(), old_tails, old);
            for (new, old) in slots.chunks_exact_mut(width).zip(old.chunks_exact(width)) {
                self.fade_left -= 1;
                cross_fade(new, old, self.fade_left as f32 / self.fade_frames as f32);
            }
        }
        let stale = self.convolver.advance(frames);
        self.convolver.prepare(filters.kernel(), tails, stale);
        if let Some(previous) = fading {
            self.convolver.prepare(previous.kernel(), old_tails, stale);
        }
    }
}
