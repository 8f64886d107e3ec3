//! Iteratively reweighted least squares (Palmer et al. 2006), for one small problem or a spectrogram of them.
//!
//! A super-Gaussian prior is a Gaussian whose variance `v` is unknown. Given the variances, the signal has
//! the covariance `C = A diag(v) A' + noise`, and the coefficients follow by least squares:
//! `x = v A' l`, with the Lagrange multipliers `l = C^-1 y`. Given the coefficients' powers, the prior
//! gives new variances.

use std::ops::{Add, Mul, Sub};

/// Which power of a coefficient sets its next weight. The two solvers differ in nothing else.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weights {
    /// The square of the estimate: the MAP estimate, by generalized FOCUSS.
    Map,
    /// That plus the posterior variance: variational Bayes, or sparse Bayesian learning.
    Variational,
}

impl Weights {
    /// The power for an atom `a`, whose `pull` is `|a' l|^2` and whose `precision` is `a' C^-1 a`.
    #[inline(always)]
    pub(crate) fn power<T>(self, variance: T, pull: T, precision: T) -> T
    where
        T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>,
    {
        match self {
            Self::Map => variance * (variance * pull),
            Self::Variational => variance + variance * (variance * (pull - precision)),
        }
    }
}

/// A sparse model with its present variances.
pub(crate) trait Reweighted {
    /// Solves the weighted least-squares problem, and notes each coefficient's [`Weights::power`].
    fn solve(&mut self, weights: Weights);

    /// Turns those powers into variances. Gives whether they have settled.
    fn reweight(&mut self) -> bool;

    /// Alternates the two, `steps` times at most. Gives whether the variances settled.
    fn iterate(&mut self, weights: Weights, steps: usize) -> bool {
        (0..steps).any(|_| {
            self.solve(weights);
            self.reweight()
        })
    }
}
