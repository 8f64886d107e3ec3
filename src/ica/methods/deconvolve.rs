//! Blind deconvolution and delay estimation (Bell and Sejnowski 1995).
//!
//! A filter is Infomax's matrix with equal entries along each diagonal. The paper's is causal; this
//! one reaches as far ahead as back, so it also undoes an echo that is louder than the direct sound.

use std::f64::consts::PI;

use fearless_simd::prelude::*;
use nalgebra::{Cholesky, Dyn};

use super::predictive::error_filter;
use crate::dsp::elementary::ln;
use crate::dsp::lanes::{LANES, TINY, vectorised};
use crate::dsp::stack::Stack;
use crate::ica::descent::{Objective, Point, descend};
use crate::ica::models::Shape;
use crate::ica::moments::Sums;
use crate::ica::real::{Matrix, column};
use crate::ica::report::{Convergence, Error, Stop};
use crate::ica::spectra::Spectra;

/// White noise 50 dB down is assumed, so that an empty band is not lifted without bound.
const RIDGE: f64 = 1e-5;

/// An autocorrelation that shows that the source is no run of independent samples.
const COLOUR: f32 = 0.1;

/// Options of blind deconvolution.
#[derive(Clone, Copy, Debug, Default)]
pub struct Deconvolve {
    /// The frames that a filter reaches back and ahead, up to 1024. By default a 256th of the data, from 32 to 256.
    pub reach: Option<usize>,
}

impl Deconvolve {
    pub(in crate::ica) fn reach(self, frames: usize) -> usize {
        self.reach.unwrap_or((frames / 256).clamp(32, 256))
    }
}

/// The filter for a centred signal, with no delay at its middle tap. The output has unit variance.
pub fn fit(signal: &[f32], reach: usize, stop: Stop) -> Result<(Vec<f32>, Convergence), Error> {
    let (frames, taps) = (signal.len(), 2 * reach + 1);
    let mut spectra = Spectra::new(frames + 2 * taps);
    let input = spectra.forward(signal);
    let lags = spectra.inverse(&input.row_dots(&input), taps);
    let mut lags: Vec<f64> = lags
        .iter()
        .map(|&sum| f64::from(sum) / frames as f64)
        .collect();
    let noise = RIDGE * lags[0];
    lags[0] += noise;
    let covariance = Matrix::from_fn(taps, taps, |i, j| lags[i.abs_diff(j)]);
    let factor = covariance.clone().cholesky().ok_or(Error::Overflow)?;

    // Linear prediction whitens, and leaves Infomax the phase to find.
    let mut start = Matrix::zeros(taps, 1);
    start
        .rows_mut(reach, reach + 1)
        .copy_from(&error_filter(&lags[..=reach]));
    let mut entropy = Entropy {
        spectra,
        input,
        frames,
        noise,
        factor,
        shape: Shape::LogCosh,
    };
    let stability = entropy.scores(&start).1.stability();
    if stability.abs() * (frames as f64).sqrt() < 1.0 {
        // Gaussian noise has no phase to find.
        return Ok((single(&start), Convergence::EXACT));
    } else if stability < 0.0 {
        entropy.shape = Shape::Flat;
    }
    let (filter, convergence) = descend(&mut entropy, &start * 1.6, stop);
    if entropy.colour(&filter) > entropy.colour(&start) + COLOUR {
        // Nor has a source whose samples depend on each other, such as speech.
        return Ok((single(&start), Convergence::EXACT));
    }
    let variance = filter.dot(&(covariance * &filter)) - noise * filter.norm_squared();
    Ok((single(&(filter / variance.sqrt())), convergence))
}

/// Filters a signal and keeps it aligned.
pub fn apply(signal: &[f32], filter: &[f32]) -> Vec<f32> {
    let mut spectra = Spectra::new(signal.len() + filter.len());
    let response = spectra.forward(filter);
    spectra.filter(signal, &response, filter.len() / 2)
}

fn single(filter: &Matrix) -> Vec<f32> {
    filter.iter().map(|&tap| tap as f32).collect()
}

struct Entropy {
    spectra: Spectra,
    input: Stack,
    frames: usize,
    /// The variance of the assumed noise.
    noise: f64,
    /// Of the covariance between taps.
    factor: Cholesky<f64, Dyn>,
    shape: Shape,
}

