//! Finds where sounds start.
//!
//! Where the power in a bin jumps, the mics hear mostly the direct sound of one source: echoes have not
//! arrived yet, and steady noise does not jump. The delays that line up the phases of such bins are
//! that source's [`Place`].

use std::f32::consts::TAU;
use std::sync::Arc;

use num_complex::Complex32;
use rustfft::{Fft, FftPlanner};

use super::place::Place;
use crate::dsp::fourier::sine_window;
use crate::dsp::lanes::TINY;
use crate::dsp::stft::Analyser;

/// Frames between spectra.
pub const HOP: usize = 128;
/// Frames in a spectrum.
pub const WINDOW: usize = 512;
const BINS: usize = WINDOW / 2;
/// Spectra whose jumps are taken together.
const GROUP: usize = 4;
/// The longest delay between two mics that is looked for, in half frames: 1.4 m at 16 kHz.
const REACH: usize = 128;
/// A bin jumps when it has this many times its recent power,
const JUMP: f32 = 3.0;
/// and stands out when it jumps well over that, to this many times its floor.
const OVER_FLOOR: f32 = 20.0;
/// A floor is the least power over one or two spans of this many spectra.
const FLOOR_SPAN: usize = 40;
/// Fewer jumps than this, by their say, line up too easily.
const LEAST_SAY: f32 = 7.0;
/// The coherence that echoes alone reach.
const ECHO_COHERENCE: f32 = 0.25;
/// The coherence that a known talker's place may lack against the best, and still be preferred.
const FAMILIAR: f32 = 0.15;

/// A sound that started at one place.
#[derive(Clone, Debug)]
pub struct Onset {
    pub place: Place,
    /// The standard error of its delays.
    pub error: f32,
    /// From 0 to 1: how unlikely it is that echoes or noise lined up by chance.
    pub strength: f32,
    /// The share of its bins that lie where voices have most of their power.
    pub low_share: f32,
    /// The power in its bins.
    pub power: f32,
}

impl Onset {
    /// Whether it could have come from a place, given the distance within which two places are one.
    pub fn is_from(&self, place: &Place, gate: f32) -> bool {
        place.distance(&self.place) < 0.6 * gate + self.error
    }
}

/// A bin whose power has jumped.
struct Jump {
    bin: usize,
    weight: f32,
    power: f32,
    /// Whether it is more than steady noise could do by chance.
    stands_out: bool,
}

impl Jump {
    fn radians_per_frame(&self) -> f32 {
        TAU * (self.bin as f32 + 0.5) / WINDOW as f32
    }

    /// Low bins line up whatever the direction, so they say less.
    fn say(&self) -> f32 {
        self.weight * (self.bin as f32 / 48.0).min(1.0)
    }
}

pub struct OnsetFinder {
    analyser: Analyser,
    correlator: Arc<dyn Fft<f32>>,

    /// Each bin's recent power, and that of the last spectrum, which overlaps the next too much to count yet.
    before: Vec<[f32; 2]>,
    /// Each bin's least recent power in the last span of spectra, and in the present one.
    floors: Vec<[f32; 2]>,
    spectra_seen: usize,
    jumps: Vec<Jump>,
    /// For each jump, its phase at each mic.
    phases: Vec<Complex32>,
    mics: Vec<usize>,
}

impl OnsetFinder {
    pub fn new() -> Self {
        Self {
            analyser: Analyser::with_window(sine_window(WINDOW).iter().map(|w| w * w).collect()),
            correlator: FftPlanner::new().plan_fft_inverse(4 * WINDOW),

            before: vec![[0.0; 2]; BINS],
            floors: vec![[f32::MAX; 2]; BINS],
            spectra_seen: 0,
            jumps: Vec::new(),
            phases: Vec::new(),
            mics: Vec::new(),
        }
    }

    /// Takes every mic's audio each time that it has grown by [`HOP`], and the mics to use.
    pub fn push(&mut self, audio: &[Vec<f32>], mics: &[usize], known: &[&Place]) -> Vec<Onset> {
        if self.spectra_seen.is_multiple_of(GROUP) || self.mics != mics {
            self.jumps.clear();
            self.phases.clear();
            self.mics = mics.to_vec();
        }
        self.spectra_seen += 1;
        if mics.len() < 2 {
            return Vec::new();
        }
        self.note_jumps(audio);
        // At the start of a stream even steady noise jumps.
        if !self.spectra_seen.is_multiple_of(GROUP) || self.spectra_seen <= 3 * GROUP {
            return Vec::new();
        }
        // A second source may have started in the bins that the first does not explain.
        (0..2)
            .filter_map(|_| self.take_onset(audio.len(), known))
            .collect()
    }

