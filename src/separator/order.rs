//! Keeps the talkers in one order across the bins.
//!
//! The update rules cannot leave a solution in which two talkers have changed places over a band. Two
//! things give that away: an output should pass its talker's direct sound and not the others', and it
//! should be the loudest when its talker is the loudest in the bands around it.

use fearless_simd::prelude::*;

use super::knob;
use super::moments::sub_bands;
use super::unmixing::Spectrum;
use crate::dsp::lanes::{Complex, LANES, TINY, load, splat, vectorised};
use crate::dsp::stack::Stack;

/// For each band, how well each output (row) rises and falls with each talker (column) elsewhere.
fn togetherness(spectra: &[Spectrum], filters: &Stack, powers: &Stack) -> Stack {
    let (layers, talkers, _) = filters.shape();
    let sub_bands = sub_bands(layers);
    let (mut outputs, mut cells) = (
        Stack::zeros(layers, talkers, 1),
        sub_bands.cells(layers, talkers),
    );
    let (bands, _, moments) = cells.shape();
    let (powers, hop) = (powers.smoothed(moments), sub_bands.hop());
    let mut products = Stack::zeros(bands, talkers, talkers);
    let mut means = Stack::zeros(bands, talkers, 1);
    let mut reference_means = vec![[0.0; LANES]; talkers];
    let mut references = vec![[0.0; LANES]; talkers];
    let (floor, own_share, beside_share, broad_share) = (
        knob!("ofloor", 0.02),
        knob!("oown", 0.1),
        knob!("obeside", 0.1),
        knob!("obroad", 0.7),
    );
    let mut shares = vec![[0.0; LANES]; bands * talkers];
    for spectrum in spectra {
        outputs.apply(filters, &spectrum.mics, false);
        sub_bands.analyse(&outputs, &mut cells);
        vectorised!(simd => {
            // The middle half of each window: together they cover all the time once.
            for moment in moments / 4..3 * moments / 4 {
                let weight = load(simd, &spectrum.weight) * (2.0 / moments as f32);
                references.fill([0.0; LANES]);
                for (band, shares) in shares.chunks_exact_mut(talkers).enumerate() {
                    let mut total = splat(simd, TINY);
                    for (talker, share) in shares.iter_mut().enumerate() {
                        let power = cells[(band, talker, moment)].get(simd).power();
                        total += load(simd, &powers[(band * hop + hop - 1, talker, 0)].re).mul_add(floor, power);
                        power.store_array(share);
                    }
                    let scale = total.approximate_recip();
                    for (share, reference) in shares.iter_mut().zip(&mut references) {
                        (load(simd, share) * scale).store_array(share);
                        load(simd, share).mul_add(1.0 / bands as f32, load(simd, reference)).store_array(reference);
                    }
                }
                for (reference, mean) in references.iter_mut().zip(&mut reference_means) {
                    let own = load(simd, reference);
                    let beside = own.shift_elements_left::<1>(reference[LANES - 2]) + own.shift_elements_right::<1>(reference[1]);
                    let around = (own * own_share + beside * beside_share + own.reduce_sum() * (broad_share / LANES as f32)) * weight;
                    around.store_array(reference);
                    (load(simd, mean) + around).store_array(mean);
                }
                for (band, shares) in shares.chunks_exact(talkers).enumerate() {
                    for (output, share) in shares.iter().enumerate() {
                        let share = load(simd, share);
                        means[(band, output, 0)].add(Complex::real(share * weight));
                        for (talker, reference) in references.iter().enumerate() {
                            let sum = &mut products[(band, output, talker)].re;
                            share.mul_add(load(simd, reference), load(simd, sum)).store_array(sum);
                        }
                    }
                }
            }
        });
    }
    let reference_means = Stack::from_bins((bands, 1, talkers), |bin, _, talker| {
        reference_means[talker][bin / bands].into()
    });
    products.plus(-1.0, &means.product(&reference_means))
}

/// For each bin, the output that belongs to each talker. `responses` is each output's to each direct sound.
pub fn find(
    spectra: &[Spectrum],
    filters: &Stack,
    powers: &Stack,
    responses: &Stack,
) -> Vec<Vec<usize>> {
    let together = togetherness(spectra, filters, powers).smoothed(knob!("osm", 1.0) as usize);
    let (bands, talkers, _) = together.shape();
    let hop = filters.layers / bands;
    let passed = Stack::from_bins((bands, talkers, talkers), |band, output, talker| {
        let bins = (band * hop + hop / 2..band * hop + hop / 2 + hop)
            .map(|bin| bin.min(LANES * filters.layers - 1));
        (bins
            .map(|bin| responses.at_bin(bin, output, talker).re)
            .sum::<f32>()
            / hop as f32)
            .into()
    });
    let fit = together.plus(1.0, &passed.smoothed(knob!("odsm", 1.0) as usize));
    let order = |band: usize| {
        let fit = |output: usize, talker: usize| fit.at_bin(band, output, talker).re;
        let mut order: Vec<usize> = (0..talkers).collect();
        for _ in 0..talkers {
            let pairs = (0..talkers).flat_map(|a| (0..a).map(move |b| (a, b)));
            let gain = |&(a, b): &(usize, usize)| {
                fit(order[a], b) + fit(order[b], a) - fit(order[a], a) - fit(order[b], b)
            };
            match pairs
                .max_by(|x, y| gain(x).total_cmp(&gain(y)))
                .filter(|pair| gain(pair) > knob!("omargin", 0.002))
            {
                Some((a, b)) => order.swap(a, b),
                None => break,
            }
        }
        order
    };
    let orders: Vec<Vec<usize>> = (0..LANES * bands).map(order).collect();
    (0..LANES * filters.layers)
        .map(|bin| orders[bin.saturating_sub(hop / 2) / hop].clone())
        .collect()
}
