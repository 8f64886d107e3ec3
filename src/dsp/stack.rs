//! A small complex matrix per frequency bin, with algebra that treats all bins at once.
//!
//! Bins lie across the SIMD lanes, and a *layer* holds the matrices of sixteen of them. In an
//! ordered spectrum each lane is one sixteenth of the band, so neighbouring bins are in neighbouring
//! layers. Real values are stored with a zero imaginary part.

use std::ops::{Index, IndexMut};

use fearless_simd::{Simd, prelude::*};
use num_complex::Complex32;

use super::lanes::{Complex, LANES, Lanes, Pack, TINY, load, splat, vectorised};

/// A `height` by `width` complex matrix for each of `16 * layers` bins.
#[derive(Clone, Debug)]
pub struct Stack {
    pub layers: usize,
    pub height: usize,
    pub width: usize,
    packs: Vec<Pack>,
}

/// A new stack whose entry at (layer, i, j) is the expression.
macro_rules! tabulate {
    ($shape:expr, |$simd:ident, $layer:ident, $i:ident, $j:ident| $entry:expr) => {{
        let (layers, height, width): (usize, usize, usize) = $shape;
        let mut packs = Vec::with_capacity(layers * height * width);
        vectorised!(|$simd| {
            for $layer in 0..layers {
                for $i in 0..height {
                    for $j in 0..width {
                        let mut pack = Pack::default();
                        pack.set($entry);
                        packs.push(pack);
                    }
                }
            }
        });
        Stack {
            layers,
            height,
            width,
            packs,
        }
    }};
}

/// A new stack from the entries of two. The second may be one column, which is then repeated.
macro_rules! combine {
    ($left:expr, $right:expr, |$a:ident, $b:ident| $entry:expr) => {{
        let last = $right.width - 1;
        tabulate!($left.shape(), |simd, layer, i, j| {
            let $a = $left[(layer, i, j)].get(simd);
            let $b = $right[(layer, i, j.min(last))].get(simd);
            $entry
        })
    }};
}

impl Index<(usize, usize, usize)> for Stack {
    type Output = Pack;
    #[inline(always)]
    fn index(&self, (layer, i, j): (usize, usize, usize)) -> &Pack {
        &self.packs[(layer * self.height + i) * self.width + j]
    }
}

impl IndexMut<(usize, usize, usize)> for Stack {
    #[inline(always)]
    fn index_mut(&mut self, (layer, i, j): (usize, usize, usize)) -> &mut Pack {
        &mut self.packs[(layer * self.height + i) * self.width + j]
    }
}

impl Stack {
    pub fn zeros(layers: usize, height: usize, width: usize) -> Self {
        let packs = vec![Pack::default(); layers * height * width];
        Self {
            layers,
            height,
            width,
            packs,
        }
    }

    /// An ordered spectrum from its entry at each (bin, i, j).
    pub fn from_bins(
        (layers, height, width): (usize, usize, usize),
        entry: impl Fn(usize, usize, usize) -> Complex32,
    ) -> Self {
        let mut stack = Self::zeros(layers, height, width);
        for (n, pack) in stack.packs.iter_mut().enumerate() {
            for lane in 0..LANES {
                let bin = lane * layers + n / (height * width);
                let value = entry(bin, n / width % height, n % width);
                (pack.re[lane], pack.im[lane]) = (value.re, value.im);
            }
        }
        stack
    }

    /// An entry of an ordered spectrum.
    pub fn at_bin(&self, bin: usize, i: usize, j: usize) -> Complex32 {
        let (pack, lane) = (&self[(bin % self.layers, i, j)], bin / self.layers);
        Complex32::new(pack.re[lane], pack.im[lane])
    }

    pub fn set_bin(&mut self, bin: usize, i: usize, j: usize, value: Complex32) {
        let (layer, lane) = (bin % self.layers, bin / self.layers);
        let pack = &mut self[(layer, i, j)];
        (pack.re[lane], pack.im[lane]) = (value.re, value.im);
    }

    pub fn shape(&self) -> (usize, usize, usize) {
        (self.layers, self.height, self.width)
    }

    pub fn clear(&mut self) {
        self.packs.fill(Pack::default());
    }

    /// One layer's matrix, row by row.
    #[inline(always)]
    pub fn layer(&self, layer: usize) -> &[Pack] {
        let size = self.height * self.width;
        &self.packs[layer * size..][..size]
    }

