//! Matrix products of [`Stack`]s.
//!
//! A pass over remembered audio meets the same large matrix at every spectrum. The methods that take several
//! columns at once go through that matrix only once for all of them.

use std::array;

use fearless_simd::Simd;

use super::lanes::{Complex, Lanes, Pack, load, vectorised};
use super::stack::{Stack, by_layers};

/// The columns that are worth taking at once.
pub const BATCH: usize = 4;

/// `weight * left * right'` for two columns, with a weight for each lane.
pub type Outer<'a> = (&'a Lanes, &'a Stack, &'a Stack);

/// Calls a kernel with a count from 1 to [`BATCH`] as a constant, so that its sums stay in registers.
macro_rules! unrolled {
    ($count:expr, $kernel:ident($($argument:expr),*)) => {
        match $count {
            1 => $kernel::<_, 1>($($argument),*),
            2 => $kernel::<_, 2>($($argument),*),
            3 => $kernel::<_, 3>($($argument),*),
            _ => $kernel::<_, 4>($($argument),*),
        }
    };
}
pub(super) use unrolled;

impl Stack {
    /// The matrix product.
    pub fn product(&self, other: &Self) -> Self {
        by_layers!(
            (self.layers, self.height, other.width),
            |simd, layer, out| {
                self.fetch_ahead(layer);
                other.fetch_ahead(layer);
                multiply(simd, out, self, Factor::plain(other, layer), false);
            }
        )
    }

    /// `self * other'`
    pub fn product_with_adjoint(&self, other: &Self) -> Self {
        by_layers!(
            (self.layers, self.height, other.height),
            |simd, layer, out| {
                self.fetch_ahead(layer);
                other.fetch_ahead(layer);
                multiply(simd, out, self, Factor::adjoint(other, layer), false);
            }
        )
    }

    /// Adds `left * right` to the first rows. Allocates nothing.
    pub fn add_product(&mut self, left: &Self, right: &Self) {
        vectorised!(|simd| {
            for layer in 0..self.layers {
                left.fetch_ahead(layer);
                multiply(
                    simd,
                    self.layer_mut(layer),
                    left,
                    Factor::plain(right, layer),
                    true,
                );
            }
        })
    }

    /// Puts this times each of `columns` into the first rows of each of `results`.
    pub fn apply(&self, columns: &[&Self], results: &mut [Self]) {
        vectorised!(|simd| {
            for layer in 0..self.layers {
                self.fetch_ahead(layer);
                for (column, result) in columns.iter().zip(&mut *results) {
                    column.fetch_ahead(layer);
                    let column = Factor {
                        width: 1,
                        strides: (1, 0),
                        ..Factor::plain(column, layer)
                    };
                    multiply(simd, result.layer_mut(layer), self, column, false);
                }
            }
        })
    }

    /// Adds the terms, of whose left columns it takes the first rows.
    pub fn add_outers(&mut self, terms: &[Outer]) {
        for terms in terms.chunks(BATCH) {
            vectorised!(|simd| unrolled!(terms.len(), add_outers(simd, self, terms)));
        }
    }
}

/// One layer of a product's right factor.
#[derive(Clone, Copy)]
struct Factor<'a> {
    layer: usize,
    packs: &'a [Pack],
    width: usize,
    /// From one row to the next, and from one column to the next.
    strides: (usize, usize),
    is_conjugated: bool,
}

impl<'a> Factor<'a> {
    #[inline(always)]
    fn plain(stack: &'a Stack, layer: usize) -> Self {
        Self {
            layer,
            packs: stack.layer(layer),
            width: stack.width,
            strides: (stack.width, 1),
            is_conjugated: false,
        }
    }

    #[inline(always)]
    fn adjoint(stack: &'a Stack, layer: usize) -> Self {
        Self {
            width: stack.height,
            strides: (1, stack.width),
            is_conjugated: true,
            ..Self::plain(stack, layer)
        }
    }

    #[inline(always)]
    fn get<S: Simd>(&self, simd: S, i: usize, j: usize) -> Complex<S> {
        let value = self.packs[i * self.strides.0 + j * self.strides.1].get(simd);
        if self.is_conjugated {
            value.conj()
        } else {
            value
        }
    }
}

/// One layer of a product.
#[inline(always)]
fn multiply<S: Simd>(simd: S, out: &mut [Pack], left: &Stack, right: Factor, add: bool) {
    let mut first = 0;
    while first < left.height {
        let (out, packs) = (
            &mut out[first * right.width..],
            &left.layer(right.layer)[first * left.width..],
        );
        unrolled!(
            left.height - first,
            rows(simd, out, packs, left.width, right, add)
        );
        first += BATCH;
    }
}

