//! Turns each slot down in the bins where it holds only noise, or what leaks in from the other slots.
//!
//! A long analysis window resolves the harmonics, and a short synthesis window at its newest end keeps
//! the delay to 8 ms (Mauler and Martin 2007). A running filter allocates nothing.

use std::f32::consts::FRAC_PI_2;

use fearless_simd::prelude::*;

use super::fade::cross_fade;
use crate::dsp::fourier::{Fourier, Order};
use crate::dsp::lanes::{Line, TINY, splat, vectorised};
use crate::dsp::stack::Stack;
use crate::dsp::stft::Analyser;

/// Half the delay.
const HOP_SECONDS: f32 = 0.004;
/// The hops that switching on or off takes.
const FADE_HOPS: usize = 8;
/// A bin is halved when its power is this share of the other slots' in that bin,
const LEAK: f32 = 0.06;
/// or this many times its own lowest. Deeper cuts than the least gain cost intelligibility.
const NOISE: f32 = 8.0;
const LEAST_GAIN: f32 = 0.25;
/// A whole slot is halved when it has this share of the others' power.
const IDLE: f32 = 0.05;
/// Per hop: a floor rises 3 dB a second, and a held power falls 22.
const FLOOR_RISE: f32 = 1.003;
const HOLD: f32 = 0.98;

pub struct PostFilter {
    on: bool,
    /// From 0 (off) to all the frames of a fade (on).
    faded: usize,
    hop: usize,
    /// Frames into the present hop.
    position: usize,
    analyser: Analyser,
    synthesis: Vec<f32>,
    fourier: Fourier,
    /// Each slot's last window of input.
    inputs: Vec<Vec<f32>>,
    /// Two hops of frames: one finished and one half so.
    outputs: Vec<f32>,
    signal: Vec<f32>,
    spectra: Stack,
    /// For each layer and slot, the smoothed power and its floor.
    powers: Vec<[Line; 2]>,
    /// Each slot's power over all bins, held through the gaps between syllables.
    held: Vec<f32>,
}

impl PostFilter {
    pub fn new(slots: usize, rate_hz: u32, on: bool) -> Self {
        let hop = (HOP_SECONDS * rate_hz as f32) as usize;
        let size = (8 * hop).next_power_of_two().max(512);
        let quarter =
            |n: usize, length: usize| (FRAC_PI_2 * (n as f32 + 0.5) / length as f32).sin();
        let analysis: Vec<f32> = (0..size - hop)
            .map(|n| quarter(n, size - hop))
            .chain((0..hop).rev().map(|n| quarter(n, hop)))
            .collect();
        let hann = |n: usize| quarter(n.min(2 * hop - 1 - n), hop).powi(2);
        let fourier = Fourier::new(size, Order::Rising);
        Self {
            on,
            faded: if on { FADE_HOPS * hop } else { 0 },
            hop,
            position: 0,
            synthesis: (0..2 * hop)
                .map(|n| hann(n) / analysis[size - 2 * hop + n])
                .collect(),
            analyser: Analyser::with_window(analysis),
            inputs: vec![vec![0.0; size]; slots],
            outputs: vec![0.0; 2 * hop * slots],
            signal: vec![0.0; size],
            spectra: Stack::zeros(fourier.layers(), slots, 1),
            powers: vec![[Line::default(); 2]; fourier.layers() * slots],
            held: vec![0.0; slots],
            fourier,
        }
    }

    /// Filters the next piece of each slot, all of one length, with no delay. The pieces may overlap.
    pub fn apply(&mut self, voices: &mut [&mut Vec<f32>]) {
        let (delay, mut frame) = (self.delay_frames(), vec![0.0; voices.len()]);
        for now in 0..voices[0].len() + delay {
            for (sample, voice) in frame.iter_mut().zip(&*voices) {
                *sample = voice.get(now).copied().unwrap_or(0.0);
            }
            self.process(&mut frame, &mut []);
            if let Some(then) = now.checked_sub(delay) {
                voices
                    .iter_mut()
                    .zip(&frame)
                    .for_each(|(voice, sample)| voice[then] = *sample);
            }
        }
    }

    /// How late its output is while it runs.
    pub fn lag_frames(&self) -> usize {
        2 * self.hop
    }

