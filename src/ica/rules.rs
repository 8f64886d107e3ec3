//! The update rules, for real or complex data, one matrix or one per bin.
//!
//! `w` is sources by channels and unmixes whitened data: `y = w z`. `g` is the source model's score
//! function and `'` the conjugate transpose. Callers gather the moments.

use super::algebra::Matrices;

/// Scales each row to unit length, which gives each output unit variance.
pub fn normalise<M: Matrices>(w: &M) -> M {
    w.over(&w.row_dots(w).sqrt())
}

/// Symmetric decorrelation, `(w w')^(-1/2) w`, by iteration (Hyvarinen 1999).
///
/// Each step lifts a small singular value by half; near 1 the error is squared.
pub fn decorrelate<M: Matrices>(w: &M, steps: usize) -> M {
    let start = normalise(w).affine((w.height() as f32).sqrt().recip(), 0.0);
    orthonormalise(start, steps)
}

/// The iteration of [`decorrelate`] alone, for a start with no singular value above 1.
pub fn orthonormalise<M: Matrices>(start: M, steps: usize) -> M {
    (0..steps).fold(start, |w, _| {
        let cubed = w.product(&w.adjoint()).product(&w);
        w.affine(1.5, 0.0).plus(-0.5, &cubed)
    })
}

/// The stabilized fixed-point step (Hyvarinen 1999). Decorrelate the result.
///
/// `moment` is `E[g(y) z']` and `slope` the column `E[dg/dy]`. A `size` of 1 is the Newton step.
pub fn fixed_point<M: Matrices>(w: &M, moment: &M, slope: &M, size: f32) -> M {
    let beta = moment.row_dots(w);
    // The curvature vanishes for a Gaussian output, and the step must stay bounded there.
    let curvature = slope
        .plus(-1.0, &beta)
        .at_least_as_large_as(&slope.affine(0.1, 0.0));
    w.plus(-size, &moment.plus(-1.0, &w.times(&beta)).over(&curvature))
}

/// The natural-gradient Infomax step, scaled by the 2x2 blocks of the Hessian (Palmer et al. 2008).
///
/// `gradient` is `E[g(y) y']`, and `hessian[i][j]` is `E[dg/dy(y_i) |y_j|^2]`, at least `floor` (over 1).
/// The result `d` has a zero diagonal, which leaves the outputs' scales alone: `w` becomes `w - size d w`.
pub fn natural_gradient<M: Matrices>(gradient: &M, hessian: &M, floor: f32) -> M {
    let hessian = hessian.at_least(floor);
    let mirrored = hessian.adjoint();
    let determinant = hessian.times(&mirrored).affine(1.0, -1.0);
    gradient
        .times(&mirrored)
        .plus(-1.0, &gradient.adjoint())
        .over(&determinant)
        .off_diagonal()
}
