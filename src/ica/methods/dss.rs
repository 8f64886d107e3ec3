//! Denoising source separation (Sarela and Valpola 2005): estimate a source, denoise it, and take
//! the direction that best predicts what is left.

use std::f64::consts::PI;
use std::fmt;
use std::sync::Arc;

use fearless_simd::prelude::*;

use crate::dsp::lanes::{LANES, load, splat, vectorised};
use crate::ica::algebra::Matrices;
use crate::ica::models::ScaleMixture;
use crate::ica::orthogonal::{Decorrelation, fixed_point, iterate};
use crate::ica::real::{Matrix, column, eigen, random_rotation};
use crate::ica::report::{Convergence, Error, Stop, require};
use crate::ica::rules::normalise;
use crate::ica::signals::Signals;
use crate::ica::spectra::Spectra;

/// Options of denoising source separation.
#[derive(Clone, Debug)]
pub struct Dss {
    /// What the wanted sources look like.
    pub denoiser: Denoiser,
    /// Deflation by default. The two filters need none: their solution is exact.
    pub decorrelation: Decorrelation,
}

impl Default for Dss {
    fn default() -> Self {
        Self {
            denoiser: Denoiser::Slow(None),
            decorrelation: Decorrelation::Deflation,
        }
    }
}

/// Keeps what looks like the wanted source. Frequencies are in cycles per frame, up to 0.5.
#[derive(Clone)]
pub enum Denoiser {
    /// Keeps what is below a frequency: by default, twice that of the slowest direction in the data.
    Slow(Option<f64>),
    /// Keeps what is between two frequencies.
    Band(f64, f64),
    /// Keeps the stretches in which a source is loud, judged over this many frames.
    VarianceMask(usize),
    /// Your own. If it is linear, use deflation: symmetric decorrelation then finds only a subspace.
    Custom(Arc<Denoise>),
}

/// Denoises a whole source of unit variance, in place.
pub type Denoise = dyn Fn(&mut [f32]) + Send + Sync;

impl fmt::Debug for Denoiser {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Slow(cutoff) => write!(f, "Slow({cutoff:?})"),
            Self::Band(low, high) => write!(f, "Band({low}, {high})"),
            Self::VarianceMask(frames) => write!(f, "VarianceMask({frames})"),
            Self::Custom(_) => write!(f, "Custom"),
        }
    }
}

impl Dss {
    pub(in crate::ica) fn check(&self, frames: usize) -> Result<(), Error> {
        let is_band =
            |low: f64, high: f64| 0.0 <= low && high <= 0.5 && (high - low) * frames as f64 >= 1.0;
        let rule = "must lie between 0 and half the rate, and be no narrower than one over the data's length";
        match self.denoiser {
            Denoiser::Slow(Some(cutoff)) => {
                require(is_band(0.0, cutoff), format_args!("the slow band {rule}"))
            }
            Denoiser::Band(low, high) => {
                require(is_band(low, high), format_args!("the band {rule}"))
            }
            Denoiser::VarianceMask(window) => require(
                (4..=frames / 2).contains(&window),
                "the window must be from 4 frames to half of the data",
            ),
            _ => Ok(()),
        }
    }

    /// The `sources` that the denoiser keeps most of, in that order.
    pub(in crate::ica) fn fit(
        &self,
        white: &Signals,
        sources: usize,
        stop: Stop,
        seed: u64,
    ) -> (Matrix, Convergence) {
        let start = random_rotation(white.rows, white.rows, seed);
        let (w, convergence) = match &self.denoiser {
            Denoiser::Slow(cutoff) => {
                let cutoff = cutoff.unwrap_or_else(|| 2.0 * slowest(white));
                (
                    filtered(white, |f| 1.0 / (1.0 + (f / cutoff).powi(2))).1,
                    Convergence::EXACT,
                )
            }
            Denoiser::Band(low, high) => (
                filtered(white, |f| f64::from((*low..=*high).contains(&f))).1,
                Convergence::EXACT,
            ),
            Denoiser::VarianceMask(window) => {
                masked(white, &start, *window, self.decorrelation, stop)
            }
            Denoiser::Custom(denoise) => {
                let start = start.rows(0, sources).into_owned();
                iterate(&start, self.decorrelation, stop, |w, size| {
                    let estimate = re_estimate(white, w, |source| denoise(source));
                    w.affine(1.0 - size, 0.0).plus(size, &normalise(&estimate))
                })
            }
        };
        (w.rows(0, sources).into_owned(), convergence)
    }
}

