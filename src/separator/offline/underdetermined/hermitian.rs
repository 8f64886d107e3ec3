//! Small Hermitian matrices in registers, for loops that invert one at every bin and time.

use fearless_simd::{Simd, prelude::*};

use crate::dsp::lanes::{Complex, Pack, Real, TINY, splat, vectorised};
use crate::dsp::stack::Stack;

/// Added to the diagonal of a spatial covariance, which keeps it invertible in single precision.
const RIDGE: f32 = 1e-4;

/// Calls a function that is generic over the number of mics, which is 2 to 7.
macro_rules! for_mics {
    ($mics:expr, $($function:ident)::+($($argument:expr),*)) => {
        match $mics {
            2 => $($function)::+::<2>($($argument),*),
            3 => $($function)::+::<3>($($argument),*),
            4 => $($function)::+::<4>($($argument),*),
            5 => $($function)::+::<5>($($argument),*),
            6 => $($function)::+::<6>($($argument),*),
            _ => $($function)::+::<7>($($argument),*),
        }
    };
}
pub(super) use for_mics;

/// The real parts on and below the diagonal. Above it, the imaginary parts of the entries below.
#[derive(Clone, Copy)]
pub struct Hermitian<S: Simd, const M: usize>([[Real<S>; M]; M]);

#[expect(
    clippy::needless_range_loop,
    reason = "the indices are those of the algebra"
)]
impl<S: Simd, const M: usize> Hermitian<S, M> {
    /// A multiple of the identity.
    #[inline(always)]
    pub fn scalar(simd: S, value: f32) -> Self {
        let mut this = Self([[splat(simd, 0.0); M]; M]);
        for i in 0..M {
            this.0[i][i] = splat(simd, value);
        }
        this
    }

    #[inline(always)]
    pub fn load(simd: S, stack: &Stack, layer: usize) -> Self {
        let mut this = Self::scalar(simd, 0.0);
        for i in 0..M {
            for j in 0..=i {
                this.set(i, j, stack[(layer, i, j)].get(simd));
            }
        }
        this
    }

    #[inline(always)]
    pub fn store(&self, stack: &mut Stack, layer: usize) {
        for i in 0..M {
            for j in 0..M {
                stack[(layer, i, j)].set(self.get(i, j));
            }
        }
    }

    /// `x x'`
    #[inline(always)]
    pub fn outer(x: &[Complex<S>; M]) -> Self {
        let mut this = Self::scalar(x[0].re.simd, 0.0);
        for i in 0..M {
            for j in 0..=i {
                this.set(i, j, x[i] * x[j].conj());
            }
        }
        this
    }

    /// `self += gain * other`
    #[inline(always)]
    pub fn add_scaled(&mut self, gain: Real<S>, other: &Self) {
        for i in 0..M {
            for j in 0..M {
                self.0[i][j] = other.0[i][j].mul_add(gain, self.0[i][j]);
            }
        }
    }

    #[inline(always)]
    pub fn trace(&self) -> Real<S> {
        let mut sum = self.0[0][0];
        for i in 1..M {
            sum += self.0[i][i];
        }
        sum
    }

    /// The trace of the product.
    #[inline(always)]
    pub fn dot(&self, other: &Self) -> Real<S> {
        let mut sums = [splat(self.0[0][0].simd, 0.0); 2];
        for i in 0..M {
            for j in 0..M {
                let sum = &mut sums[usize::from(i != j)];
                *sum = self.0[i][j].mul_add(other.0[i][j], *sum);
            }
        }
        sums[0] + sums[1] + sums[1]
    }

    /// `self x`
    #[inline(always)]
    pub fn times(&self, x: &[Complex<S>; M]) -> [Complex<S>; M] {
        let mut product = [Complex::zero(x[0].re.simd); M];
        for i in 0..M {
            for j in 0..M {
                product[i] = product[i].plus_product(self.get(i, j), x[j]);
            }
        }
        product
    }

    /// The inverse of a positive definite matrix and that inverse's determinant, by sweeping each pivot.
    #[inline(always)]
    pub fn inverse(mut self) -> (Self, Real<S>) {
        let simd = self.0[0][0].simd;
        let mut determinant = splat(simd, 1.0);
        for k in 0..M {
            let pivot = splat(simd, 1.0) / self.0[k][k];
            determinant *= pivot;
            let mut column = [Complex::zero(simd); M];
            for i in 0..M {
                column[i] = self.get(i, k);
            }
            for i in 0..M {
                for j in 0..=i {
                    let entry = match (i == k, j == k) {
                        (true, true) => Complex::real(-pivot),
                        (true, false) => column[j].conj() * pivot,
                        (false, true) => column[i] * pivot,
                        (false, false) => self.get(i, j) - column[i] * pivot * column[j].conj(),
                    };
                    self.set(i, j, entry);
                }
            }
        }
        let mut inverse = Self::scalar(simd, 0.0);
        inverse.add_scaled(splat(simd, -1.0), &self);
        (inverse, determinant)
    }

    #[inline(always)]
    fn get(&self, i: usize, j: usize) -> Complex<S> {
        let (low, high) = (i.min(j), i.max(j));
        let below = Complex {
            re: self.0[high][low],
            im: self.0[low][high],
        };
        if i == j {
            Complex::real(below.re)
        } else if i > j {
            below
        } else {
            below.conj()
        }
    }

    /// For `i >= j`.
    #[inline(always)]
    fn set(&mut self, i: usize, j: usize, value: Complex<S>) {
        self.0[j][i] = value.im;
        self.0[i][j] = value.re;
    }
}

/// One spectrum's value at each mic.
#[inline(always)]
pub fn column<S: Simd, const M: usize>(simd: S, packs: &[Pack]) -> [Complex<S>; M] {
    let mut values = [Complex::zero(simd); M];
    for (value, pack) in values.iter_mut().zip(&packs[..M]) {
        *value = pack.get(simd);
    }
    values
}

/// Makes a spatial covariance of a scatter matrix: its diagonal has a mean of 1, and it is invertible.
pub fn normalised(mut scatter: Stack) -> Stack {
    let mics = scatter.height;
    vectorised!(|simd| {
        for layer in 0..scatter.layers {
            let mut trace = splat(simd, TINY);
            for i in 0..mics {
                trace += scatter[(layer, i, i)].get(simd).re;
            }
            let gain = splat(simd, mics as f32) / trace;
            for pack in scatter.layer_mut(layer) {
                pack.set(pack.get(simd) * gain);
            }
        }
    });
    scatter.plus_identity(RIDGE)
}
