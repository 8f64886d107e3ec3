//! Finds the bins whose power has jumped, and lines up their phases.

use std::f32::consts::TAU;

use fearless_simd::prelude::*;
use num_complex::Complex32;

use crate::dsp::elementary::cis;
use crate::dsp::fourier::sine_window;
use crate::dsp::lanes::{Complex, LANES, Line, Pack, TINY, splat, vectorised};
use crate::dsp::stack::Stack;
use crate::dsp::stft::Analyser;

/// Frames in a spectrum.
pub const WINDOW: usize = 512;
const LAYERS: usize = WINDOW / 2 / LANES;
/// The bins that are looked at: above rumble, and below the edge of the band.
const BINS: std::ops::Range<usize> = 6..LAYERS * (LANES - 1);
/// A bin jumps when it has this many times its recent power,
const JUMP: f32 = 3.0;
/// and stands out when it jumps well over that, to this many times its floor.
const OVER_FLOOR: f32 = 20.0;
/// A floor is the least power over one or two spans of this many spectra.
const FLOOR_SPAN: usize = 40;
/// The first windows are mostly empty, and tell nothing of the floor.
const EMPTY_SPECTRA: usize = 8;

/// Sixteen jumps. Those that are only there to fill it up are all zeros.
#[derive(Clone, Default)]
pub struct Batch {
    pub bins: [usize; LANES],
    /// In cycles per frame.
    pub frequency: Line,
    pub weight: Line,
    /// The same for telling places apart: low bins line up whatever the direction, so they say less.
    pub say: Line,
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

/// Delays, and how well they line up each jump and all of them: from about 0 to 1.
pub struct Fit {
    pub delays: Vec<f32>,
    pub each: Vec<Line>,
    pub coherence: f32,
}

impl OnsetBins {
    pub fn clear(&mut self) {
        self.count = 0;
        self.batches.clear();
        self.phases.clear();
    }

    pub fn say(&self) -> f32 {
        vectorised!(|simd| {
            let mut sum = splat(simd, 0.0);
            self.batches
                .iter()
                .for_each(|batch| sum += batch.say.get(simd));
            sum.reduce_sum()
        })
    }

    /// A Newton step on the delays, with how well they did before it.
    pub fn refine(&self, mut delays: Vec<f32>) -> Fit {
        let mics = delays.len();
        let mut each = Line::zeros(self.batches.len());
        let (mut aligned, mut slopes) = ([Pack::default(); LANES], [Line::default(); LANES]);
        let coherence = vectorised!(|simd| {
            let [mut curvature, mut explained, mut say] = [splat(simd, TINY); 3];
            for (n, (batch, fit)) in self.batches.iter().zip(&mut each).enumerate() {
                let (frequency, mut mean) = (batch.frequency.get(simd), Complex::zero(simd));
                let phases = &self.phases[n * mics..];
                for ((aligned, phase), &delay) in aligned.iter_mut().zip(phases).zip(&delays) {
                    aligned.set(phase.get(simd) * cis(frequency * delay));
                    mean = mean + aligned.get(simd);
                }
                mean = mean * (1.0 / mics as f32);
                let (omega, alike) = (frequency * TAU, mean.power());
                let pull = batch.weight.get(simd) * alike * alike * omega;
                for (slope, aligned) in slopes[..mics].iter_mut().zip(&aligned) {
                    slope.add_product(pull, (aligned.get(simd) * mean.conj()).im);
                }
                curvature += pull * omega * alike;
                fit.set((alike * mics as f32 - 1.0) * (1.0 / (mics - 1) as f32));
                explained += batch.say.get(simd) * fit.get(simd);
                say += batch.say.get(simd);
            }
            let curvature = curvature.reduce_sum();
            for (delay, slope) in delays.iter_mut().zip(&slopes) {
                *delay -= (slope.get(simd).reduce_sum() / curvature).clamp(-0.5, 0.5);
            }
            explained.reduce_sum() / say.reduce_sum()
        });
        Fit {
            delays,
            each,
            coherence,
        }
    }