    #[inline(always)]
    pub fn layer_mut(&mut self, layer: usize) -> &mut [Pack] {
        let size = self.height * self.width;
        &mut self.packs[layer * size..][..size]
    }

    /// The listed rows, with zeros for those that are `None`.
    pub fn select(&self, rows: &[Option<usize>]) -> Self {
        tabulate!(
            (self.layers, rows.len(), self.width),
            |simd, layer, i, j| match rows[i] {
                Some(row) => self[(layer, row, j)].get(simd),
                None => Complex::zero(simd),
            }
        )
    }

    /// The first rows, with zeros for those that do not exist.
    pub fn top(&self, height: usize) -> Self {
        self.select(
            &(0..height)
                .map(|row| (row < self.height).then_some(row))
                .collect::<Vec<_>>(),
        )
    }

    /// The diagonal, as a column.
    pub fn diagonal(&self) -> Self {
        tabulate!((self.layers, self.height, 1), |simd, layer, i, _j| self
            [(layer, i, i)]
            .get(simd))
    }

    pub fn off_diagonal(&self) -> Self {
        tabulate!(self.shape(), |simd, layer, i, j| self[(layer, i, j)]
            .get(simd)
            * f32::from(i != j))
    }

    pub fn transpose(&self) -> Self {
        tabulate!(
            (self.layers, self.width, self.height),
            |simd, layer, i, j| self[(layer, j, i)].get(simd)
        )
    }

    /// The conjugate transpose.
    pub fn adjoint(&self) -> Self {
        tabulate!(
            (self.layers, self.width, self.height),
            |simd, layer, i, j| self[(layer, j, i)].get(simd).conj()
        )
    }

    /// `gain * self + offset`, entry by entry.
    pub fn affine(&self, gain: f32, offset: f32) -> Self {
        tabulate!(self.shape(), |simd, layer, i, j| {
            self[(layer, i, j)].get(simd) * gain + Complex::real(splat(simd, offset))
        })
    }

    /// The real parts, raised to `floor` where they are below it.
    pub fn at_least(&self, floor: f32) -> Self {
        tabulate!(self.shape(), |simd, layer, i, j| Complex::real(
            load(simd, &self[(layer, i, j)].re).max(floor)
        ))
    }

    /// The square roots of the real parts, never quite zero.
    pub fn sqrt(&self) -> Self {
        tabulate!(self.shape(), |simd, layer, i, j| {
            Complex::real(load(simd, &self[(layer, i, j)].re).max(TINY).sqrt())
        })
    }

    /// `self + gain * other`
    pub fn plus(&self, gain: f32, other: &Self) -> Self {
        combine!(self, other, |a, b| a + b * gain)
    }

    /// The product, entry by entry.
    pub fn times(&self, other: &Self) -> Self {
        combine!(self, other, |a, b| a * b)
    }

    /// Each entry over the real part of the other's.
    pub fn over(&self, other: &Self) -> Self {
        combine!(self, other, |a, b| a * b.re.recip())
    }

    /// The real parts, moved away from zero until they are as large as the other's.
    pub fn at_least_as_large_as(&self, other: &Self) -> Self {
        combine!(self, other, |a, b| Complex::real(
            a.re.abs().max(b.re.abs()).max(TINY).copysign(a.re)
        ))
    }

    /// The real part of each row's inner product with the same row of the other, as a column.
    pub fn row_dots(&self, other: &Self) -> Self {
        tabulate!((self.layers, self.height, 1), |simd, layer, i, _j| {
            let mut sum = Complex::zero(simd);
            for j in 0..self.width {
                sum = sum.plus_product(
                    self[(layer, i, j)].get(simd),
                    other[(layer, i, j)].get(simd).conj(),
                );
            }
            Complex::real(sum.re)
        })
    }

    /// The matrix product.
    pub fn product(&self, other: &Self) -> Self {
        let mut result = Self::zeros(self.layers, self.height, other.width);
        result.set_product(self, other, false);
        result
    }

    /// Each bin of an ordered spectrum averaged with those within `radius` of it in its lane.
    pub fn smoothed(&self, radius: usize) -> Self {
        tabulate!(self.shape(), |simd, layer, i, j| {
            let near = layer.saturating_sub(radius)..(layer + radius + 1).min(self.layers);
            let share = 1.0 / near.len() as f32;
            let mut sum = Complex::zero(simd);
            for layer in near {
                sum = sum + self[(layer, i, j)].get(simd);
            }
            sum * share
        })
    }

