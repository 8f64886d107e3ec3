//! Iterates a step on white data while keeping the outputs uncorrelated.

use super::algebra::Matrices;
use super::real::{Matrix, identity, orthonormal};
use super::report::{Convergence, Stop};
use super::rules;
use crate::dsp::lanes::TINY;

/// How outputs are kept from finding the same source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Decorrelation {
    /// All at once, by eigenvectors.
    #[default]
    Symmetric,
    /// All at once, by iteration, as the live learner does. The result is the same.
    Iterative,
    /// One after another. Errors in early sources pass on to later ones.
    Deflation,
}

/// The fixed-point rule from `E[g(y) z']` and the column `E[dg/dy]`.
pub fn fixed_point(w: &Matrix, moment: &Matrix, slope: &Matrix, size: f32) -> Matrix {
    // On white data a score's linear part does nothing. Without it the rule sets no bound on the
    // step, which matters: a random mixture of many sources is nearly Gaussian.
    let linear = moment.row_dots(w);
    let curvature = slope - &linear;
    let stepped = rules::fixed_point(w, &(moment - w.times(&linear)), &curvature, size);
    // In the decorrelation, outputs that are far from Gaussian count for most.
    stepped.times(&curvature.abs().at_least(TINY))
}

/// `step` is given some rows and a step size of at most 1, and returns better rows.
pub fn iterate(
    start: &Matrix,
    decorrelation: Decorrelation,
    stop: Stop,
    mut step: impl FnMut(&Matrix, f32) -> Matrix,
) -> (Matrix, Convergence) {
    match decorrelation {
        Decorrelation::Symmetric => {
            settle(start.clone(), stop, |w, size| orthonormal(&step(w, size)))
        }
        Decorrelation::Iterative => {
            settle(start.clone(), stop, |w, size| by_iteration(&step(w, size)))
        }
        Decorrelation::Deflation => {
            let (mut found, mut convergence) = (start * 0.0, Convergence::EXACT);
            for row in 0..start.nrows() {
                let deflate = |w: Matrix| rules::normalise(&(&w - &w * found.transpose() * &found));
                let first = deflate(start.rows(row, 1).into_owned());
                let (w, own) = settle(first, stop, |w, size| deflate(step(w, size)));
                found.rows_mut(row, 1).copy_from(&w);
                convergence = convergence.worst(own);
            }
            (found, convergence)
        }
    }
}

fn by_iteration(w: &Matrix) -> Matrix {
    let mut w = w / w.norm();
    for _ in 0..20 {
        w = rules::orthonormalise(w, 4);
        if (&w * w.transpose() - identity(w.nrows())).amax() < 1e-10 {
            break;
        }
    }
    w
}

/// Halves the step when the rows swing to and fro, or wander for long (Hyvarinen's stabilization).
fn settle(
    mut w: Matrix,
    stop: Stop,
    mut step: impl FnMut(&Matrix, f32) -> Matrix,
) -> (Matrix, Convergence) {
    const PATIENCE: usize = 50;
    let (mut earlier, mut size, mut convergence) = (w.clone(), 1.0, stop.judge(0, f64::INFINITY));
    while !convergence.converged && convergence.iterations < stop.iterations {
        let next = step(&w, size);
        let moved = distance(&next, &w);
        convergence = stop.judge(convergence.iterations + 1, moved / f64::from(size));
        if distance(&next, &earlier) < 0.3 * moved || convergence.iterations == PATIENCE {
            size = (size / 2.0).max(1.0 / 16.0);
        }
        earlier = std::mem::replace(&mut w, next);
    }
    (w, convergence)
}

/// The furthest that a row has turned, whatever its sign.
fn distance(a: &Matrix, b: &Matrix) -> f64 {
    let turns = a
        .row_iter()
        .zip(b.row_iter())
        .map(|(a, b)| (a - b).norm().min((a + b).norm()));
    turns.fold(0.0, f64::max)
}
