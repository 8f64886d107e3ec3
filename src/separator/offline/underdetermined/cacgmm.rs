//! A first separation from nothing, by the sparsest model: one talker at each bin and time.
//!
//! In each bin the directions `z = x / |x|` of the `M` mics' spectra are a complex angular central Gaussian mixture
//! (cACGMM; Ito et al. 2016): `p(z) = sum_j prior_j / (det B_j (z' B_j^-1 z)^M)`, up to a constant. That needs no
//! geometry: delays, levels and echoes all count.

use fearless_simd::prelude::*;

use super::counting::VOICE_HZ;
use super::grid::{Grid, Spectrogram};
use super::hermitian::{Hermitian, column, for_mics, normalised};
use super::permutation::{self, BAND_HZ};
use crate::dsp::lanes::{LANES, Line, TINY, splat, vectorised};
use crate::dsp::rate::{BandAverage, Rate};
use crate::dsp::stack::Stack;
use crate::separator::settings::MAX_TALKERS;

/// Steps in which each bin is on its own.
const LONE_STEPS: usize = 15;
/// Steps in which the bins of a band share their idea of who is speaking.
const JOINT_STEPS: usize = 8;
/// The share of that idea which comes from the whole spectrum.
const BROAD_SHARE: f32 = 0.1;
/// The time that a newcomer starts from.
const MOMENT_SECONDS: f32 = 0.512;
/// The least chance that a talker is given.
const LEAST_PRIOR: f32 = 0.01;
/// Points whose power is below this, where the usual is 1, count for little.
const FAINT_POWER: f32 = 3e-3;

/// Each talker's share of each point, with the talkers in one order across the bins.
pub fn shares(heard: &Spectrogram, talkers: usize) -> Grid {
    let spectra = &heard.spectra;
    let mut shares = Grid::zeros(spectra.layers, spectra.height, talkers);
    let mut random = fastrand::Rng::with_seed(1);
    for time in 0..shares.times {
        let talker = random.usize(..talkers);
        (0..shares.layers)
            .for_each(|layer| shares.at_mut(layer, time)[talker] = Line([1.0; LANES]));
    }
    let shares = regroup(heard, covariances(spectra, &shares), LONE_STEPS);
    regroup(heard, covariances(spectra, &shares), 1)
}

/// The shares with one talker fewer.
pub fn without(heard: &Spectrogram, shares: &Grid, talker: usize) -> Grid {
    let mut covariances = covariances(&heard.spectra, shares);
    covariances.remove(talker);
    regroup(heard, covariances, 1)
}

/// Takes `lone_steps` from these covariances, puts the bins in order, and lets them settle.
fn regroup(heard: &Spectrogram, mut covariances: Vec<Stack>, lone_steps: usize) -> Grid {
    let spectra = &heard.spectra;
    let mut shares = Grid::zeros(spectra.layers, spectra.height, covariances.len());
    for _ in 0..lone_steps {
        covariances = for_mics!(
            spectra.width,
            step(spectra, &covariances, None, &mut shares)
        );
    }
    permutation::align(&mut shares, heard.rate);
    settle(spectra, &mut shares, heard.rate);
    shares
}

/// The shares with one more talker, who starts from the moment that the others explain worst.
///
/// This finds someone who says a few words, where [`shares`] would rather cut a long speaker in two.
pub fn with_newcomer(heard: &Spectrogram, known: &Grid) -> Grid {
    let (spectra, newcomer) = (&heard.spectra, known.talkers);
    let length = heard.rate.hops(MOMENT_SECONDS, heard.hop);
    let mut covariances = covariances(spectra, known);
    // Sound from all round is a better guess than theirs only where someone else speaks.
    covariances.push(Stack::zeros(spectra.layers, spectra.width, spectra.width).plus_identity(1.0));
    let mut shares = Grid::zeros(known.layers, known.times, newcomer + 1);
    for_mics!(
        spectra.width,
        step(spectra, &covariances, None, &mut shares)
    );
    let (bands, lanes) = (activity(&shares, heard.rate), heard.rate.lanes(VOICE_HZ));
    let unexplained = |time: usize| bands.at(0, time)[newcomer].0[..lanes].iter().sum();
    let unexplained: Vec<f32> = (0..shares.times).map(unexplained).collect();
    let sums = unexplained.windows(length).map(|x| x.iter().sum::<f32>());
    let worst = sums.enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
    let start = worst.map_or(0, |(time, _)| time);
    for layer in 0..shares.layers {
        for time in 0..shares.times {
            if !(start..start + length).contains(&time) {
                let cells = shares.at_mut(layer, time);
                cells[..newcomer].copy_from_slice(known.at(layer, time));
                cells[newcomer] = Line::default();
            }
        }
    }
    settle(spectra, &mut shares, heard.rate);
    shares
}

