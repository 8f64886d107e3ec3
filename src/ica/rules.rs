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

#[cfg(test)]
mod tests {
    use num_complex::Complex32;

    use super::*;
    use crate::dsp::stack::Stack;
    use crate::ica::real::{Matrix, column, identity};

    fn matrix(entries: [f64; 4]) -> Matrix {
        Matrix::from_row_slice(2, 2, &entries)
    }

    fn rotation(angle: f64) -> Matrix {
        matrix([angle.cos(), angle.sin(), -angle.sin(), angle.cos()])
    }

    /// Every pair of values of two white, independent, peaked sources, so that means over them are exact.
    fn sources() -> Matrix {
        let values = [-2.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 2.0];
        Matrix::from_fn(2, 64, |row, n| values[[n / 8, n % 8][row]])
    }

    #[test]
    fn decorrelation_gives_the_polar_factor_of_the_normalised_rows() {
        let w = Matrix::from_row_slice(2, 3, &[3.0, 0.0, 4.0, 0.2, 0.1, 0.2]);
        let unit = Matrix::from_row_slice(2, 3, &[0.6, 0.0, 0.8, 2.0 / 3.0, 1.0 / 3.0, 2.0 / 3.0]);
        assert!((normalise(&w) - &unit).amax() < 1e-12);
        let svd = unit.svd(true, true);
        assert!((decorrelate(&w, 12) - svd.u.unwrap() * svd.v_t.unwrap()).amax() < 1e-9);
    }

    #[test]
    fn decorrelation_makes_the_complex_rows_of_every_bin_orthonormal() {
        let entry =
            |bin, i, j| Complex32::from_polar(1.0 + f32::from(i == j), (bin * (i + 2 * j)) as f32);
        let w = decorrelate(&Stack::from_bins((2, 2, 3), entry), 12);
        for (bin, i, j) in (0..32).flat_map(|bin| [(bin, 0, 0), (bin, 0, 1), (bin, 1, 1)]) {
            let dot: Complex32 = (0..3)
                .map(|k| w.at_bin(bin, i, k) * w.at_bin(bin, j, k).conj())
                .sum();
            assert!((dot - f32::from(i == j)).norm() < 1e-5);
        }
    }

    #[test]
    fn a_whole_fixed_point_step_cubes_the_error_and_half_a_step_halves_it() {
        let (z, w) = (sources(), rotation(0.1));
        let moment = (&w * &z).map(|y| y.powi(3)) * z.transpose() / 64.0;
        let error = |size: f32| {
            let next = fixed_point(&w, &moment, &column([3.0, 3.0]), size);
            next[(0, 1)] / next[(0, 0)]
        };
        assert!((error(1.0) - 0.1f64.tan().powi(3)).abs() < 1e-9);
        assert!((error(0.5) - 0.05).abs() < 0.002);
    }

    #[test]
    fn the_fixed_point_step_stays_bounded_for_gaussian_outputs() {
        // With E[g(y) y] equal to the slope, the Newton step would divide by zero.
        let next = fixed_point(
            &identity(2),
            &matrix([1.0, 0.01, 0.0, 1.0]),
            &column([1.0, 1.0]),
            1.0,
        );
        assert!((next[(0, 1)].abs() - 0.1).abs() < 1e-6);
    }

    #[test]
    fn the_natural_gradient_step_solves_its_block_of_the_hessian_with_the_floor() {
        let gradient = matrix([5.0, 0.3, -0.2, 7.0]);
        for (given, used) in [([2.0, 3.0], [2.0, 3.0]), ([0.5, 3.0], [1.5, 3.0])] {
            let step = natural_gradient(&gradient, &matrix([9.0, given[0], given[1], 9.0]), 1.5);
            let solved =
                matrix([used[0], 1.0, 1.0, used[1]]).try_inverse().unwrap() * column([0.3, -0.2]);
            assert!((step - matrix([0.0, solved[0], solved[1], 0.0])).amax() < 1e-12);
        }
    }

    #[test]
    fn natural_gradient_steps_undo_a_mixing_that_is_no_rotation() {
        let (s, mut through) = (sources(), matrix([1.0, 0.15, 0.1, 1.0]));
        for _ in 0..6 {
            // A score with E[g(y) y] = 1 at the sources.
            let y = &through * &s;
            let gain = 2.0 / 2.0f64.tanh();
            let gradient = y.map(|y| gain * y.tanh()) * y.transpose() / 64.0;
            let hessian = y.map(|y| gain / y.cosh().powi(2)) * y.map(|y| y * y).transpose() / 64.0;
            through -= natural_gradient(&gradient, &hessian, 1.01) * &through;
        }
        assert!(through.off_diagonal().amax() < 1e-4, "{through}");
    }
}