    /// Takes the weight from the jumps that fit well.
    pub fn use_up(&mut self, fits: &[Line]) {
        vectorised!(|simd| {
            for (batch, fit) in self.batches.iter_mut().zip(fits) {
                let is_left = fit.get(simd).simd_lt(0.5);
                for line in [&mut batch.weight, &mut batch.say] {
                    line.set(is_left.select(line.get(simd), splat(simd, 0.0)));
                }
            }
        })
    }

    /// A batch and lane for one more jump, which is given its phases.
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

/// What is remembered of one layer's powers.
#[derive(Clone, Copy)]
struct Past {
    recent: Line,
    /// That of the last spectrum, which overlaps the next too much to count yet.
    last: Line,
    /// The least recent power in the last span of spectra, and in the present one.
    floors: [Line; 2],
}

pub struct OnsetBinDetector {
    analyser: Analyser,
    spectrum: Stack,
    past: [Past; LAYERS],
    spectra_seen: usize,
}

impl OnsetBinDetector {
    pub fn new() -> Self {
        let past = Past {
            recent: Line::default(),
            last: Line::default(),
            floors: [Line([f32::MAX; LANES]); 2],
        };
        Self {
            analyser: Analyser::with_window(sine_window(WINDOW).iter().map(|w| w * w).collect()),
            spectrum: Stack::zeros(LAYERS, 0, 1),
            past: [past; LAYERS],
            spectra_seen: 0,
        }
    }

    /// Adds the jumps at the end of these mics' audio.
    pub fn look(&mut self, audio: &[Vec<f32>], mics: &[usize], jumps: &mut OnsetBins) {
        if self.spectrum.height != mics.len() {
            self.spectrum = Stack::zeros(LAYERS, mics.len(), 1);
        }
        self.analyser
            .fill(&mut self.spectrum, mics.iter().map(|&mic| &audio[mic][..]));
        self.spectra_seen += 1;
        if self.spectra_seen.is_multiple_of(FLOOR_SPAN) {
            for Past { floors, .. } in &mut self.past {
                *floors = [floors[1], Line([f32::MAX; LANES])];
            }
        }
        vectorised!(|simd| {
            // With the neighbours of each lane's first and last bins at either end.
            let mut powers = [splat(simd, 0.0); LAYERS + 2];
            for layer in 0..LAYERS {
                for pack in self.spectrum.layer_mut(layer) {
                    let value = pack.get(simd);
                    powers[layer + 1] += value.power();
                    pack.set(value * (value.power() + TINY).sqrt().recip());
                }
            }
            powers[0] = powers[LAYERS].shift_elements_right::<1>(0.0);
            powers[LAYERS + 1] = powers[1].shift_elements_left::<1>(0.0);
            for (
                layer,
                Past {
                    recent,
                    last,
                    floors,
                },
            ) in self.past.iter_mut().enumerate()
            {
                let own = powers[layer + 1];
                let power = (powers[layer] + powers[layer + 2]) * 0.5 + own + TINY;
                if self.spectra_seen > EMPTY_SPECTRA {
                    floors[1].set(floors[1].get(simd).min(recent.get(simd)));
                }
                let floor = floors[0].get(simd).min(floors[1].get(simd));
                let weight = -recent.get(simd) * JUMP / power + 1.0;
                let stands_out = weight.simd_gt(0.4) & (power / OVER_FLOOR).simd_gt(floor);
                let mut jumped = (weight.simd_gt(0.0) & power.simd_gt(1e3 * TINY)).to_bitmask();
                recent.set(recent.get(simd) * 0.6 + last.get(simd) * 0.4);
                last.set(power);
                while jumped != 0 {
                    let lane = jumped.trailing_zeros() as usize % LANES;
                    jumped &= jumped - 1;
                    let bin = lane * LAYERS + layer;
                    if BINS.contains(&bin) {
                        let phases = self.spectrum.layer(layer).iter().map(|pack| pack.at(lane));
                        let (batch, n) = jumps.admit(phases);
                        batch.bins[n] = bin;
                        batch.frequency.0[n] = (bin as f32 + 0.5) / WINDOW as f32;
                        batch.weight.0[n] = weight[lane];
                        batch.say.0[n] = weight[lane] * (bin as f32 / 48.0).min(1.0);
                        batch.power.0[n] = own[lane];
                        batch.stands_out.0[n] = f32::from(stands_out.test(lane));
                    }
                }
            }
        })
    }
}
