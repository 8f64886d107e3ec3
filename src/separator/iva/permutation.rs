//! Permutation alignment: keeps the talkers in one order across the bins.
//!
//! The update rules cannot leave a solution in which two talkers have changed places over a band. Two
//! things give that away: an output's sound should reach the mics as its talker's direct sound does, and
//! it should be the loudest when its talker is the loudest in other bands. With `s_i` output `i`'s share of a
//! band's power, and `r_j` talker `j`'s share in all bands, the nearby ones most, each band from the top down
//! takes the order with the highest sum of
//!
//! ```text
//! fit(i, j) = cov(s_i, r_j) + DIRECTION_WEIGHT nearness(i, j) + CHAIN_WEIGHT E[s_i s_j(two bands up)]
//! ```

use fearless_simd::prelude::*;

use super::source_model::sub_bands;
use crate::dsp::elementary::ln;
use crate::dsp::lanes::{Complex, LANES, Lanes, Line, TINY, splat, vectorised};
use crate::dsp::rate::{BandAverage, Rate};
use crate::dsp::stack::{Stack, tabulate};
use crate::dsp::subbands::SubBands;
use crate::separator::history::{Spectra, Spectrum, unmix};

/// The weight of the directions against that of the envelopes.
const DIRECTION_WEIGHT: f32 = 0.05;
/// The weight of being loud together with the next band up that does not overlap.
const CHAIN_WEIGHT: f32 = 0.1;
/// The least gain in fit for which two outputs are swapped.
const MARGIN: f32 = 0.002;
/// A cell with less than this share of its band's usual power belongs to nobody.
const QUIET: f32 = 0.02;
/// The width of the nearby bands, and their part in a talker's share against that of all bands.
const NEARBY_HZ: f32 = 1500.0;
const NEARBY_WEIGHT: f32 = 0.3;

/// The outputs of one solution.
pub struct Outputs {
    /// Outputs by mics: what gives each one.
    pub filters: Stack,
    /// Their mean powers, a column.
    pub powers: Stack,
    /// Their [`nearness`] to the talkers.
    pub nearness: Stack,
}

/// `rows`, one for each output, put in the order of the talkers band by band.
pub fn align(mut rows: Stack, outputs: &Outputs, spectra: &Spectra) -> Stack {
    let [products, means, reference_means, chained] =
        spectra.sum(|part| share_moments(part, outputs, spectra.rate));
    let together = products.plus(-1.0, &means.product(&reference_means));
    let (bands, talkers, _) = together.shape();
    let nearness = band_means(&outputs.nearness, bands);
    let fit = together.plus(DIRECTION_WEIGHT, &nearness).smoothed(1);
    let (hop, bins) = (rows.layers / bands, LANES * rows.layers);
    // The orders of the next two bands up.
    let mut above = [(); 2].map(|()| Vec::from_iter(0..talkers));
    let mut column = Vec::new();
    for band in (0..LANES * bands).rev() {
        let (layer, lane) = (band % bands, band / bands);
        above[1] = best_order(talkers, |output, talker| {
            let chain = chained[(layer, output, above[1][talker])].re[lane];
            fit[(layer, output, talker)].re[lane] + CHAIN_WEIGHT * chain
        });
        above.swap(0, 1);
        if above[0].is_sorted() {
            continue;
        }
        for bin in SubBands::nearest(band, hop, bins) {
            for j in 0..rows.width {
                column.clear();
                column.extend(above[0].iter().map(|&output| rows.at_bin(bin, output, j)));
                (0..talkers).for_each(|talker| rows.set_bin(bin, talker, j, column[talker]));
            }
        }
    }
    rows
}

/// The output for each talker, by swapping pairs while that helps.
fn best_order(talkers: usize, fit: impl Fn(usize, usize) -> f32) -> Vec<usize> {
    let mut order: Vec<usize> = (0..talkers).collect();
    for _ in 0..talkers {
        let gain = |a: usize, b: usize| {
            fit(order[a], b) + fit(order[b], a) - fit(order[a], a) - fit(order[b], b)
        };
        let pairs = (0..talkers).flat_map(|a| (0..a).map(move |b| (a, b)));
        let swaps = pairs.map(|(a, b)| (gain(a, b), a, b));
        match swaps.max_by(|x, y| x.0.total_cmp(&y.0)) {
            Some((gain, a, b)) if gain > MARGIN => order.swap(a, b),
            _ => break,
        }
    }
    order
}

/// `-ln sin^2` of the angle between how each output (row) arrives and each talker's steering vector (column),
/// times the output's share of the amplitude.
///
/// The logarithm of the angle between the two works alike at low frequencies, where all angles are small.
pub fn nearness(arrivals: &Stack, powers: &Stack, steering: &Stack) -> Stack {
    let squares = arrivals
        .row_dots(arrivals)
        .affine(arrivals.width as f32, 0.0);
    let cosines = arrivals.product(steering).over(&squares.sqrt());
    let ones = powers.affine(0.0, 1.0);
    let total = ones.product(&ones.adjoint().product(powers));
    let loudness = powers.over(&total.at_least(TINY)).sqrt();
    tabulate!(cosines.shape(), |simd, layer, output, talker| {
        let sine_squared = -cosines[(layer, output, talker)].get(simd).power() + 1.0;
        loudness[(layer, output, 0)].get(simd) * -ln(sine_squared.max(1e-6))
    })
}

