//! Gathers the moments that the update rules need, from many small complex matrices at once.

use fearless_simd::prelude::*;

use super::source_model::{Scorer, SourceModel, sub_bands};
use crate::dsp::lanes::{Complex, Lanes, Line, load, splat, vectorised};
use crate::dsp::stack::{Stack, tabulate};
use crate::dsp::subbands::SubBands;
use crate::separator::history::{Spectra, correlate};

/// For outputs `y = filters x` whose mean powers are `powers`, and with `g` the score, the weighted sums
/// `E[g(y) x']`, `E[dg/dy(y_i) |y_j|^2] / powers_j` and the column `E[dg/dy]`.
pub fn gather(
    spectra: &Spectra,
    filters: &Stack,
    powers: &Stack,
    model: SourceModel,
) -> [Stack; 3] {
    let ((layers, talkers, _), rate) = (filters.shape(), spectra.rate);
    let sub_bands = sub_bands(filters, rate);
    spectra.sum(|spectra| {
        let mut cells = sub_bands.cells(layers, talkers);
        let mut scorer = Scorer::new(&cells, powers, model, rate);
        let mut sums = Curvatures::new(powers, sub_bands.hop());
        let cross = correlate(spectra, filters, talkers, |spectrum, outputs| {
            sub_bands.analyse(outputs, &mut cells);
            scorer.score(&mut cells);
            sums.add(&spectrum.weight, &scorer.slopes, outputs);
            sub_bands.synthesise(&cells, outputs);
        });
        [cross, sums.columns(0, talkers), sums.columns(talkers, 1)]
    })
}

/// The sums that have the score's slope in them. Like the slope, they are kept by band and not by bin.
struct Curvatures {
    shape: (usize, usize),
    /// The bins from one band to the next.
    hop: usize,
    /// For each layer and talker, what makes their power a part of a band's mean, against the usual.
    scales: Vec<Line>,
    /// For each band and talker, the row of the Hessian and then the slope.
    sums: Vec<Line>,
    /// What one band's slopes are multiplied by to give a row.
    factors: Vec<Line>,
}

impl Curvatures {
    fn new(powers: &Stack, hop: usize) -> Self {
        let (layers, talkers, _) = powers.shape();
        let scale = |n: usize| {
            let (layer, talker) = (n / talkers, n % talkers);
            let bins = SubBands::nearest(SubBands::band_of(layer, hop), hop, layers).len() as f32;
            let powers = powers[(layer, talker, 0)].re;
            Line(powers.map(|power| (power * bins).recip()))
        };
        Self {
            shape: (layers, talkers),
            hop,
            scales: (0..layers * talkers).map(scale).collect(),
            sums: Line::zeros(layers / hop * talkers * (talkers + 1)),
            factors: Line::zeros(talkers + 1),
        }
    }

    fn add(&mut self, weight: &Lanes, slopes: &[Line], outputs: &Stack) {
        vectorised!(|simd| {
            let (layers, talkers) = self.shape;
            self.factors[talkers] = Line(*weight);

            let bands = self.sums.chunks_exact_mut(talkers * (talkers + 1));
            for (band, rows) in bands.enumerate() {
                for (j, factor) in self.factors[..talkers].iter_mut().enumerate() {
                    let mut mean = splat(simd, 0.0);
                    for layer in SubBands::nearest(band, self.hop, layers) {
                        let scale = self.scales[layer * talkers + j].get(simd);
                        let power = outputs[(layer, j, 0)].get(simd).power();
                        mean = power.mul_add(scale, mean);
                    }
                    factor.set(mean * load(simd, weight));
                }
                for i in 0..talkers {
                    let slope = slopes[band * talkers + i].get(simd);
                    for (sum, factor) in rows[i * (talkers + 1)..].iter_mut().zip(&self.factors) {
                        sum.add_product(slope, factor.get(simd));
                    }
                }
            }
        })
    }

    /// Some columns of the sums, with each bin given its band's.
    fn columns(&self, first: usize, width: usize) -> Stack {
        let (layers, talkers) = self.shape;
        tabulate!((layers, talkers, width), |simd, layer, i, j| {
            let row = SubBands::band_of(layer, self.hop) * talkers + i;
            Complex::real(self.sums[row * (talkers + 1) + first + j].get(simd))
        })
    }
}
