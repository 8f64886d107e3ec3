//! Source models: what a source's samples are taken to look like.

use fearless_simd::{Simd, prelude::*};

use crate::dsp::lanes::Real;

/// A Gaussian whose variance changes from place to place and is estimated from the neighbourhood.
///
/// The score is the output times [`weight`](Self::weight), and its derivative is the weight itself.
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
    pub fn divisor<S: Simd>(self, variance: Real<S>, usual: Real<S>) -> Real<S> {
        match self {
            Self::Gaussian => variance,
            // Two roots, because the product of two small variances underflows.
            Self::Laplace => variance.sqrt() * usual.sqrt(),
        }
    }

    /// The weight at a positive `variance`. At the source's `usual` variance both models agree.
    #[inline(always)]
    pub fn weight<S: Simd>(self, variance: Real<S>, usual: Real<S>) -> Real<S> {
        self.divisor(variance, usual).recip()
    }
}