/// Takes steps in which the bins of a band share their idea of who is speaking.
fn settle(spectra: &Stack, shares: &mut Grid, rate: Rate) {
    let mut covariances = covariances(spectra, shares);
    for _ in 0..JOINT_STEPS {
        let prior = Some(&activity(shares, rate));
        covariances = for_mics!(spectra.width, step(spectra, &covariances, prior, shares));
    }
}

/// The first mic, shared out.
pub fn masked(spectra: &Stack, shares: &Grid) -> Stack {
    let mut talkers = Stack::zeros(shares.layers, shares.times, shares.talkers);
    vectorised!(|simd| {
        for layer in 0..shares.layers {
            for time in 0..shares.times {
                for (talker, share) in shares.at(layer, time).iter().enumerate() {
                    talkers[(layer, time, talker)]
                        .set(spectra[(layer, time, 0)].get(simd) * share.get(simd));
                }
            }
        }
    });
    talkers
}

/// Each talker's spatial covariance, from their shares.
pub fn covariances(spectra: &Stack, shares: &Grid) -> Vec<Stack> {
    for_mics!(spectra.width, gather(spectra, shares))
}

fn gather<const M: usize>(spectra: &Stack, shares: &Grid) -> Vec<Stack> {
    let covariance = |talker: usize| {
        let mut scatter = Stack::zeros(spectra.layers, M, M);
        vectorised!(|simd| {
            for layer in 0..spectra.layers {
                let mut sum = Hermitian::<_, M>::scalar(simd, 0.0);
                for (time, mics) in spectra.layer(layer).chunks_exact(M).enumerate() {
                    let outer = Hermitian::outer(&column(simd, mics));
                    let share = shares.at(layer, time)[talker].get(simd);
                    sum.add_scaled(share * share / (outer.trace() + FAINT_POWER), &outer);
                }
                sum.store(&mut scatter, layer);
            }
        });
        normalised(scatter)
    };
    (0..shares.talkers).map(covariance).collect()
}

/// Each talker's mean share of each band, as one layer.
fn activity(shares: &Grid, rate: Rate) -> Grid {
    let band = BandAverage::new(rate, BAND_HZ, false);
    let mut means = Grid::zeros(1, shares.times, shares.talkers);
    vectorised!(|simd| {
        for layer in 0..shares.layers {
            for (mean, share) in means.cells.iter_mut().zip(shares.layer(layer)) {
                mean.add(share.get(simd) * (1.0 / shares.layers as f32));
            }
        }
        for mean in &mut means.cells {
            let broad = mean.get(simd).reduce_sum() / LANES as f32;
            let own = band.of(mean.get(simd));
            mean.set(own * (1.0 - BROAD_SHARE) + (BROAD_SHARE * broad + LEAST_PRIOR));
        }
    });
    means
}

/// An EM step: sets the shares from the covariances, and gives the covariances that follow.
fn step<const M: usize>(
    spectra: &Stack,
    covariances: &[Stack],
    prior: Option<&Grid>,
    shares: &mut Grid,
) -> Vec<Stack> {
    let talkers = covariances.len();
    let mut scatters = vec![Stack::zeros(spectra.layers, M, M); talkers];
    vectorised!(|simd| {
        let (zero, one) = (Hermitian::<_, M>::scalar(simd, 0.0), splat(simd, 1.0));
        for layer in 0..spectra.layers {
            let (mut inverses, mut sums) = ([(zero, one); MAX_TALKERS], [zero; MAX_TALKERS]);
            for (inverse, covariance) in inverses.iter_mut().zip(covariances) {
                *inverse = Hermitian::load(simd, covariance, layer).inverse();
            }
            let (mut nearness, mut odds) = ([one; MAX_TALKERS], [one; MAX_TALKERS]);
            for (time, mics) in spectra.layer(layer).chunks_exact(M).enumerate() {
                let outer = Hermitian::outer(&column(simd, mics));
                let (power, mut total) = (outer.trace() + 1e-12, splat(simd, TINY));
                for (j, (inverse, determinant)) in inverses[..talkers].iter().enumerate() {
                    nearness[j] = power / (outer.dot(inverse) + 1e-12);
                    odds[j] = *determinant;
                    for _ in 0..M {
                        odds[j] *= nearness[j];
                    }
                    if let Some(prior) = prior {
                        odds[j] *= prior.at(0, time)[j].get(simd);
                    }
                    total += odds[j];
                }
                let (scale, weight) = (one / total, one / (power + FAINT_POWER));
                // A faint point is shared evenly.
                let even = weight * (FAINT_POWER / talkers as f32);
                for (j, share) in shares.at_mut(layer, time).iter_mut().enumerate() {
                    let chance = odds[j] * scale * weight;
                    share.set(chance * power + even);
                    sums[j].add_scaled(chance * nearness[j], &outer);
                }
            }
            for (sum, scatter) in sums.iter().zip(&mut scatters) {
                sum.store(scatter, layer);
            }
        }
    });
    scatters.into_iter().map(normalised).collect()
}
