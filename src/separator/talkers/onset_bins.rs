//! Finds the bins whose power has just jumped, and keeps their phases: the phase transform (PHAT).
//!
//! A bin's weight is `1 - JUMP_RATIO * recent power / power`, where that is positive.

use std::ops::Range;

use fearless_simd::prelude::*;
use num_complex::Complex32;

use crate::dsp::fourier::sine_window;
use crate::dsp::lanes::{LANES, Line, Pack, TINY, splat, vectorised};
use crate::dsp::rate::Rate;
use crate::dsp::stack::Stack;
use crate::dsp::stft::Analyser;

/// Short enough that a sound's first window holds little of its echoes. Four windows overlap.
const WINDOW_SECONDS: f32 = 0.032;
/// The band that is looked at: above rumble, and below the roll-off at 16 kHz, or as far below a lower rate's.
const BAND_HZ: Range<f32> = 187.5..7500.0;
const HIGHEST_CYCLES_PER_FRAME: f32 = 0.469;
/// Lower bins line up whatever the direction, so they give less evidence.
const DIRECTIONAL_HZ: f32 = 1500.0;
/// The last spectrum's share in a bin's recent power. It is no time, since how far steady noise strays from
/// that power depends on the number of windows in it.
const RECENT_SHARE: f32 = 0.4;
/// A bin jumps at this times its recent power (4.8 dB). It stands out from steady noise with the weight
/// that follows, at the last times its floor (13 dB).
const JUMP_RATIO: f32 = 3.0;
const STANDING_OUT_WEIGHT: f32 = 0.4;
const OVER_FLOOR_RATIO: f32 = 20.0;
/// A floor is the least recent power over one or two spans of this length.
const FLOOR_SECONDS: f32 = 0.32;

/// Sixteen onset bins. Those that are only there to fill it up are all zeros.
#[derive(Clone, Default)]
pub struct Batch {
    pub bins: [usize; LANES],
    /// In cycles per frame.
    pub frequency: Line,
    pub weight: Line,
    /// The weight for telling places apart.
    pub evidence: Line,
    pub power: Line,
    /// 1 if it is more than steady noise could do by chance.
    pub stands_out: Line,
}

/// Bins whose power has jumped.
#[derive(Default)]
pub struct OnsetBins {
    count: usize,
    pub batches: Vec<Batch>,
    /// For each batch, the phases at each mic.
    pub phases: Vec<Pack>,
}

impl OnsetBins {
    pub fn evidence(&self) -> f32 {
        vectorised!(|simd| {
            let mut sum = splat(simd, 0.0);
            for batch in &self.batches {
                sum += batch.evidence.get(simd);
            }
            sum.reduce_sum()
        })
    }

    /// Takes the weight from the bins that fit well.
    pub fn use_up(&mut self, fits: &[Line]) {
        vectorised!(|simd| {
            for (batch, fit) in self.batches.iter_mut().zip(fits) {
                let is_left = fit.get(simd).simd_lt(0.5);
                for line in [&mut batch.weight, &mut batch.evidence] {
                    line.set(is_left.select(line.get(simd), splat(simd, 0.0)));
                }
            }
        })
    }

    /// A batch and lane for one more bin, which is given its phases.
    #[inline(always)]
    fn admit(&mut self, phases: impl ExactSizeIterator<Item = Complex32>) -> (&mut Batch, usize) {
        let (batch, lane, mics) = (self.count / LANES, self.count % LANES, phases.len());
        self.count += 1;
        if lane == 0 {
            self.batches.push(Batch::default());
            self.phases.resize((batch + 1) * mics, Pack::default());
        }
        for (pack, phase) in self.phases[batch * mics..].iter_mut().zip(phases) {
            (pack.re[lane], pack.im[lane]) = (phase.re, phase.im);
        }
        (&mut self.batches[batch], lane)
    }
}

const NO_FLOOR: Line = Line([f32::MAX; LANES]);

/// What is remembered of one layer's powers.
#[derive(Clone, Copy, Default)]
struct Past {
    recent: Line,
    /// That of the last spectrum, which overlaps the next too much to count yet.
    last: Line,
    /// The least recent power in the last span of spectra, and in the present one.
    floors: [Line; 2],
}