    /// The real parts of one entry, summed over each lane.
    pub fn lane_sums(&self, i: usize, j: usize) -> Lanes {
        vectorised!(|simd| {
            let mut sum = splat(simd, 0.0);
            for layer in 0..self.layers {
                sum += load(simd, &self[(layer, i, j)].re);
            }
            sum.to_array()
        })
    }

    /// Sets this to `left * right`, or adds that to it. Rows that `left` lacks are left alone. Allocates nothing.
    pub fn set_product(&mut self, left: &Self, right: &Self, add: bool) {
        /// `N` rows at once share the loads of `right`, and their sums do not wait for one another.
        #[inline(always)]
        fn rows<S: Simd, const N: usize>(
            simd: S,
            out: &mut [Pack],
            left: &[Pack],
            right: &[Pack],
            (inner, width): (usize, usize),
            add: bool,
        ) {
            let left = &left[..N * inner];
            for j in 0..width {
                let mut sums = [Complex::zero(simd); N];
                for k in 0..inner {
                    let b = right[k * width + j].get(simd);
                    for (i, sum) in sums.iter_mut().enumerate() {
                        *sum = sum.plus_product(left[i * inner + k].get(simd), b);
                    }
                }
                for (i, sum) in sums.into_iter().enumerate() {
                    if add {
                        out[i * width + j].add(sum)
                    } else {
                        out[i * width + j].set(sum)
                    }
                }
            }
        }
        let (inner, width) = (left.width, right.width);
        vectorised!(|simd| {
            for layer in 0..self.layers {
                let (out, a, b) = (self.layer_mut(layer), left.layer(layer), right.layer(layer));
                for first in (0..left.height).step_by(4) {
                    let (out, a) = (&mut out[first * width..], &a[first * inner..]);
                    match left.height - first {
                        1 => rows::<_, 1>(simd, out, a, b, (inner, width), add),
                        2 => rows::<_, 2>(simd, out, a, b, (inner, width), add),
                        3 => rows::<_, 3>(simd, out, a, b, (inner, width), add),
                        _ => rows::<_, 4>(simd, out, a, b, (inner, width), add),
                    }
                }
            }
        })
    }

    /// `self += weight * left * right'` for two columns, with a weight for each lane.
    pub fn add_outer(&mut self, weight: &Lanes, left: &Self, right: &Self) {
        let width = self.width;
        vectorised!(|simd| {
            for layer in 0..self.layers {
                let right = right.layer(layer);
                for (row, a) in self
                    .layer_mut(layer)
                    .chunks_exact_mut(width)
                    .zip(left.layer(layer))
                {
                    let a = a.get(simd) * load(simd, weight);
                    for (sum, b) in row.iter_mut().zip(right) {
                        sum.set(sum.get(simd).plus_product(a, b.get(simd).conj()));
                    }
                }
            }
        })
    }

    /// For Hermitian `self`, the lower triangular L with `L L' = self`.
    ///
    /// `ridge` times the mean of the diagonal is added to the diagonal, and is the least pivot, so
    /// silence and copied channels give finite results.
    pub fn cholesky(&self, ridge: f32) -> Self {
        let size = self.height;
        let mut result = Self::zeros(self.layers, size, size);
        vectorised!(|simd| {
            for layer in 0..self.layers {
                let (matrix, factor) = (self.layer(layer), result.layer_mut(layer));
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
            }
        });
        result
    }

    /// The inverse of a Cholesky factor.
    pub fn triangular_inverse(&self) -> Self {
        let size = self.height;
        let mut result = Self::zeros(self.layers, size, size);
        vectorised!(|simd| {
            for layer in 0..self.layers {
                let (factor, inverse) = (self.layer(layer), result.layer_mut(layer));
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
            }
        });
        result
    }

    /// The inverse of a Hermitian matrix, with the ridge of [`Stack::cholesky`].
    pub fn inverse(&self, ridge: f32) -> Self {
        let whitener = self.cholesky(ridge).triangular_inverse();
        whitener.adjoint().product(&whitener)
    }

    /// The same with `amount` added to the diagonal.
    pub fn plus_identity(&self, amount: f32) -> Self {
        tabulate!(self.shape(), |simd, layer, i, j| {
            self[(layer, i, j)].get(simd) + Complex::real(splat(simd, amount * f32::from(i == j)))
        })
    }
}
