//! Tells which mics are worth using.
//!
//! A working mic shares its sound with the others but is no copy of one. Every test compares mics with
//! one another, since no absolute level suits every array.

use fearless_simd::prelude::*;

use crate::dsp::lanes::{LANES, TINY, load};
use crate::dsp::quantile;
use crate::dsp::stack::{Stack, tabulate};
use crate::dsp::stft::Analyser;
use crate::separator::report::MicState;

/// Frames between looks.
pub const HOP: usize = 512;
/// The share of the averages that is kept at each look.
const KEEP: f32 = 0.93;
/// Looks before the averages mean anything, and for which a dead mic must have been so.
const SETTLING: usize = 8;
/// The longest that a repaired mic is on trial, in looks.
const LONGEST_TRIAL: usize = 300;

pub struct MicHealth {
    analyser: Analyser,
    covariance: Stack,
    looks: usize,
    /// For each mic, the looks since it last had any sound.
    quiet: Vec<usize>,
    pub states: Vec<MicState>,
    /// For each mic that is out of use, the first and the last look at which it was bad.
    outages: Vec<Option<(usize, usize)>>,
}

impl MicHealth {
    pub fn new(mics: usize) -> Self {
        Self {
            analyser: Analyser::new(HOP),
            covariance: Stack::zeros(HOP / 2 / LANES, mics, mics),
            looks: 0,
            quiet: vec![0; mics],
            states: vec![MicState::Good; mics],
            outages: vec![None; mics],
        }
    }

    /// The mics to use, never none. The first is the one that the talkers are heard at.
    pub fn usable(&self) -> Vec<usize> {
        let usable: Vec<usize> = (0..self.states.len())
            .filter(|&mic| self.outages[mic].is_none())
            .collect();
        if usable.is_empty() { vec![0] } else { usable }
    }

    /// Takes every mic's audio each time that it has grown by [`HOP`].
    ///
    /// A repaired mic is on trial for as long as it was bad, unless there is `nothing_to_lose`.
    pub fn look(&mut self, audio: &[Vec<f32>], nothing_to_lose: bool) {
        let spectrum = self.analyser.spectrum(audio.iter().map(Vec::as_slice));
        let mut silent = true;
        for (quiet, audio) in self.quiet.iter_mut().zip(audio) {
            *quiet = if is_still(&audio[audio.len() - HOP..]) {
                *quiet + 1
            } else {
                0
            };
            silent &= *quiet > 0;
        }
        self.looks += 1;
        if !silent {
            // Each look counts the same, so that a bang is soon forgotten.
            let powers = spectrum.row_dots(&spectrum);
            let level = quantile(
                (0..audio.len())
                    .map(|mic| powers.lane_sums(mic, 0).iter().sum())
                    .collect(),
                1.0,
            );
            self.covariance.scale(KEEP);
            self.covariance
                .add_outers(&[(&[1.0 / (level + TINY); LANES], &spectrum, &spectrum)]);
        }
        if self.looks.is_multiple_of(SETTLING / 2) && self.looks >= SETTLING {
            self.judge();
        }
        if silent {
            return;
        }
        // After silence on every mic, they are dead only until they are next judged.
        let all_sound = self.quiet.iter().all(|&quiet| quiet < SETTLING);
        for (outage, &state) in self.outages.iter_mut().zip(&self.states) {
            let is_good = state == MicState::Good || state == MicState::Dead && all_sound;
            let has_served = |(first, last): (usize, usize)| {
                self.looks - last > (last - first).min(LONGEST_TRIAL)
            };
            if !is_good {
                *outage = Some((outage.map_or(self.looks, |(first, _)| first), self.looks));
            } else if nothing_to_lose || outage.is_some_and(has_served) {
                *outage = None;
            }
        }
    }

    /// A bit for each mic that is bad now, while others are not.
    pub fn faults(&self) -> u16 {
        let is_bad = |mic: &usize| self.outages[*mic].is_some_and(|(_, last)| last == self.looks);
        (0..self.outages.len())
            .filter(is_bad)
            .map(|mic| 1 << mic)
            .sum()
    }

    fn judge(&mut self) {
        let (mics, covariance) = (self.states.len(), &self.covariance);
        let coherence = tabulate!(covariance.shape(), |simd, layer, a, b| {
            let power = |mic: usize| &covariance[(layer, mic, mic)].re;
            let unit = covariance[(layer, a, b)].get(simd) * load(simd, power(a)).max(TINY).recip();
            let other =
                covariance[(layer, b, a)].get(simd) * load(simd, power(b)).max(TINY).recip();
            unit * other
        });
        // The mean squared coherence over the lowest lanes, where a room's sound is most alike at the mics.
        let sums: Vec<_> = (0..mics * mics)
            .map(|n| coherence.lane_sums(n / mics, n % mics))
            .collect();
        let alike = |a: usize, b: usize, lanes: usize| {
            sums[a * mics + b][..lanes].iter().sum::<f32>() / (lanes * coherence.layers) as f32
        };
        let live: Vec<usize> = (0..mics)
            .filter(|&mic| self.quiet[mic] < SETTLING)
            .collect();
        let best = |mic: usize| {
            live.iter()
                .filter(|&&other| other != mic)
                .map(|&other| alike(mic, other, 2))
                .fold(0.0, f32::max)
        };
        let usual = quantile(live.iter().map(|&mic| best(mic)).collect(), 0.75);
        for (mic, state) in self.states.iter_mut().enumerate() {
            *state = if !live.contains(&mic) {
                MicState::Dead
            } else if live
                .iter()
                .any(|&other| other < mic && alike(mic, other, LANES / 4) > 0.999_98)
            {
                MicState::Copy
            } else if usual > 0.45 && best(mic) < 0.25 * usual
                || *state == MicState::Noise && best(mic) < 0.3
            {
                MicState::Noise
            } else {
                MicState::Good
            };
        }
    }
}

/// Whether conditioned audio came from a constant: it is then zero, or sinks steadily towards zero.
fn is_still(audio: &[f32]) -> bool {
    audio
        .windows(2)
        .all(|pair| (pair[1] - pair[0]).abs() <= 2e-3 * pair[0].abs() + 1e-11)
}