/// `E[f(w z) z']` for the denoiser `f`.
fn re_estimate(white: &Signals, w: &Matrix, mut denoise: impl FnMut(&mut [f32])) -> Matrix {
    let mut sources = white.projected(w).to_rows();
    sources.iter_mut().for_each(|source| denoise(source));
    Signals::from_rows(&sources).correlation(white)
}

/// With a linear denoiser the iteration is the power method, so eigenvectors are its result.
///
/// Returns the share of the first source that the filter keeps, and all the rows.
fn filtered(white: &Signals, gain: impl Fn(f64) -> f64) -> (f64, Matrix) {
    let mut spectra = Spectra::new(white.frames + white.frames / 8);
    let response = spectra.response(gain);
    let rows: Vec<_> = (0..white.rows)
        .map(|row| spectra.filter(&white.row(row), &response, 0))
        .collect();
    let (kept, w) = eigen(&Signals::from_rows(&rows).correlation(white));
    (kept[0], w)
}

/// The frequency of a tone that changes as slowly as the slowest direction.
fn slowest(white: &Signals) -> f64 {
    let (kept, _) = filtered(white, |f| (PI * f).cos().powi(2));
    (kept.clamp(0.0, 1.0).sqrt().acos() / PI).max(1.0 / white.frames as f64)
}

/// The mask is one less a scale mixture's weight. Subtracting the right multiple of the source from
/// its denoised form (the paper's spectral shift) then gives the fixed-point rule.
fn masked(
    white: &Signals,
    start: &Matrix,
    window: usize,
    decorrelation: Decorrelation,
    stop: Stop,
) -> (Matrix, Convergence) {
    let (w, convergence) = iterate(start, decorrelation, stop, |w, size| {
        let mut slopes = Vec::new();
        let moment = re_estimate(white, w, |source| slopes.push(weigh(source, window)));
        fixed_point(w, &moment, &column(slopes), size)
    });
    // The more a variance varies, the larger the mean weight.
    let mut slopes = Vec::new();
    re_estimate(white, &w, |source| slopes.push(weigh(source, window)));
    let mut order: Vec<usize> = (0..w.nrows()).collect();
    order.sort_by(|&a, &b| slopes[b].total_cmp(&slopes[a]));
    (w.select_rows(&order), convergence)
}

/// Turns a source into its score, and returns the score's mean slope.
fn weigh(source: &mut [f32], window: usize) -> f64 {
    /// The variance of silence, against the source's own.
    const FLOOR: f32 = 0.05;
    let frames = source.len();
    let mut energy = vec![0.0; frames + 1];
    for (n, &y) in source.iter().enumerate() {
        energy[n + 1] = energy[n] + f64::from(y * y);
    }
    let variance = |n: usize| {
        let first = n.saturating_sub(window / 2).min(frames - window);
        (energy[first + window] - energy[first]) as f32 / window as f32 + FLOOR
    };
    let mut weights: Vec<f32> = (0..frames.next_multiple_of(LANES)).map(variance).collect();
    vectorised!(|simd| {
        for weights in weights.chunks_exact_mut(LANES) {
            ScaleMixture::Laplace
                .weight(load(simd, weights), splat(simd, 1.0))
                .store_slice(weights);
        }
    });
    let mut slope = 0.0;
    for (y, weight) in source.iter_mut().zip(weights) {
        *y *= weight;
        // The sample is part of its own variance, which takes a little off the slope.
        slope += f64::from(weight * (1.0 - *y * *y / window as f32));
    }
    slope / frames as f64
}