/// `N` rows at once share the loads of `right`, and their sums do not wait for one another.
#[inline(always)]
fn rows<S: Simd, const N: usize>(
    simd: S,
    out: &mut [Pack],
    left: &[Pack],
    inner: usize,
    right: Factor,
    add: bool,
) {
    let left: [&[Pack]; N] = array::from_fn(|i| &left[i * inner..][..inner]);
    for j in 0..right.width {
        let mut sums = [Complex::zero(simd); N];
        for k in 0..inner {
            let factor = right.get(simd, k, j);
            for (sum, row) in sums.iter_mut().zip(left) {
                *sum = sum.plus_product(row[k].get(simd), factor);
            }
        }
        for i in 0..N {
            let pack = &mut out[i * right.width + j];
            if add {
                pack.add(sums[i])
            } else {
                pack.set(sums[i])
            }
        }
    }
}

#[inline(always)]
fn add_outers<S: Simd, const N: usize>(simd: S, sums: &mut Stack, terms: &[Outer]) {
    let terms: [Outer; N] = array::from_fn(|n| terms[n]);
    let (_, height, width) = sums.shape();
    for (layer, sums) in sums
        .packs_mut()
        .chunks_exact_mut(height * width)
        .enumerate()
    {
        terms
            .iter()
            .for_each(|(_, _, right)| right.fetch_ahead(layer));
        let columns: [&[Pack]; N] = array::from_fn(|n| &terms[n].1.layer(layer)[..height]);
        let rights: [&[Pack]; N] = array::from_fn(|n| &terms[n].2.layer(layer)[..width]);
        for i in 0..height {
            let (row, mut lefts) = (&mut sums[i * width..][..width], [Complex::zero(simd); N]);
            for n in 0..N {
                lefts[n] = columns[n][i].get(simd) * load(simd, terms[n].0);
            }
            for (j, pack) in row.iter_mut().enumerate() {
                let mut sum = pack.get(simd);
                for (left, right) in lefts.iter().zip(rights) {
                    sum = sum.plus_product(*left, right[j].get(simd).conj());
                }
                pack.set(sum);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use num_complex::Complex32;

    use super::*;
    use crate::dsp::lanes::LANES;

    const LAYERS: usize = 6;

    fn assert_entries(stack: &Stack, entry: impl Fn(usize, usize, usize) -> Complex32) {
        let expected = Stack::from_bins(stack.shape(), entry);
        let error = stack.plus(-1.0, &expected);
        let squares = error.row_dots(&error);
        assert!(
            squares
                .packs()
                .iter()
                .flat_map(|pack| pack.re)
                .all(|square| square < 1e-9)
        );
    }

    #[test]
    fn every_shape_and_count_gives_the_plain_sums() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..40 {
            let [height, inner, width, count] = [(); 4].map(|()| random.usize(1..=9));
            let mut noise = |height: usize, width: usize| {
                let mut stack = Stack::zeros(LAYERS, height, width);
                for pack in stack.packs_mut() {
                    [pack.re, pack.im] = [(); 2].map(|()| array::from_fn(|_| random.f32() - 0.5));
                }
                stack
            };
            let (left, right) = (noise(height, inner), noise(inner, width));
            let times = |right: &Stack, bin: usize, i: usize, j: usize| -> Complex32 {
                (0..inner)
                    .map(|k| left.at_bin(bin, i, k) * right.at_bin(bin, k, j))
                    .sum()
            };
            assert_entries(&left.product(&right), |bin, i, j| times(&right, bin, i, j));
            assert_entries(&left.product_with_adjoint(&right.adjoint()), |bin, i, j| {
                times(&right, bin, i, j)
            });

            let columns: Vec<Stack> = (0..count).map(|_| noise(inner, 1)).collect();
            let mut results = vec![noise(height, 1); count];
            left.apply(&Vec::from_iter(&columns), &mut results);
            for (result, column) in results.iter().zip(&columns) {
                assert_entries(result, |bin, i, _| times(column, bin, i, 0));
            }

            let (mut sum, weight) = (
                left.clone(),
                array::from_fn::<_, LANES, _>(|lane| lane as f32 / 16.0),
            );
            let terms = Vec::from_iter(results.iter().zip(&columns).map(|(y, x)| (&weight, y, x)));
            sum.add_outers(&terms);
            assert_entries(&sum, |bin, i, j| {
                let each = terms
                    .iter()
                    .map(|(_, y, x)| y.at_bin(bin, i, 0) * x.at_bin(bin, j, 0).conj());
                left.at_bin(bin, i, j) + each.sum::<Complex32>() * weight[bin / LAYERS]
            });
        }
    }
}
