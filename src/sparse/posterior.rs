//! The weighted least-squares problem for one signal.

use nalgebra::{Cholesky, DMatrix, DVector};

use super::input::Number;
use super::reweight::Weights;

/// What a signal says about its coefficients, given their variances.
pub struct Posterior<T> {
    /// `C^-1`
    pub inverse: DMatrix<T>,
    /// `ln det C`
    pub log_determinant: f64,
    /// `l = C^-1 y`. The residual is the noise's variance times this.
    pub multipliers: DVector<T>,
    pub coefficients: DVector<T>,
    /// `a' C^-1 a` for each atom. Zero under MAP weights, which do not use it.
    pub precisions: DVector<f64>,
    pub powers: DVector<f64>,
}

impl<T: Number> Posterior<T> {
    /// `noise` must be large enough for `C` to be positive definite after rounding.
    pub fn new(
        atoms: &DMatrix<T>,
        signal: &DVector<T>,
        variances: &DVector<f64>,
        noise: f64,
        weights: Weights,
    ) -> Self {
        let mut weighted = atoms.clone();
        for (mut atom, &variance) in weighted.column_iter_mut().zip(variances) {
            atom.scale_mut(variance);
        }
        let rows = atoms.nrows();
        let mut covariance = DMatrix::from_diagonal_element(rows, rows, T::from_real(noise));
        covariance.gemm(T::one(), &weighted, &atoms.adjoint(), T::one());
        let factor = Cholesky::new_unchecked(covariance);
        let (inverse, multipliers) = (factor.inverse(), factor.solve(signal));
        let pulls = atoms.ad_mul(&multipliers);
        let precisions = match weights {
            Weights::Map => DVector::zeros(atoms.ncols()),
            Weights::Variational => {
                let solved = &inverse * atoms;
                DVector::from_fn(atoms.ncols(), |j, _| {
                    atoms.column(j).dotc(&solved.column(j)).real()
                })
            }
        };
        let power = |variance, pull: T, precision| {
            weights
                .power(variance, pull.modulus_squared(), precision)
                .max(0.0)
        };
        Self {
            inverse,
            log_determinant: factor.ln_determinant(),
            multipliers,
            coefficients: pulls.zip_map(variances, T::scale),
            powers: variances.zip_zip_map(&pulls, &precisions, power),
            precisions,
        }
    }
}