impl Entropy {
    /// The scores of a filter's output, their sums, and the filter's response.
    fn scores(&mut self, filter: &Matrix) -> (Vec<f32>, Sums, Stack) {
        let response = self.spectra.forward(&single(filter));
        let mut output = self
            .spectra
            .inverse(&self.input.times(&response), self.frames + filter.len());
        let sums = Sums::of(self.shape, &mut output);
        (output, sums, response)
    }

    /// The largest autocorrelation of a filter's output, within the filter's reach.
    fn colour(&mut self, filter: &Matrix) -> f32 {
        let output = self.input.times(&self.spectra.forward(&single(filter)));
        let lags = self
            .spectra
            .inverse(&output.row_dots(&output), filter.len() / 2 + 1);
        lags[1..]
            .iter()
            .fold(0.0, |most, lag| (lag / lags[0]).abs().max(most))
    }
}

impl Objective for Entropy {
    /// `E[dg/dy]`
    type Curvature = f64;

    fn evaluate(&mut self, filter: &Matrix) -> Point<f64> {
        let (scores, sums, response) = self.scores(filter);
        let frames = self.frames as f64;
        // The determinant of a filter is the product of its gains.
        let gains = response.row_dots(&response).at_least(TINY);
        let log_gain = vectorised!(|simd| {
            let mut sum = 0.0;
            for layer in 0..gains.layers {
                sum += f64::from(ln(gains[(layer, 0, 0)].get(simd).re).reduce_sum());
            }
            sum / (2 * LANES * gains.layers) as f64
        });
        let moment = self.spectra.forward(&scores).times(&self.input.adjoint());
        let gradient = moment
            .affine(frames.recip() as f32, 0.0)
            .plus(-1.0, &response.over(&gains));
        let gradient = column(
            self.spectra
                .inverse(&gradient, filter.len())
                .into_iter()
                .map(f64::from),
        );
        Point {
            cost: sums.cost / frames - log_gain + 0.25 * self.noise * filter.norm_squared(),
            gradient: gradient + filter * (0.5 * self.noise),
            curvature: sums.slope / frames,
        }
    }

    fn newton(&self, gradient: &Matrix, slope: &f64) -> Matrix {
        self.factor.solve(gradient) / (2.0 * slope)
    }

    fn moved(&self, from: &Matrix, step: &Matrix) -> Matrix {
        from - step
    }

    /// How much the output changes.
    fn change(&self, step: &Matrix) -> f64 {
        self.factor.l().tr_mul(step).norm()
    }
}

/// The frames by which `other` lags `first`, if they have a sound in common. `filter` whitens `first`.
///
/// It is the delay at which a weight from one to the other would raise the entropy fastest.
pub fn delay(first: &[f32], other: &[f32], filter: &[f32]) -> Option<f64> {
    /// Lags on each side that a fractional one is interpolated from.
    const SIDE: usize = 16;
    let mut scores = apply(first, filter);
    Sums::of(Shape::LogCosh, &mut scores);
    // With the other signal put off by `most`, negative delays come at positive lags too.
    let most = first.len() / 4 + SIDE;
    let mut spectra = Spectra::new(first.len() + 2 * most);
    let later = spectra.forward(&[vec![0.0; most], apply(other, filter)].concat());
    let product = later.times(&spectra.forward(&scores).adjoint());
    let pulls = spectra.inverse(&product, 2 * most + 1);

    let peak =
        (SIDE..pulls.len() - SIDE).max_by(|&a, &b| pulls[a].abs().total_cmp(&pulls[b].abs()))?;
    let usual = pulls
        .iter()
        .map(|&pull| f64::from(pull).powi(2))
        .sum::<f64>()
        / pulls.len() as f64;
    let between = |at: f64| {
        let term = |lag: usize| {
            let angle = PI * (at - lag as f64) + 1e-9;
            f64::from(pulls[lag]) * angle.sin() / angle
                * (angle / (2 * SIDE + 2) as f64).cos().powi(2)
        };
        (peak - SIDE..=peak + SIDE).map(term).sum::<f64>().abs()
    };
    let places = (-60..=60).map(|hundredths| peak as f64 + f64::from(hundredths) / 100.0);
    let best = places.max_by(|&a, &b| between(a).total_cmp(&between(b)))?;
    (between(best) > 10.0 * usual.sqrt()).then(|| ((best - most as f64) * 100.0).round() / 100.0)
}