pub struct OnsetBinDetector {
    rate: Rate,
    pub window: usize,
    pub hop: usize,
    band: Range<usize>,
    analyser: Analyser,
    spectrum: Stack,
    /// Each layer's power over the mics, with the neighbours of the first and last at either end.
    powers: Vec<Line>,
    past: Vec<Past>,
    spectra_seen: usize,
}

impl OnsetBinDetector {
    pub fn new(rate: Rate) -> Self {
        let window = rate.window(WINDOW_SECONDS);
        let (layers, bin) = (window / 2 / LANES, |hz| rate.bins(hz, window) as usize);
        let past = Past {
            floors: [NO_FLOOR; 2],
            ..Past::default()
        };
        Self {
            rate,
            window,
            hop: window / 4,
            band: bin(BAND_HZ.start)..bin(BAND_HZ.end.min(HIGHEST_CYCLES_PER_FRAME * rate.0)),
            analyser: Analyser::with_window(sine_window(window).iter().map(|w| w * w).collect()),
            spectrum: Stack::zeros(layers, 0, 1),
            powers: Line::zeros(layers + 2),
            past: vec![past; layers],
            spectra_seen: 0,
        }
    }

    /// Adds the onset bins at the end of these mics' audio.
    pub fn look(&mut self, audio: &[Vec<f32>], mics: &[usize], found: &mut OnsetBins) {
        let (rate, layers) = (self.rate, self.past.len());
        if self.spectrum.height != mics.len() {
            self.spectrum = Stack::zeros(layers, mics.len(), 1);
        }
        let channels = mics.iter().map(|&mic| &audio[mic][..]);
        self.analyser.fill(&mut self.spectrum, channels);
        self.spectra_seen += 1;
        let floor_span = rate.hops(FLOOR_SECONDS, self.hop);
        if self.spectra_seen.is_multiple_of(floor_span) {
            for past in &mut self.past {
                past.floors = [past.floors[1], NO_FLOOR];
            }
        }
        let directional = rate.bins(DIRECTIONAL_HZ, self.window);
        vectorised!(|simd| {
            let powers = &mut self.powers[..];
            for layer in 0..layers {
                let mut power = splat(simd, 0.0);
                for pack in self.spectrum.layer_mut(layer) {
                    let value = pack.get(simd);
                    power += value.power();
                    pack.set(value * (value.power() + TINY).sqrt().recip());
                }
                powers[layer + 1].set(power);
            }
            let (first, last) = (powers[1].get(simd), powers[layers].get(simd));
            powers[0].set(last.shift_elements_right::<1>(0.0));
            powers[layers + 1].set(first.shift_elements_left::<1>(0.0));
            for (layer, past) in self.past.iter_mut().enumerate() {
                let (own, recent) = (powers[layer + 1].get(simd), past.recent.get(simd));
                let power =
                    (powers[layer].get(simd) + powers[layer + 2].get(simd)) * 0.5 + own + TINY;
                // The first windows are mostly empty, and tell nothing of the floor.
                if self.spectra_seen * self.hop > 2 * self.window {
                    past.floors[1].set(past.floors[1].get(simd).min(recent));
                }
                let floor = past.floors[0].get(simd).min(past.floors[1].get(simd));
                let weight = -recent * JUMP_RATIO / power + 1.0;
                let stands_out =
                    weight.simd_gt(STANDING_OUT_WEIGHT) & (power / OVER_FLOOR_RATIO).simd_gt(floor);
                let mut jumped = (weight.simd_gt(0.0) & power.simd_gt(1e3 * TINY)).to_bitmask();
                let renewed = recent * (1.0 - RECENT_SHARE) + past.last.get(simd) * RECENT_SHARE;
                past.recent.set(renewed);
                past.last.set(power);
                while jumped != 0 {
                    let lane = jumped.trailing_zeros() as usize % LANES;
                    jumped &= jumped - 1;
                    let bin = lane * layers + layer;
                    if self.band.contains(&bin) {
                        let phases = self.spectrum.layer(layer).iter().map(|pack| pack.at(lane));
                        let (batch, n) = found.admit(phases);
                        batch.bins[n] = bin;
                        batch.frequency.0[n] = (bin as f32 + 0.5) / self.window as f32;
                        batch.weight.0[n] = weight[lane];
                        batch.evidence.0[n] = weight[lane] * (bin as f32 / directional).min(1.0);
                        batch.power.0[n] = own[lane];
                        batch.stands_out.0[n] = f32::from(stands_out.test(lane));
                    }
                }
            }
        })
    }
}
