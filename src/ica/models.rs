//! Source models: what a source's samples are taken to look like.
//!
//! A model's *cost* is minus its log density, and its *score* is the cost's derivative.

use std::f32::consts::LN_2;

use fearless_simd::{Simd, prelude::*};

use crate::dsp::elementary::{exp, ln};
use crate::dsp::lanes::{Real, splat};

/// A Gaussian whose variance changes from place to place and is estimated from the neighbourhood.
///
/// The score is the output times a weight, and its derivative is the weight itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScaleMixture {
    /// Any variance is as likely as another: the weight is one over the variance.
    Gaussian,
    /// Laplace overall: the weight is one over the deviation.
    Laplace,
}

impl ScaleMixture {
    /// One over the weight, for loops that can do with an approximate reciprocal.
    #[inline(always)]
    pub(crate) fn divisor<S: Simd>(self, variance: Real<S>, usual: Real<S>) -> Real<S> {
        match self {
            Self::Gaussian => variance,
            // Two roots, because the product of two small variances underflows.
            Self::Laplace => variance.sqrt() * usual.sqrt(),
        }
    }

    /// The weight at a positive `variance`. At the source's `usual` variance both models agree.
    #[inline(always)]
    pub(crate) fn weight<S: Simd>(self, variance: Real<S>, usual: Real<S>) -> Real<S> {
        self.divisor(variance, usual).recip()
    }
}

/// A fixed symmetric shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `log cosh y`: the logistic density, more peaked than a Gaussian.
    LogCosh,
    /// `y^2 / 2 - log cosh y`: two Gaussians side by side, flatter than one (Lee et al. 1999).
    Flat,
    /// `1 - exp(-y^2 / 2)`, which outliers hardly move. A contrast only, not a density.
    Bell,
    /// `y^4 / 4`
    Quartic,
}

/// A shape at sixteen samples.
pub struct Scored<S: Simd> {
    pub cost: Real<S>,
    pub score: Real<S>,
    /// The score's derivative.
    pub slope: Real<S>,
}

impl Shape {
    #[inline(always)]
    pub fn at<S: Simd>(self, y: Real<S>) -> Scored<S> {
        let (one, square) = (splat(y.simd, 1.0), y * y);
        let (cost, score, slope) = match self {
            Self::LogCosh | Self::Flat => {
                let decay = exp(y.abs() * -2.0);
                let tanh = ((one - decay) / (one + decay)).copysign(y);
                let log_cosh = y.abs() + ln(one + decay) - LN_2;
                if self == Self::LogCosh {
                    (log_cosh, tanh, one - tanh * tanh)
                } else {
                    (square * 0.5 - log_cosh, y - tanh, tanh * tanh)
                }
            }
            Self::Bell => {
                let bell = exp(square * -0.5);
                (one - bell, y * bell, (one - square) * bell)
            }
            Self::Quartic => (square * square * 0.25, square * y, square * 3.0),
        };
        Scored { cost, score, slope }
    }
}

/// One part of a mixture: `share * precision * exp(-|precision (y - centre)|^shape)`, normalised.
#[derive(Clone, Copy, Debug)]
pub struct GeneralizedGaussian {
    pub share: f32,
    pub centre: f32,
    /// One over the width.
    pub precision: f32,
    /// From 1 (Laplace) to 2 (Gaussian).
    pub shape: f32,
}

/// A generalized Gaussian at sixteen samples, with `u = precision (y - centre)`.
#[derive(Clone, Copy)]
pub struct Deviation<S: Simd> {
    pub u: Real<S>,
    /// `log |u|`
    pub log: Real<S>,
    /// `|u|^shape`
    pub cost: Real<S>,
    /// The score in `u`, over `u`: the curvature of a parabola that bounds the cost.
    pub weight: Real<S>,
    /// The derivative of the score in `u`.
    pub slope: Real<S>,
}

impl GeneralizedGaussian {
    /// Rounds the cusp of a Laplace shape, so that the score is continuous.
    const ROUNDING: f32 = 1e-3;

    #[inline(always)]
    pub fn at<S: Simd>(&self, y: Real<S>) -> Deviation<S> {
        let u = (y - self.centre) * self.precision;
        let square = u * u + Self::ROUNDING;
        let log = ln(square) * 0.5;
        let cost = exp(log * self.shape);
        let inverse = square.recip();
        let weight = cost * self.shape * inverse;
        let slope = weight * (u * u * inverse).mul_add(self.shape - 2.0, 1.0);
        Deviation {
            u,
            log,
            cost,
            weight,
            slope,
        }
    }

    /// The log of the factor before the exponential.
    pub fn log_height(&self) -> f32 {
        (0.5 * self.share * self.precision).ln() - log_area(self.shape.into()) as f32
    }

    /// The derivative of [`log_height`](Self::log_height) by the shape.
    pub fn log_height_slope(&self) -> f64 {
        let shape = f64::from(self.shape);
        (log_area(shape - 1e-4) - log_area(shape + 1e-4)) / 2e-4
    }
}

/// `log Gamma(1 + 1/shape)`, by Stirling's series six steps further up.
fn log_area(shape: f64) -> f64 {
    let x = 7.0 + shape.recip();
    let stirling = (x - 0.5) * x.ln() - x + 0.5 * std::f64::consts::TAU.ln() + 1.0 / (12.0 * x)
        - 1.0 / (360.0 * x.powi(3));
    stirling - (1..=6).map(|k| (x - f64::from(k)).ln()).sum::<f64>()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dsp::lanes::vectorised;

    #[test]
    fn scores_and_slopes_are_derivatives() {
        for shape in [Shape::LogCosh, Shape::Flat, Shape::Bell, Shape::Quartic] {
            for y in [-3.0, -0.4, 0.0, 0.9, 2.0] {
                let at = |y: f32| {
                    vectorised!(|simd| {
                        let at = shape.at(splat(simd, y));
                        [at.cost[0], at.score[0], at.slope[0]]
                    })
                };
                let (below, here, above) = (at(y - 0.01), at(y), at(y + 0.01));
                for order in 0..2 {
                    let change = (above[order] - below[order]) / 0.02;
                    assert!((change - here[order + 1]).abs() < 2e-3, "{shape:?} at {y}");
                }
            }
        }
    }

    #[test]
    fn laplace_and_gaussian_have_their_known_areas() {
        assert!(log_area(1.0).abs() < 1e-6);
        assert!((log_area(2.0).exp() - std::f64::consts::PI.sqrt() / 2.0).abs() < 1e-6);
    }
}
