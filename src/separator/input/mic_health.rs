//! Tells which mics are worth using.
//!
//! A working mic shares its sound with the others but is no copy of one. Every test compares mics with
//! one another, since no absolute level suits every array.

use fearless_simd::prelude::*;

use crate::dsp::lanes::{LANES, TINY, load};
use crate::dsp::quantile;
use crate::dsp::rate::Rate;
use crate::dsp::stack::{Stack, tabulate};
use crate::dsp::stft::Analyser;
use crate::separator::report::MicState;

/// The time between looks, which is also their window.
const HOP_SECONDS: f32 = 0.032;
/// The time constant of the mics' covariance.
const AVERAGING_SECONDS: f32 = 0.44;
/// The time before that covariance means anything, and for which a dead mic must have been so.
const SETTLING_SECONDS: f32 = 0.256;
/// A fault is found up to this late.
pub const DETECTION_SECONDS: f32 = 0.5;
/// The longest that a repaired mic is on trial.
const LONGEST_TRIAL_SECONDS: f32 = 9.6;
/// A room's sound is most alike at the mics below the first. A copy is told below the second, by a
/// magnitude-squared coherence that no two real mics reach.
const COHERENT_HZ: f32 = 1000.0;
const COPY_HZ: f32 = 2000.0;
const COPY_COHERENCE: f32 = 0.999_98;
/// Where mics usually have the first coherence, one with less than the share of that is noise, until it
/// reaches the last.
const ROOM_COHERENCE: f32 = 0.45;
const NOISE_SHARE: f32 = 0.25;
const RECOVERED_COHERENCE: f32 = 0.3;
/// The input stage lets a constant decay more slowly than this, and any sound changes faster.
const STILL_PER_SECOND: f32 = 32.0;

pub struct MicHealth {
    rate: Rate,
    /// Frames between looks.
    pub hop: usize,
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
    pub fn new(mics: usize, rate: Rate) -> Self {
        let hop = rate.window(HOP_SECONDS);
        Self {
            rate,
            hop,
            analyser: Analyser::new(hop),
            covariance: Stack::zeros(hop / 2 / LANES, mics, mics),
            looks: 0,
            quiet: vec![0; mics],
            states: vec![MicState::Good; mics],
            outages: vec![None; mics],
        }
    }

    /// The mics to use, never none. The first is the one that the talkers are heard at.
    pub fn usable(&self) -> Vec<usize> {
        let is_usable = |mic: &usize| self.outages[*mic].is_none();
        let usable = Vec::from_iter((0..self.states.len()).filter(is_usable));
        if usable.is_empty() { vec![0] } else { usable }
    }