    fn note_jumps(&mut self, audio: &[Vec<f32>]) {
        let spectra = self
            .analyser
            .spectrum(self.mics.iter().map(|&mic| &audio[mic][..]));
        let mut powers = [0.0; BINS];
        let across = spectra.adjoint();
        let power = across.row_dots(&across);
        for (bin, slot) in powers.iter_mut().enumerate() {
            *slot = power.at_bin(bin, 0, 0).re;
        }

        for bin in 6..BINS * 15 / 16 {
            let power = 0.5 * (powers[bin - 1] + powers[bin + 1]) + powers[bin] + TINY;
            let [recent, last] = self.before[bin];
            let [earlier, lately] = &mut self.floors[bin];
            if self.spectra_seen.is_multiple_of(FLOOR_SPAN) {
                *earlier = std::mem::replace(lately, f32::MAX);
            }
            // The first windows are mostly empty.
            if self.spectra_seen > 2 * GROUP {
                *lately = lately.min(recent);
            }
            let weight = 1.0 - JUMP * recent / power;
            if weight > 0.0 && power > 1e3 * TINY {
                self.jumps.push(Jump {
                    bin,
                    weight,
                    power: powers[bin],
                    stands_out: weight > 0.4 && power / OVER_FLOOR > earlier.min(*lately),
                });
                let values = (0..self.mics.len()).map(|row| spectra.at_bin(bin, row, 0));
                self.phases
                    .extend(values.map(|value| value / (value.norm_sqr() + TINY).sqrt()));
            }
            self.before[bin] = [0.6 * recent + 0.4 * last, power];
        }
    }

    /// Each mic's delay against the first, to half a frame, from the peak of their correlation.
    fn rough_delays(&self) -> Vec<f32> {
        let size = self.correlator.len();
        let delay = |mic: usize| {
            let mut cross = vec![Complex32::ZERO; size];
            for (jump, phases) in self
                .jumps
                .iter()
                .zip(self.phases.chunks_exact(self.mics.len()))
            {
                cross[2 * jump.bin + 1] += phases[mic] * phases[0].conj() * jump.say();
            }
            self.correlator.process(&mut cross);
            // Of two peaks that are nearly as high, the shorter delay is the likelier.
            let height = |lag: usize| {
                cross[(lag + size - REACH) % size].re * (1.0 - 0.002 * lag.abs_diff(REACH) as f32)
            };
            let peak = (0..=2 * REACH)
                .max_by(|&a, &b| height(a).total_cmp(&height(b)))
                .unwrap_or(REACH);
            (peak as f32 - REACH as f32) / 2.0
        };
        std::iter::once(0.0)
            .chain((1..self.mics.len()).map(delay))
            .collect()
    }

    /// A Newton step on the delays. Gives how well each jump lined up before it, from about 0 to 1.
    fn refine(&self, delays: &mut [f32]) -> Vec<f32> {
        let mics = delays.len();
        let turns: Vec<Ramp> = delays.iter().map(|&delay| Ramp::new(delay)).collect();
        let (mut slopes, mut curvature) = (vec![0.0; mics], TINY);
        let mut fits = Vec::with_capacity(self.jumps.len());
        for (jump, phases) in self.jumps.iter().zip(self.phases.chunks_exact(mics)) {
            let aligned = || {
                phases
                    .iter()
                    .zip(&turns)
                    .map(|(phase, turn)| phase * turn.at(jump.bin))
            };
            let mean = aligned().sum::<Complex32>() / mics as f32;
            let (omega, alike) = (jump.radians_per_frame(), mean.norm_sqr());
            let weight = jump.weight * alike * alike;
            for (slope, phase) in slopes.iter_mut().zip(aligned()) {
                *slope += weight * omega * (phase * mean.conj()).im;
            }
            curvature += weight * omega * omega * alike;
            fits.push((mics as f32 * alike - 1.0) / (mics - 1) as f32);
        }
        for (delay, slope) in delays.iter_mut().zip(slopes) {
            *delay -= (slope / curvature).clamp(-0.5, 0.5);
        }
        fits
    }

