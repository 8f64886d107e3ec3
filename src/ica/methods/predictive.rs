//! Unmixing trained together with a linear predictor per source (after Rojas).
//!
//! The cost is the sum of the log deviations of the prediction errors, less `log |det w|`. The first
//! part makes the outputs predictable and the second keeps them uncorrelated. All that it needs of
//! the data is the covariance at each lag.

use nalgebra::DVector;

use crate::ica::algebra::Matrices;
use crate::ica::descent::{Objective, Point, descend, newton};
use crate::ica::real::{Matrix, eigen, identity, log_determinant};
use crate::ica::report::{Convergence, Stop};
use crate::ica::signals::Signals;

/// White noise that is added to the statistics: a pure tone would be predicted without error.
const RIDGE: f64 = 1e-5;

/// Options of the predictive method.
#[derive(Clone, Copy, Debug)]
pub struct Predictive {
    /// The past frames that each prediction uses, from 1 to 256. The default is 10.
    pub order: usize,
}

impl Default for Predictive {
    fn default() -> Self {
        Self { order: 10 }
    }
}

/// The symmetric part of `E[z(t) z(t - lag)']` for each lag from 0.
pub struct Lagged(Vec<Matrix>);

impl Lagged {
    pub fn new(white: &Signals, order: usize) -> Self {
        let mut rows = white.to_rows();
        let mut lagged = vec![identity(white.rows) * (1.0 + RIDGE)];
        for _ in 0..order {
            for row in &mut rows {
                row.rotate_right(1);
                row[0] = 0.0;
            }
            let covariance = white.correlation(&Signals::from_rows(&rows));
            lagged.push((&covariance + covariance.transpose()) / 2.0);
        }
        Self(lagged)
    }

    pub fn fit(&mut self, stop: Stop) -> (Matrix, Convergence) {
        // Every lag counts in the start, since sources may be alike at any one.
        let blend = (self.0.iter().zip(1..))
            .map(|(covariance, lag)| covariance / f64::from(lag))
            .sum();
        descend(self, eigen(&blend).1, stop)
    }

    /// The outputs whose spectrum differs from another's by little more than chance.
    pub fn alike(&mut self, w: &Matrix, frames: usize) -> Vec<usize> {
        let hessian = self.evaluate(w).curvature;
        let chance = 2.0 * (3.0 * self.0.len() as f64 + 10.0) / frames as f64;
        let alike = |i: usize, j: usize| i != j && hessian[(i, j)] * hessian[(j, i)] - 1.0 < chance;
        (0..w.nrows())
            .filter(|&i| (0..w.nrows()).any(|j| alike(i, j)))
            .collect()
    }
}

/// The filter that leaves the error of the best prediction, scaled so that this has unit variance.
pub fn error_filter(autocovariance: &[f64]) -> DVector<f64> {
    // Levinson's recursion.
    let (mut filter, mut error) = (vec![1.0], autocovariance[0]);
    for order in 1..autocovariance.len() {
        let missed: f64 = filter
            .iter()
            .zip(autocovariance[..=order].iter().rev())
            .map(|(a, r)| a * r)
            .sum();
        let reflection = -missed / error;
        filter.push(0.0);
        filter = filter
            .iter()
            .zip(filter.iter().rev())
            .map(|(a, b)| a + reflection * b)
            .collect();
        error *= 1.0 - reflection * reflection;
    }
    DVector::from_vec(filter) / error.sqrt()
}

impl Objective for Lagged {
    type Curvature = Matrix;

    fn evaluate(&mut self, w: &Matrix) -> Point<Matrix> {
        let (size, lags) = (w.nrows(), self.0.len());
        let outputs: Vec<Matrix> = self
            .0
            .iter()
            .map(|covariance| w * covariance * w.transpose())
            .collect();
        let own = |i: usize| {
            outputs
                .iter()
                .map(|covariance| covariance[(i, i)])
                .collect::<Vec<_>>()
        };
        let filters: Vec<_> = (0..size).map(|i| error_filter(&own(i))).collect();
        // Row i holds the covariances of the outputs once all have passed through filter i.
        let (mut gradient, mut hessian) = (-identity(size), Matrix::zeros(size, size));
        for (lag, covariance) in outputs.iter().enumerate() {
            let both_ways = if lag == 0 { 1.0 } else { 2.0 };
            let overlap = |i: usize, _| {
                both_ways
                    * filters[i]
                        .rows(0, lags - lag)
                        .dot(&filters[i].rows(lag, lags - lag))
            };
            let overlaps = Matrix::from_fn(size, 1, overlap);
            gradient += covariance.times(&overlaps);
            hessian += overlaps * covariance.diagonal().transpose();
        }
        let cost = -filters.iter().map(|filter| filter[0].ln()).sum::<f64>() - log_determinant(w);
        Point {
            cost,
            gradient,
            curvature: hessian,
        }
    }

    fn newton(&self, gradient: &Matrix, hessian: &Matrix) -> Matrix {
        newton(gradient, hessian)
    }
}
