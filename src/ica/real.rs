//! One real matrix, as the update rules take it, and the decompositions that only it needs.

use nalgebra::{DMatrix, DVector};

use super::algebra::Matrices;
use crate::dsp::lanes::TINY;

pub type Matrix = DMatrix<f64>;

/// A new matrix from the entries of two. The second may be one column, which is then repeated.
fn combine(left: &Matrix, right: &Matrix, entry: impl Fn(f64, f64) -> f64) -> Matrix {
    left.map_with_location(|i, j, a| entry(a, right[(i, j.min(right.ncols() - 1))]))
}

impl Matrices for Matrix {
    fn height(&self) -> usize {
        self.nrows()
    }

    fn product(&self, other: &Self) -> Self {
        self * other
    }

    fn adjoint(&self) -> Self {
        self.transpose()
    }

    fn off_diagonal(&self) -> Self {
        self.map_with_location(|i, j, a| if i == j { 0.0 } else { a })
    }

    fn row_dots(&self, other: &Self) -> Self {
        column(self.component_mul(other).column_sum().iter().copied())
    }

    fn affine(&self, gain: f32, offset: f32) -> Self {
        self.map(|a| f64::from(gain) * a + f64::from(offset))
    }

    fn plus(&self, gain: f32, other: &Self) -> Self {
        combine(self, other, |a, b| a + f64::from(gain) * b)
    }

    fn times(&self, other: &Self) -> Self {
        combine(self, other, |a, b| a * b)
    }

    fn over(&self, other: &Self) -> Self {
        combine(self, other, |a, b| a / b)
    }

    fn at_least(&self, floor: f32) -> Self {
        self.map(|a| a.max(floor.into()))
    }

    fn at_least_as_large_as(&self, other: &Self) -> Self {
        combine(self, other, |a, b| {
            a.abs().max(b.abs()).max(TINY.into()).copysign(a)
        })
    }

    fn sqrt(&self) -> Self {
        self.at_least(TINY).map(f64::sqrt)
    }
}

pub fn column(entries: impl IntoIterator<Item = f64>) -> Matrix {
    let entries: Vec<f64> = entries.into_iter().collect();
    Matrix::from_vec(entries.len(), 1, entries)
}

pub fn identity(size: usize) -> Matrix {
    Matrix::identity(size, size)
}

/// A symmetric matrix's eigenvalues, the largest first, and its eigenvectors as rows.
pub fn eigen(matrix: &Matrix) -> (DVector<f64>, Matrix) {
    let size = matrix.nrows();
    let symmetric = (matrix + matrix.transpose()) / 2.0;
    // Only entries that are not finite exhaust the iterations, and `fit` refuses such a result.
    let Some(found) = symmetric.try_symmetric_eigen(f64::EPSILON, 100 * size) else {
        return (matrix.diagonal(), matrix.map(|_| f64::NAN));
    };
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|&a, &b| found.eigenvalues[b].total_cmp(&found.eigenvalues[a]));
    (
        found.eigenvalues.select_rows(&order),
        found.eigenvectors.select_columns(&order).transpose(),
    )
}

/// A covariance to a power. Eigenvalues that are lost in rounding are raised.
pub fn power(covariance: &Matrix, exponent: f64) -> Matrix {
    let (values, vectors) = eigen(covariance);
    let least = (1e-15 * values[0]).max(f64::MIN_POSITIVE);
    let gains = column(values.iter().map(|value| value.max(least).powf(exponent)));
    vectors.transpose() * vectors.times(&gains)
}

/// Symmetric decorrelation, `(w w')^(-1/2) w`, by eigenvectors: the nearest orthonormal rows.
pub fn orthonormal(w: &Matrix) -> Matrix {
    power(&(w * w.transpose()), -0.5) * w
}

/// What mixes the outputs of `w` again: its right inverse.
pub fn right_inverse(w: &Matrix) -> Matrix {
    w.transpose() * power(&(w * w.transpose()), -1.0)
}

/// `log |det w|`, without overflow.
pub fn log_determinant(w: &Matrix) -> f64 {
    let pivots = w.clone().lu().u().diagonal();
    pivots.iter().map(|pivot| pivot.abs().ln()).sum()
}

/// Random orthonormal rows.
pub fn random_rotation(rows: usize, columns: usize, seed: u64) -> Matrix {
    let mut random = fastrand::Rng::with_seed(seed);
    orthonormal(&Matrix::from_fn(rows, columns, |_, _| random.f64() - 0.5))
}