    /// The sum of a term over the jumps, each by how well it fits.
    fn explained(&self, fits: &[f32], term: fn(&Jump) -> f32) -> f32 {
        self.jumps
            .iter()
            .zip(fits)
            .map(|(jump, fit)| term(jump) * fit.max(0.0))
            .sum()
    }

    /// The delays that best line up the jumps, whose say sums to `say`.
    fn best_fit(&self, known: &[&Place], say: f32) -> Fit {
        let step = |mut delays: Vec<f32>| {
            let each = self.refine(&mut delays);
            let coherence = self
                .jumps
                .iter()
                .zip(&each)
                .map(|(jump, fit)| jump.say() * fit / say)
                .sum();
            Fit {
                delays,
                each,
                coherence,
            }
        };
        let rough = self.rough_delays();
        // A place that was found while a mic was out of use takes that delay from the correlation.
        let start = |place: &&Place| {
            let mut start = Place(self.mics.iter().map(|&mic| place.0[mic]).collect());
            start.approach(&Place(rough.clone()), 0.0);
            start.0
        };
        let nearest = known
            .iter()
            .map(start)
            .map(step)
            .max_by(|a, b| a.coherence.total_cmp(&b.coherence));
        let free = step(step(rough).delays);
        // A narrow band fits several delays, a cycle apart. A known talker's are then the likeliest.
        let familiar = nearest
            .map(|fit| step(fit.delays))
            .filter(|fit| fit.coherence > free.coherence - FAMILIAR);
        familiar.unwrap_or(free)
    }

    /// The source that best explains the jumps, if any does. The jumps that it explains are used up.
    fn take_onset(&mut self, all_mics: usize, known: &[&Place]) -> Option<Onset> {
        let say: f32 = self.jumps.iter().map(Jump::say).sum();
        if say < LEAST_SAY {
            return None;
        }
        let Fit {
            delays,
            each,
            coherence,
        } = self.best_fit(known, say);
        let total = |term: fn(&Jump) -> f32| self.explained(&each, term).max(TINY);
        let sharpness = total(|jump| jump.weight * jump.radians_per_frame().powi(2));
        let chance = ECHO_COHERENCE + (say * (delays.len() - 1) as f32).sqrt().recip();
        let standing_out = total(|jump| jump.say() * f32::from(jump.stands_out)) / total(Jump::say);
        let mut place = Place(vec![f32::NAN; all_mics]);
        self.mics
            .iter()
            .zip(&delays)
            .for_each(|(&mic, &delay)| place.0[mic] = delay);
        let onset = Onset {
            place,
            error: (2.0 * (1.05 - coherence) / sharpness).sqrt(),
            strength: ((coherence - chance) * say.sqrt() / 3.0).min(1.0)
                * (2.0 * standing_out - 0.02).clamp(0.0, 1.0),
            low_share: total(|jump| jump.weight * f32::from(jump.bin < 40))
                / total(|jump| jump.weight),
            power: total(|jump| jump.power),
        };
        for (jump, fit) in self.jumps.iter_mut().zip(each) {
            jump.weight *= f32::from(fit < 0.5);
        }
        (onset.strength > 0.0).then_some(onset)
    }
}

/// Delays, and how well they line up each jump and all of them: from about 0 to 1.
struct Fit {
    delays: Vec<f32>,
    each: Vec<f32>,
    coherence: f32,
}

/// What undoes a delay in each bin, as a product of two short tables.
struct Ramp {
    fine: [Complex32; 16],
    coarse: [Complex32; BINS / 16],
}

impl Ramp {
    fn new(delay: f32) -> Self {
        let half_step = Complex32::cis(0.5 * TAU * delay / WINDOW as f32);
        let powers = |mut next: Complex32, step: Complex32| {
            std::array::from_fn(|_| {
                let this = next;
                next *= step;
                this
            })
        };
        let fine: [Complex32; 16] = powers(half_step, half_step * half_step);
        Self {
            fine,
            coarse: powers(Complex32::ONE, fine[15] * half_step),
        }
    }

    fn at(&self, bin: usize) -> Complex32 {
        self.coarse[bin / 16] * self.fine[bin % 16]
    }
}
