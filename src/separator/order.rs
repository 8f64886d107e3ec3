//! Keeps the talkers in one order across the bins.
//!
//! The update rules cannot leave a solution in which two talkers have changed places over a band. Two
//! things give that away: an output's sound should reach the mics as its talker's direct sound does, and
//! it should be the loudest when its talker is the loudest in other bands.

use fearless_simd::prelude::*;

use super::spectra::{Spectra, Spectrum};
use super::voice::sub_bands;
use crate::dsp::lanes::{Complex, LANES, TINY, load, splat, vectorised};
use crate::dsp::stack::Stack;

/// The weight of the directions against that of the envelopes.
const DIRECTION_WEIGHT: f32 = 0.05;
/// The weight of being loud together with the next band up that does not overlap.
const CHAIN_WEIGHT: f32 = 0.1;
/// The least gain in fit for which two outputs are swapped.
const MARGIN: f32 = 0.002;
/// A cell with less than this share of its band's usual power belongs to nobody.
const QUIET: f32 = 0.02;

/// The outputs of one solution.
pub struct Outputs<'a> {
    /// Outputs by mics: what gives each one.
    pub filters: &'a Stack,
    /// Outputs by mics: how each one's sound reaches the mics, conjugated.
    pub arrivals: &'a Stack,
    /// Their mean powers, a column.
    pub powers: &'a Stack,
}

/// `rows`, one for each output, put in the order of the columns of `steering` band by band.
pub fn arrange(rows: &Stack, outputs: &Outputs, spectra: &Spectra, steering: &Stack) -> Stack {
    let [products, means, reference_means, chained] =
        spectra.sum(|spectra| share_moments(spectra, outputs));
    let together = products.plus(-1.0, &means.product(&reference_means));
    let (bands, talkers, _) = together.shape();
    let fit = together
        .plus(DIRECTION_WEIGHT, &likeness(outputs, steering, bands))
        .smoothed(1);
    let (mut arranged, hop) = (rows.clone(), rows.layers / bands);
    let mut orders = vec![(0..talkers).collect::<Vec<_>>(); LANES * bands + 2];
    for band in (0..LANES * bands).rev() {
        let above = &orders[band + 2];
        let chain = |output: usize, talker: usize| {
            CHAIN_WEIGHT * chained.at_bin(band, output, above[talker]).re
        };
        orders[band] = best_order(talkers, |output, talker| {
            fit.at_bin(band, output, talker).re + chain(output, talker)
        });
        let order = &orders[band];
        for (talker, &output) in order
            .iter()
            .enumerate()
            .filter(|(talker, output)| talker != *output)
        {
            for bin in bins(band, hop, rows.layers) {
                (0..rows.width)
                    .for_each(|j| arranged.set_bin(bin, talker, j, rows.at_bin(bin, output, j)));
            }
        }
    }
    arranged
}

/// The bins that are nearer to this band's middle than to another's.
fn bins(band: usize, hop: usize, layers: usize) -> std::ops::Range<usize> {
    let first = if band == 0 { 0 } else { band * hop + hop / 2 };
    first..((band + 1) * hop + hop / 2).min(LANES * layers)
}

/// The output for each talker, by swapping pairs while that helps.
fn best_order(talkers: usize, fit: impl Fn(usize, usize) -> f32) -> Vec<usize> {
    let mut order: Vec<usize> = (0..talkers).collect();
    for _ in 0..talkers {
        let gain = |a: usize, b: usize| {
            fit(order[a], b) + fit(order[b], a) - fit(order[a], a) - fit(order[b], b)
        };
        let swaps = (0..talkers)
            .flat_map(|a| (0..a).map(move |b| (a, b)))
            .map(|(a, b)| (gain(a, b), a, b));
        match swaps.max_by(|x, y| x.0.total_cmp(&y.0)) {
            Some((gain, a, b)) if gain > MARGIN => order.swap(a, b),
            _ => break,
        }
    }
    order
}

