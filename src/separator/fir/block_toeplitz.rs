//! Solves block-Toeplitz normal equations by preconditioned conjugate gradients.

use crate::dsp::fourier::{Fourier, Order};
use crate::dsp::lanes::{LANES, TINY, add_scaled, dot};
use crate::dsp::stack::{Stack, tabulate};

/// The white noise that the fit assumes at each mic, against their mean power: 45 dB down.
const NOISE: f32 = 3e-5;
/// The preconditioner lifts no direction by more than about this much over the others in its bin.
const PRECONDITIONER_RIDGE: f32 = 2e-4;

/// One talker's filters: the taps for each mic, one after another.
pub type Taps = Vec<f32>;

/// A matrix of convolutions, applied to filters through their spectra.
struct Operator {
    fourier: Fourier,
    matrix: Stack,
}

impl Operator {
    /// From the mics' correlations at lags from 0 up, under a taper, for transforms of `size`.
    fn new(lags: &[Taps], taper: &[f32], size: usize, ridge: f32) -> Self {
        let (mics, mut fourier) = (lags.len(), Fourier::new(size, Order::Any));
        let mut one_side = fourier.stack(mics, mics);
        let tapered = |lags: &[f32]| Vec::from_iter(lags.iter().zip(taper).map(|(a, b)| a * b));
        let each = lags.iter().flat_map(|row| row.chunks_exact(taper.len()));
        fourier.forward_all(each.map(tapered), &mut one_side);
        let matrix = tabulate!(one_side.shape(), |simd, layer, i, j| {
            let mut sum =
                one_side[(layer, i, j)].get(simd) + one_side[(layer, j, i)].get(simd).conj();
            sum.re += ridge * f32::from(i == j);
            sum
        });
        Self { fourier, matrix }
    }

    fn apply(&mut self, filters: &[Taps], images: &mut [Taps], scratch: &mut Stack) {
        let taps = filters[0].len() / self.matrix.height;
        let each = filters.iter().flat_map(|row| row.chunks_exact(taps));
        self.fourier.forward_all(each, scratch);
        self.fourier
            .inverse_all(&scratch.product(&self.matrix), images);
    }
}

/// Improves each talker's `filters` by some steps.
///
/// `lags` has each mic's correlations with the mics, and `wanted` each talker's, at lags from 0 up.
pub fn solve(lags: &[Taps], wanted: Vec<Taps>, filters: &mut [Taps], steps: usize) {
    let mics = lags.len();
    let taps = lags[0].len() / mics;
    let ridge =
        NOISE * (0..mics).map(|mic| lags[mic][mic * taps]).sum::<f32>() / mics as f32 + TINY;
    let taper = |fall: f32| {
        // Lag 0 is on both sides.
        let later = (1..taps).map(|lag| 1.0 - fall * lag as f32);
        Vec::from_iter([0.5].into_iter().chain(later))
    };
    let mut normal = Operator::new(lags, &taper(0.0), 2 * taps, ridge);
    // The nearest circulant matrix, which wraps round at the filters' own length (Chan 1988) takes half the work.
    let mut preconditioner = Operator::new(lags, &taper(1.0 / taps as f32), taps, ridge);
    preconditioner.matrix = preconditioner.matrix.inverse(PRECONDITIONER_RIDGE);
    let [mut long, mut short] = [1, 2].map(|n| Stack::zeros(taps / LANES / n, filters.len(), mics));

    let (mut residuals, mut images) = (wanted, filters.to_vec());
    normal.apply(filters, &mut images, &mut long);
    for (residual, image) in residuals.iter_mut().zip(&images) {
        add_scaled(residual, -1.0, image);
    }
    let mut directions = vec![vec![0.0; mics * taps]; filters.len()];
    let mut sizes = vec![f32::INFINITY; filters.len()];
    for _ in 0..steps {
        preconditioner.apply(&residuals, &mut images, &mut short);
        for (talker, improved) in images.iter_mut().enumerate() {
            let size = dot(&residuals[talker], improved).max(TINY);
            add_scaled(improved, size / sizes[talker], &directions[talker]);
            std::mem::swap(improved, &mut directions[talker]);
            sizes[talker] = size;
        }
        normal.apply(&directions, &mut images, &mut long);
        for (talker, image) in images.iter().enumerate() {
            let curvature = dot(&directions[talker], image);
            if curvature > TINY {
                let size = sizes[talker] / curvature;
                add_scaled(&mut filters[talker], size, &directions[talker]);
                add_scaled(&mut residuals[talker], -size, image);
            }
        }
    }
}