    /// Takes every mic's audio each time that it has grown by a hop.
    ///
    /// A repaired mic is on trial for as long as it was bad, unless there is `nothing_to_lose`.
    pub fn look(&mut self, audio: &[Vec<f32>], nothing_to_lose: bool) {
        let spectrum = self.analyser.spectrum(audio.iter().map(Vec::as_slice));
        let (rate, hop) = (self.rate, self.hop);
        let [settling, trial] =
            [SETTLING_SECONDS, LONGEST_TRIAL_SECONDS].map(|s| rate.hops(s, hop));
        for (quiet, audio) in self.quiet.iter_mut().zip(audio) {
            let is_still = is_still(&audio[audio.len() - hop..], rate);
            *quiet = if is_still { *quiet + 1 } else { 0 };
        }
        let silent = !self.quiet.contains(&0);
        self.looks += 1;
        if !silent {
            // Each look counts the same, so that a bang is soon forgotten.
            let powers = spectrum.row_dots(&spectrum);
            let power = |mic: usize| powers.lane_sums(mic, 0).iter().sum();
            let level = (0..audio.len()).map(power).fold(0.0, f32::max);
            let (weight, seconds) = ([1.0 / (level + TINY); LANES], rate.seconds(hop as u64));
            let kept = (-seconds / AVERAGING_SECONDS).exp();
            self.covariance = self.covariance.affine(kept, 0.0);
            self.covariance
                .add_outers(&[(&weight, &spectrum, &spectrum)]);
        }
        if self.looks.is_multiple_of(settling / 2) && self.looks >= settling {
            self.judge(settling);
        }
        if silent {
            return;
        }
        // After silence on every mic, they are dead only until they are next judged.
        let all_sound = self.quiet.iter().all(|&quiet| quiet < settling);
        for (outage, &state) in self.outages.iter_mut().zip(&self.states) {
            let is_good = state == MicState::Good || state == MicState::Dead && all_sound;
            let has_served = |(first, last)| self.looks - last > trial.min(last - first);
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
        let bad = (0..self.outages.len()).filter(is_bad);
        bad.map(|mic| 1 << mic).sum()
    }

    fn judge(&mut self, settling: usize) {
        let (mics, covariance) = (self.states.len(), &self.covariance);
        let coherence = tabulate!(covariance.shape(), |simd, layer, a, b| {
            let scale = |mic: usize| &covariance[(layer, mic, mic)].re;
            let [own, other] = [load(simd, scale(a)), load(simd, scale(b))];
            let unit = covariance[(layer, a, b)].get(simd) * own.max(TINY).recip();
            unit * (covariance[(layer, b, a)].get(simd) * other.max(TINY).recip())
        });
        // The magnitude-squared coherence, averaged below a frequency.
        let alike = |a: usize, b: usize, hz: f32| {
            let (sums, lanes) = (coherence.lane_sums(a, b), self.rate.lanes(hz));
            sums[..lanes].iter().sum::<f32>() / (lanes * coherence.layers) as f32
        };
        let live = Vec::from_iter((0..mics).filter(|&mic| self.quiet[mic] < settling));
        let others = |mic: usize| live.iter().copied().filter(move |&other| other != mic);
        let best = |mic: usize| {
            let each = others(mic).map(|other| alike(mic, other, COHERENT_HZ));
            each.fold(0.0, f32::max)
        };
        let usual = quantile(live.iter().map(|&mic| best(mic)).collect(), 0.75);
        for (mic, state) in self.states.iter_mut().enumerate() {
            *state = if !live.contains(&mic) {
                MicState::Dead
            } else if others(mic).any(|n| n < mic && alike(mic, n, COPY_HZ) > COPY_COHERENCE) {
                MicState::Copy
            } else if usual > ROOM_COHERENCE && best(mic) < NOISE_SHARE * usual
                || *state == MicState::Noise && best(mic) < RECOVERED_COHERENCE
            {
                MicState::Noise
            } else {
                MicState::Good
            };
        }
    }
}

/// Whether conditioned audio came from a constant: it is then zero, or sinks steadily towards zero.
fn is_still(audio: &[f32], rate: Rate) -> bool {
    let share = STILL_PER_SECOND / rate.0;
    let is_slow = |pair: &[f32]| (pair[1] - pair[0]).abs() <= share * pair[0].abs() + 1e-11;
    audio.windows(2).all(is_slow)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::separator::testing::{RATES, mix, noise};

    /// Four mics hear one source for four seconds. From 2 s on, the third is spoilt. Gives its state and when
    /// it was left out.
    fn spoil(rate: Rate, change: impl Fn(&[Vec<f32>], usize) -> f32) -> (MicState, Option<f32>) {
        let frames = rate.frames(4.0);
        let mut mics = mix(&[(&noise(1, frames), &[0.0, 1.0, 2.0, 0.5])]);
        for (mic, seed) in mics.iter_mut().zip(2..) {
            mic.iter_mut()
                .zip(noise(seed, frames))
                .for_each(|(x, hiss)| *x += 0.1 * hiss);
        }
        (frames / 2..frames).for_each(|n| mics[2][n] = change(&mics, n));
        let (mut health, mut found) = (MicHealth::new(4, rate), None);
        for end in (health.hop..frames).step_by(health.hop) {
            health.look(
                &Vec::from_iter(mics.iter().map(|mic| mic[end - health.hop..end].to_vec())),
                false,
            );
            if health.usable() != [0, 1, 2, 3] {
                assert_eq!((health.usable(), health.faults()), (vec![0, 1, 3], 0b100));
                found.get_or_insert(rate.seconds(end as u64));
            }
        }
        (health.states[2], found)
    }

    #[test]
    fn a_fault_is_named_and_found_as_soon_at_every_rate() {
        for rate in RATES {
            assert_eq!(spoil(rate, |mics, n| mics[2][n]), (MicState::Good, None));
            let (state, found) = spoil(rate, |_, _| 0.25);
            assert_eq!(state, MicState::Dead);
            assert!(
                (2.2..2.0 + DETECTION_SECONDS).contains(&found.unwrap()),
                "{found:?} at {rate:?}"
            );
            let unrelated = noise(9, rate.frames(4.0));
            assert_eq!(spoil(rate, |_, n| unrelated[n]).0, MicState::Noise);
        }
    }

    #[test]
    fn a_scaled_copy_is_left_out_and_its_original_kept() {
        for rate in RATES {
            let (mut health, signal) = (MicHealth::new(2, rate), noise(1, rate.frames(1.0)));
            for look in signal.chunks_exact(health.hop) {
                health.look(
                    &[look.to_vec(), look.iter().map(|x| -0.5 * x).collect()],
                    false,
                );
            }
            assert_eq!(health.states, [MicState::Good, MicState::Copy]);
        }
    }
}