/// For each band, how like each talker's direct sound (column) each output's (row) arrives. A loud output counts more.
///
/// The logarithm of the angle between the two works alike at low frequencies, where all angles are small.
fn likeness(outputs: &Outputs, steering: &Stack, bands: usize) -> Stack {
    let Outputs {
        arrivals, powers, ..
    } = outputs;
    let (layers, talkers, mics) = arrivals.shape();
    let cosines = arrivals
        .product(steering)
        .over(&arrivals.row_dots(arrivals).affine(mics as f32, 0.0).sqrt());
    let ones = powers.affine(0.0, 1.0);
    let loudness = powers
        .over(&ones.product(&ones.adjoint().product(powers)).at_least(TINY))
        .sqrt();
    Stack::from_bins((bands, talkers, talkers), |band, output, talker| {
        let bins = bins(band, layers / bands, layers);
        let nearness = |bin: usize| {
            -(1.0 - cosines.at_bin(bin, output, talker).norm_sqr())
                .max(1e-6)
                .ln()
        };
        bins.clone()
            .map(|bin| loudness.at_bin(bin, output, 0) * nearness(bin) / bins.len() as f32)
            .sum()
    })
}

/// For each band, with `s` each output's share of the power there (rows) and `r` each talker's share in all
/// bands, the nearby ones most (columns): `E[s r]`, `E[s]`, `E[r]`, and `E[s s]` with the outputs two bands up.
fn share_moments(spectra: &[Spectrum], outputs: &Outputs) -> [Stack; 4] {
    let (layers, talkers, _) = outputs.filters.shape();
    let sub_bands = sub_bands(layers);
    let (mut column, mut cells) = (
        Stack::zeros(layers, talkers, 1),
        sub_bands.cells(layers, talkers),
    );
    let (bands, _, moments) = cells.shape();
    let (usual, hop) = (outputs.powers.smoothed(moments), sub_bands.hop());
    let (mut products, mut means) = (
        Stack::zeros(bands, talkers, talkers),
        Stack::zeros(bands, talkers, 1),
    );
    let mut chained = products.clone();
    let mut shares = vec![[0.0; LANES]; (bands + 2) * talkers];
    let (mut references, mut reference_means) =
        (vec![[0.0; LANES]; talkers], vec![[0.0; LANES]; talkers]);
    for spectrum in spectra {
        column.set_product(outputs.filters, &spectrum.mics, false);
        sub_bands.analyse(&column, &mut cells);
        vectorised!(|simd| {
            let weight = load(simd, &spectrum.weight) * (2.0 / moments as f32);
            // The middle halves of the windows cover all the time once.
            for moment in moments / 4..3 * moments / 4 {
                references.fill([0.0; LANES]);
                for (band, shares) in shares.chunks_exact_mut(talkers).take(bands).enumerate() {
                    let mut total = splat(simd, TINY);
                    for (talker, share) in shares.iter_mut().enumerate() {
                        let power = cells[(band, talker, moment)].get(simd).power();
                        total += load(simd, &usual[((band + 1) * hop - 1, talker, 0)].re)
                            .mul_add(QUIET, power);
                        power.store_array(share);
                    }
                    let scale = total.recip();
                    for (share, reference) in shares.iter_mut().zip(&mut references) {
                        (load(simd, share) * scale).store_array(share);
                        load(simd, share)
                            .mul_add(1.0 / bands as f32, load(simd, reference))
                            .store_array(reference);
                    }
                }
                for (reference, mean) in references.iter_mut().zip(&mut reference_means) {
                    let own = load(simd, reference);
                    let near = own
                        + own.shift_elements_left::<1>(own[LANES - 2])
                        + own.shift_elements_right::<1>(own[1]);
                    let weighted = (near * 0.1 + own.reduce_sum() * (0.7 / LANES as f32)) * weight;
                    weighted.store_array(reference);
                    (load(simd, mean) + weighted).store_array(mean);
                }
                // The last bands of a lane have their neighbours in the next.
                for n in 0..2 * talkers {
                    load(simd, &shares[n])
                        .shift_elements_left::<1>(0.0)
                        .store_array(&mut shares[bands * talkers + n]);
                }
                for (n, share) in shares.iter().take(bands * talkers).enumerate() {
                    let (band, output, share) = (n / talkers, n % talkers, load(simd, share));
                    means[(band, output, 0)].add(Complex::real(share * weight));
                    for (talker, reference) in references.iter().enumerate() {
                        let sum = &mut products[(band, output, talker)].re;
                        share
                            .mul_add(load(simd, reference), load(simd, sum))
                            .store_array(sum);
                        let (sum, above) = (
                            &mut chained[(band, output, talker)].re,
                            &shares[(band + 2) * talkers + talker],
                        );
                        (share * weight)
                            .mul_add(load(simd, above), load(simd, sum))
                            .store_array(sum);
                    }
                }
            }
        });
    }
    let reference_means = Stack::from_bins((bands, 1, talkers), |band, _, talker| {
        reference_means[talker][band / bands].into()
    });
    [products, means, reference_means, chained]
}