    pub fn delay_frames(&self) -> usize {
        if self.on { self.lag_frames() } else { 0 }
    }

    /// Whether it is on, or still fading out.
    pub fn is_running(&self) -> bool {
        self.faded > 0
    }

    pub fn switch(&mut self, on: bool) {
        if self.faded == 0 {
            self.inputs.iter_mut().for_each(|input| input.fill(0.0));
            self.outputs.fill(0.0);
        }
        self.on = on;
    }

    /// Filters `frames`, and fades both them and `earlier`, the frames of `lag_frames` before, to the result.
    pub fn process(&mut self, frames: &mut [f32], earlier: &mut [f32]) {
        let (slots, full) = (self.inputs.len(), FADE_HOPS * self.hop);
        let mut earlier = earlier.chunks_exact_mut(slots);
        for frame in frames.chunks_exact_mut(slots) {
            self.faded = if self.on {
                (self.faded + 1).min(full)
            } else {
                self.faded.saturating_sub(1)
            };
            if self.faded == 0 {
                return;
            }
            for (input, &sample) in self.inputs.iter_mut().zip(&*frame) {
                input[self.signal.len() - self.hop + self.position] = sample;
            }
            // The first half of a fade in only fills the windows.
            let progress = (2.0 * self.faded as f32 / full as f32 - 1.0).max(0.0);
            for frame in [frame, earlier.next().unwrap_or_default()] {
                cross_fade(frame, &self.outputs[self.position * slots..], progress);
            }
            self.position += 1;
            if self.position == self.hop {
                self.filter_hop();
                self.position = 0;
            }
        }
    }

    fn filter_hop(&mut self) {
        let (slots, hop) = (self.inputs.len(), self.hop);
        self.analyser
            .fill(&mut self.spectra, self.inputs.iter().map(Vec::as_slice));
        self.inputs
            .iter_mut()
            .for_each(|input| input.copy_within(hop.., 0));
        self.measure();
        self.attenuate();
        self.outputs.copy_within(hop * slots.., 0);
        self.outputs[hop * slots..].fill(0.0);
        for slot in 0..slots {
            self.fourier
                .inverse(&self.spectra, slot, 0, &mut self.signal);
            let newest = self.signal[self.signal.len() - 2 * hop..]
                .iter()
                .zip(&self.synthesis);
            for (output, (sample, weight)) in
                self.outputs[slot..].iter_mut().step_by(slots).zip(newest)
            {
                *output += sample * weight;
            }
        }
    }

    /// Updates the powers and their floors.
    fn measure(&mut self) {
        let slots = self.inputs.len();
        vectorised!(|simd| {
            for (slot, held) in self.held.iter_mut().enumerate() {
                let mut total = splat(simd, 0.0);
                for (layer, [power, floor]) in
                    self.powers[slot..].iter_mut().step_by(slots).enumerate()
                {
                    let smooth =
                        (power.get(simd) + self.spectra[(layer, slot, 0)].get(simd).power() + TINY)
                            * 0.5;
                    power.set(smooth);
                    let risen = floor.get(simd) * FLOOR_RISE;
                    floor.set(risen.max(smooth * 1e-6).min(smooth));
                    total += smooth;
                }
                *held = total.reduce_sum().max(*held * HOLD);
            }
        })
    }

    fn attenuate(&mut self) {
        let (slots, total) = (self.inputs.len(), self.held.iter().sum::<f32>());
        vectorised!(|simd| {
            for (layer, powers) in self.powers.chunks_exact(slots).enumerate() {
                let mut everyone = splat(simd, 0.0);
                for [power, _] in powers {
                    everyone += power.get(simd);
                }
                for (slot, ([power, floor], held)) in powers.iter().zip(&self.held).enumerate() {
                    let own = power.get(simd);
                    let unwanted =
                        (((everyone - own) * LEAK + floor.get(simd) * NOISE) / own).min(1e3);
                    let idle = (IDLE * (total - held) / held).min(1e3);
                    let gain = unwanted.mul_add(unwanted, 1.0).recip().max(LEAST_GAIN)
                        * (1.0 + idle * idle).recip();
                    let pack = &mut self.spectra[(layer, slot, 0)];
                    pack.set(pack.get(simd) * gain);
                }
            }
        })
    }
}
