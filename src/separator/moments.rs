//! Gathers the moments that the update rules need, from many small complex matrices at once.

use fearless_simd::prelude::*;

use super::spectra::Spectrum;
use super::voice::{Scorer, VoiceModel, sub_bands};
use crate::dsp::lanes::{Lanes, load, vectorised};
use crate::dsp::stack::Stack;

/// For outputs `y = filters x` whose mean powers are `powers`, and with `g` the score, the weighted sums
/// `E[g(y) x']`, `E[dg/dy(y_i) |y_j|^2]` and the column `E[dg/dy]`.
pub fn gather(
    spectra: &[Spectrum],
    filters: &Stack,
    powers: &Stack,
    model: VoiceModel,
) -> [Stack; 3] {
    let (layers, talkers, mics) = filters.shape();
    let sub_bands = sub_bands(layers);
    let (mut column, mut cells) = (
        Stack::zeros(layers, talkers, 1),
        sub_bands.cells(layers, talkers),
    );
    let mut scorer = Scorer::new(cells.shape(), powers, model);
    let mut cross = Stack::zeros(layers, talkers, mics);
    // Each row of the Hessian, then its slope. They are real, so this is half the size of a stack.
    let mut curvatures = vec![Lanes::default(); layers * talkers * (talkers + 1)];
    for spectrum in spectra {
        column.set_product(filters, &spectrum.mics, false);
        sub_bands.analyse(&column, &mut cells);
        scorer.score(&mut cells);
        add_curvatures(
            &mut curvatures,
            &spectrum.weight,
            &scorer.slopes,
            &column,
            sub_bands.hop(),
        );
        sub_bands.synthesise(&cells, &mut column);
        cross.add_outer(&spectrum.weight, &column, &spectrum.mics);
    }
    let (mut hessian, mut slope) = (
        Stack::zeros(layers, talkers, talkers),
        Stack::zeros(layers, talkers, 1),
    );
    for (n, row) in curvatures.chunks_exact(talkers + 1).enumerate() {
        let (layer, i) = (n / talkers, n % talkers);
        (0..talkers).for_each(|j| hessian[(layer, i, j)].re = row[j]);
        slope[(layer, i, 0)].re = row[talkers];
    }
    [cross, hessian, slope]
}

/// Each bin takes the slopes of the nearest band. Bands are `hop` bins apart.
fn add_curvatures(
    sums: &mut [Lanes],
    weight: &Lanes,
    slopes: &[Lanes],
    outputs: &Stack,
    hop: usize,
) {
    let talkers = outputs.height;
    vectorised!(|simd| {
        for (layer, sums) in sums.chunks_exact_mut(talkers * (talkers + 1)).enumerate() {
            let slopes =
                &slopes[(layer.saturating_sub(hop / 2) >> hop.ilog2()) * talkers..][..talkers];
            for (j, output) in outputs.layer(layer).iter().enumerate() {
                let power = output.get(simd).power() * load(simd, weight);
                for (i, slope) in slopes.iter().enumerate() {
                    let sum = &mut sums[i * (talkers + 1) + j];
                    load(simd, slope)
                        .mul_add(power, load(simd, sum))
                        .store_array(sum);
                }
                let sum = &mut sums[j * (talkers + 1) + talkers];
                load(simd, &slopes[j])
                    .mul_add(load(simd, weight), load(simd, sum))
                    .store_array(sum);
            }
        }
    })
}