fn band_means(nearness: &Stack, bands: usize) -> Stack {
    let (layers, talkers, _) = nearness.shape();
    tabulate!((bands, talkers, talkers), |simd, band, output, talker| {
        let bins = SubBands::nearest(band, layers / bands, layers);
        let (share, mut sum) = (1.0 / bins.len() as f32, Complex::zero(simd));
        for layer in bins {
            sum = sum + nearness[(layer, output, talker)].get(simd);
        }
        sum * share
    })
}

/// For each band, outputs by talkers: `E[s r]`, `E[s]`, `E[r]`, and `E[s s]` with the outputs two bands up.
fn share_moments(spectra: &[Spectrum], outputs: &Outputs, rate: Rate) -> [Stack; 4] {
    let (layers, talkers, _) = outputs.filters.shape();
    let sub_bands = sub_bands(&outputs.filters, rate);
    let mut cells = sub_bands.cells(layers, talkers);
    let mut shares = Shares::new(&outputs.powers, &cells, rate);
    unmix(spectra, &outputs.filters, talkers, |batch, columns| {
        for (spectrum, column) in batch.iter().zip(columns) {
            sub_bands.analyse(column, &mut cells);
            shares.measure(&cells, &spectrum.weight);
            shares.add_up();
        }
    });
    let [products, means, references, chained] = shares.sums;
    let references = Stack::join(std::iter::repeat_n(&references, cells.layers));
    [products, means, references, chained]
}

/// The shares in one spectrum at a time, and their sums over all.
struct Shares {
    /// The middle halves of the windows cover all the time once, and only their instants are taken.
    instants: usize,
    /// For each band, the power that belongs to nobody.
    quiet: Vec<Line>,
    /// By band, output and instant. The last bands of a lane are followed by the first two of the next.
    shares: Vec<Line>,
    /// By talker and instant, and weighted.
    references: Vec<Line>,
    weight: Line,
    nearby: BandAverage,
    /// Those of [`share_moments`].
    sums: [Stack; 4],
}

impl Shares {
    fn new(powers: &Stack, cells: &Stack, rate: Rate) -> Self {
        let (bands, talkers, all_instants) = cells.shape();
        let (usual, instants) = (powers.smoothed(all_instants), all_instants / 2);
        let quiet = |band: usize| {
            let usual = usual.layer((band + 1) * instants - 1);
            Line(std::array::from_fn(|lane| {
                TINY + QUIET * usual.iter().map(|power| power.re[lane]).sum::<f32>()
            }))
        };
        let [square, column] = [talkers, 1].map(|width| Stack::zeros(bands, talkers, width));
        Self {
            instants,
            quiet: (0..bands).map(quiet).collect(),
            shares: Line::zeros((bands + 2) * talkers * instants),
            references: Line::zeros(talkers * instants),
            weight: Line::default(),
            nearby: BandAverage::new(rate, NEARBY_HZ, true),
            sums: [square.clone(), column, Stack::zeros(1, 1, talkers), square],
        }
    }

    fn measure(&mut self, cells: &Stack, weight: &Lanes) {
        vectorised!(|simd| {
            let ((bands, talkers, _), instants) = (cells.shape(), self.instants);
            let size = talkers * instants;
            self.weight = Line(weight.map(|weight| weight / instants as f32));
            self.references.fill(Line::default());

            for band in 0..bands {
                let (cells, shares) = (cells.layer(band), &mut self.shares[band * size..][..size]);
                for instant in 0..instants {
                    let mut total = self.quiet[band].get(simd);
                    for talker in 0..talkers {
                        let cell = &cells[2 * talker * instants + instants / 2 + instant];
                        let power = cell.get(simd).power();
                        shares[talker * instants + instant].set(power);
                        total += power;
                    }
                    let scale = total.recip();
                    for n in (0..talkers).map(|talker| talker * instants + instant) {
                        let share = shares[n].get(simd) * scale;
                        shares[n].set(share);
                        self.references[n].add(share);
                    }
                }
            }
            for n in 0..2 * size {
                let next_lane = self.shares[n].get(simd).shift_elements_left::<1>(0.0);
                self.shares[bands * size + n].set(next_lane);
            }
            for (n, reference) in self.references.iter_mut().enumerate() {
                let own = reference.get(simd) / bands as f32;
                let all = own.reduce_sum() * ((1.0 - NEARBY_WEIGHT) / LANES as f32);
                let blend = self.nearby.of(own) * NEARBY_WEIGHT + all;
                reference.set(blend * self.weight.get(simd));
                self.sums[2][(0, 0, n / instants)].add(Complex::real(reference.get(simd)));
            }
        })
    }

    fn add_up(&mut self) {
        vectorised!(|simd| {
            let [products, means, _, chained] = &mut self.sums;
            let ((bands, talkers, _), instants) = (products.shape(), self.instants);
            let row = |n: usize| &self.shares[n * instants..][..instants];

            let weight = self.weight.get(simd);
            for band in 0..bands {
                for output in 0..talkers {
                    let (shares, mut mean) = (row(band * talkers + output), splat(simd, 0.0));
                    for share in shares {
                        mean += share.get(simd);
                    }
                    means[(band, output, 0)].add(Complex::real(mean * weight));
                    for talker in 0..talkers {
                        let references = &self.references[talker * instants..][..instants];
                        let above = row((band + 2) * talkers + talker);
                        let [mut product, mut chain] = [splat(simd, 0.0); 2];
                        for (n, share) in shares.iter().enumerate() {
                            product = share.get(simd).mul_add(references[n].get(simd), product);
                            chain = share.get(simd).mul_add(above[n].get(simd), chain);
                        }
                        products[(band, output, talker)].add(Complex::real(product));
                        chained[(band, output, talker)].add(Complex::real(chain * weight));
                    }
                }
            }
        })
    }
}
