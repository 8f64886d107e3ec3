//! Keeps the talkers in one order across the bins.
//!
//! The update rules cannot leave a solution in which two talkers have changed places over a band. Two
//! things give that away: an output's sound should reach the mics as its talker's direct sound does, and
//! it should be the loudest when its talker is the loudest in other bands.

use fearless_simd::prelude::*;

use super::source_model::sub_bands;
use crate::dsp::elementary::ln;
use crate::dsp::lanes::{Complex, LANES, Lanes, Line, TINY, splat, vectorised};
use crate::dsp::stack::{Stack, tabulate};
use crate::dsp::subbands::SubBands;
use crate::separator::history::spectra::{Spectra, Spectrum, unmix};

/// The weight of the directions against that of the envelopes.
const DIRECTION_WEIGHT: f32 = 0.05;
/// The weight of being loud together with the next band up that does not overlap.
const CHAIN_WEIGHT: f32 = 0.1;
/// The least gain in fit for which two outputs are swapped.
const MARGIN: f32 = 0.002;
/// A cell with less than this share of its band's usual power belongs to nobody.
const QUIET: f32 = 0.02;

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
pub fn arrange(mut rows: Stack, outputs: &Outputs, spectra: &Spectra) -> Stack {
    let [products, means, reference_means, chained] =
        spectra.sum(|spectra| share_moments(spectra, outputs));
    let together = products.plus(-1.0, &means.product(&reference_means));
    let (bands, talkers, _) = together.shape();
    let fit = together
        .plus(DIRECTION_WEIGHT, &band_means(&outputs.nearness, bands))
        .smoothed(1);
    let (hop, bins) = (rows.layers / bands, LANES * rows.layers);
    // The orders of the next two bands up.
    let mut above = [(); 2].map(|()| Vec::from_iter(0..talkers));
    let (mut table, mut column) = (Vec::new(), Vec::new());
    for band in (0..LANES * bands).rev() {
        let (fit, chained, lane) = (
            fit.layer(band % bands),
            chained.layer(band % bands),
            band / bands,
        );
        table.clear();
        for (fit, chained) in fit.chunks(talkers).zip(chained.chunks(talkers)) {
            let each = fit.iter().zip(&above[1]);
            table.extend(
                each.map(|(fit, &above)| fit.re[lane] + CHAIN_WEIGHT * chained[above].re[lane]),
            );
        }
        above[1] = best_order(talkers, |output, talker| table[output * talkers + talker]);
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

/// How like each talker's direct sound (column of `steering`) each output's (row) arrives. A loud output counts more.
///
/// The logarithm of the angle between the two works alike at low frequencies, where all angles are small.
pub fn nearness(arrivals: &Stack, powers: &Stack, steering: &Stack) -> Stack {
    let mics = arrivals.width;
    let cosines = arrivals
        .product(steering)
        .over(&arrivals.row_dots(arrivals).affine(mics as f32, 0.0).sqrt());
    let ones = powers.affine(0.0, 1.0);
    let loudness = powers
        .over(&ones.product(&ones.adjoint().product(powers)).at_least(TINY))
        .sqrt();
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

/// For each band, with `s` each output's share of the power there (rows) and `r` each talker's share in all
/// bands, the nearby ones most (columns): `E[s r]`, `E[s]`, `E[r]`, and `E[s s]` with the outputs two bands up.
fn share_moments(spectra: &[Spectrum], outputs: &Outputs) -> [Stack; 4] {
    let (layers, talkers, _) = outputs.filters.shape();
    let sub_bands = sub_bands(layers);
    let mut cells = sub_bands.cells(layers, talkers);
    let mut shares = Shares::new(&outputs.powers, &cells);
    unmix(spectra, &outputs.filters, talkers, |batch, columns| {
        for (spectrum, column) in batch.iter().zip(columns) {
            sub_bands.analyse(column, &mut cells);
            shares.measure(&cells, &spectrum.weight);
            shares.add_up();
        }
    });
    let Shares {
        products,
        means,
        reference_means,
        chained,
        ..
    } = shares;
    let reference_means = tabulate!((cells.layers, 1, talkers), |simd, _band, _i, talker| {
        Complex::real(reference_means[talker].get(simd))
    });
    [products, means, reference_means, chained]
}

/// The shares in one spectrum at a time, and their sums over all.
struct Shares {
    /// The middle halves of the windows cover all the time once, and only their moments are taken.
    instants: usize,
    /// For each band, the power that belongs to nobody.
    quiet: Vec<Line>,
    /// By band, output and moment. The last bands of a lane are followed by the first two of the next.
    shares: Vec<Line>,
    /// By talker and moment, and weighted.
    references: Vec<Line>,
    weight: Line,
    products: Stack,
    means: Stack,
    reference_means: Vec<Line>,
    chained: Stack,
}

impl Shares {
    fn new(powers: &Stack, cells: &Stack) -> Self {
        let (bands, talkers, all_instants) = cells.shape();
        let (usual, instants) = (powers.smoothed(all_instants), all_instants / 2);
        let quiet = |band: usize| {
            let usual = usual.layer((band + 1) * instants - 1);
            Line(std::array::from_fn(|lane| {
                TINY + QUIET * usual.iter().map(|power| power.re[lane]).sum::<f32>()
            }))
        };
        Self {
            instants,
            quiet: (0..bands).map(quiet).collect(),
            shares: Line::zeros((bands + 2) * talkers * instants),
            references: Line::zeros(talkers * instants),
            weight: Line::default(),
            products: Stack::zeros(bands, talkers, talkers),
            means: Stack::zeros(bands, talkers, 1),
            reference_means: Line::zeros(talkers),
            chained: Stack::zeros(bands, talkers, talkers),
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
                        let power = cells[2 * talker * instants + instants / 2 + instant]
                            .get(simd)
                            .power();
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
                let near = own
                    + own.shift_elements_left::<1>(own[LANES - 2])
                    + own.shift_elements_right::<1>(own[1]);
                let blend = near * 0.1 + own.reduce_sum() * (0.7 / LANES as f32);
                reference.set(blend * self.weight.get(simd));
                self.reference_means[n / instants].add(reference.get(simd));
            }
        })
    }

    fn add_up(&mut self) {
        vectorised!(|simd| {
            let ((bands, talkers, _), instants) = (self.products.shape(), self.instants);
            let row = |n: usize| &self.shares[n * instants..][..instants];

            let weight = self.weight.get(simd);
            for band in 0..bands {
                for output in 0..talkers {
                    let (shares, mut mean) = (row(band * talkers + output), splat(simd, 0.0));
                    for share in shares {
                        mean += share.get(simd);
                    }
                    self.means[(band, output, 0)].add(Complex::real(mean * weight));
                    for talker in 0..talkers {
                        let references = &self.references[talker * instants..][..instants];
                        let above = row((band + 2) * talkers + talker);
                        let [mut product, mut chain] = [splat(simd, 0.0); 2];
                        for (n, share) in shares.iter().enumerate() {
                            product = share.get(simd).mul_add(references[n].get(simd), product);
                            chain = share.get(simd).mul_add(above[n].get(simd), chain);
                        }
                        self.products[(band, output, talker)].add(Complex::real(product));
                        self.chained[(band, output, talker)].add(Complex::real(chain * weight));
                    }
                }
            }
        })
    }
}
