//! Factors and inverses of Hermitian [`Stack`]s.

use fearless_simd::prelude::*;

use super::lanes::{Complex, TINY, load, splat};
use super::stack::{Stack, by_layers};

impl Stack {
    /// For Hermitian `self`, the lower triangular L with `L L' = self`.
    ///
    /// `ridge` times the mean of the diagonal is added to the diagonal, and is the least pivot, so
    /// silence and copied channels give finite results.
    pub fn cholesky(&self, ridge: f32) -> Self {
        let size = self.height;
        by_layers!(self.shape(), |simd, layer, factor| {
            let matrix = self.layer(layer);
            let mut floor = splat(simd, TINY);
            for i in 0..size {
                floor += load(simd, &matrix[i * size + i].re).abs() * (ridge / size as f32);
            }
            for i in 0..size {
                for j in 0..=i {
                    let mut rest = matrix[i * size + j].get(simd);
                    for k in 0..j {
                        rest = rest
                            - factor[i * size + k].get(simd)
                                * factor[j * size + k].get(simd).conj();
                    }
                    let entry = if j < i {
                        rest * load(simd, &factor[j * size + j].re).recip()
                    } else {
                        Complex::real((rest.re.max(0.0) + floor).sqrt())
                    };
                    factor[i * size + j].set(entry);
                }
            }
        })
    }

    /// The inverse of a Cholesky factor.
    pub fn triangular_inverse(&self) -> Self {
        let size = self.height;
        by_layers!(self.shape(), |simd, layer, inverse| {
            let factor = self.layer(layer);
            for i in 0..size {
                let pivot = load(simd, &factor[i * size + i].re).recip();
                inverse[i * size + i].set(Complex::real(pivot));
                for j in 0..i {
                    let mut sum = Complex::zero(simd);
                    for k in j..i {
                        sum = sum.plus_product(
                            factor[i * size + k].get(simd),
                            inverse[k * size + j].get(simd),
                        );
                    }
                    inverse[i * size + j].set(sum * -pivot);
                }
            }
        })
    }

    /// The inverse of a Hermitian matrix, with the ridge of [`Stack::cholesky`].
    pub fn inverse(&self, ridge: f32) -> Self {
        let whitener = self.cholesky(ridge).triangular_inverse();
        whitener.adjoint().product(&whitener)
    }
}
