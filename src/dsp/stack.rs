//! A small complex matrix per frequency bin, with algebra that treats all bins at once.
//!
//! Bins lie across the SIMD lanes, and a *layer* holds the matrices of sixteen of them. In an
//! ordered spectrum each lane is one sixteenth of the band, so neighbouring bins are in neighbouring
//! layers. Real values are stored with a zero imaginary part.

use std::ops::{Index, IndexMut};

use fearless_simd::prelude::*;
use num_complex::Complex32;

use super::lanes::{Complex, LANES, Lanes, Pack, TINY, load, splat, vectorised};

/// How far [`Stack::fetch_ahead`] looks.
const AHEAD_LAYERS: usize = 4;

/// A `height` by `width` complex matrix for each of `16 * layers` bins.
#[derive(Clone, Debug)]
pub struct Stack {
    pub layers: usize,
    pub height: usize,
    pub width: usize,
    packs: Vec<Pack>,
}

/// A new stack, whose every layer `$out` starts as zeros and is filled in by the block.
macro_rules! by_layers {
    ($shape:expr, |$simd:ident, $layer:ident, $out:ident| $body:block) => {{
        let (layers, height, width) = $shape;
        let mut stack = $crate::dsp::stack::Stack::zeros(layers, height, width);
        $crate::dsp::lanes::vectorised!(|$simd| {
            for ($layer, $out) in stack.packs_mut().chunks_exact_mut(height * width).enumerate() $body
        });
        stack
    }};
}
pub(crate) use by_layers;

/// A new stack whose entry at (layer, i, j) is the expression.
macro_rules! tabulate {
    ($shape:expr, |$simd:ident, $layer:ident, $i:ident, $j:ident| $entry:expr) => {{
        let (layers, height, width) = $shape;
        $crate::dsp::stack::by_layers!((layers, height, width), |$simd, $layer, out| {
            for $i in 0..height {
                for ($j, pack) in out[$i * width..][..width].iter_mut().enumerate() {
                    pack.set($entry);
                }
            }
        })
    }};
}
pub(crate) use tabulate;

/// A new stack from the entries of two. The second may be one column, which is then repeated.
macro_rules! combine {
    ($left:expr, $right:expr, |$a:ident, $b:ident| $entry:expr) => {{
        let (width, other_width) = ($left.width, $right.width);
        by_layers!($left.shape(), |simd, layer, out| {
            $left.fetch_ahead(layer);
            let (lefts, rights) = ($left.layer(layer), $right.layer(layer));
            for i in 0..$left.height {
                let rights = &rights[i * other_width..][..other_width];
                for (j, (out, left)) in out[i * width..][..width]
                    .iter_mut()
                    .zip(&lefts[i * width..])
                    .enumerate()
                {
                    let ($a, $b) = (left.get(simd), rights[j.min(other_width - 1)].get(simd));
                    out.set($entry);
                }
            }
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

    /// A copy of `layers` layers from the `first` on.
    pub fn part(&self, first: usize, layers: usize) -> Self {
        let size = self.height * self.width;
        Self {
            layers,
            packs: self.packs[first * size..][..layers * size].to_vec(),
            ..*self
        }
    }

    /// The layers of one stack after those of another. There must be at least one.
    pub fn join<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        let parts = Vec::from_iter(parts);
        let packs: Vec<&[Pack]> = parts.iter().map(|part| &part.packs[..]).collect();
        Self {
            layers: parts.iter().map(|part| part.layers).sum(),
            packs: packs.concat(),
            ..*parts[0]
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
        self[(bin % self.layers, i, j)].at(bin / self.layers)
    }

    pub fn set_bin(&mut self, bin: usize, i: usize, j: usize, value: Complex32) {
        let (layer, lane) = (bin % self.layers, bin / self.layers);
        let pack = &mut self[(layer, i, j)];
        (pack.re[lane], pack.im[lane]) = (value.re, value.im);
    }

    pub fn shape(&self) -> (usize, usize, usize) {
        (self.layers, self.height, self.width)
    }

    /// The frames that a spectrum of this many bins stands for.
    pub fn window(&self) -> usize {
        2 * LANES * self.layers
    }

    pub fn clear(&mut self) {
        self.packs.fill(Pack::default());
    }

    /// Every layer's matrix, one after another.
    #[inline(always)]
    pub fn packs(&self) -> &[Pack] {
        &self.packs
    }

    #[inline(always)]
    pub fn packs_mut(&mut self) -> &mut [Pack] {
        &mut self.packs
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

    /// Starts to fetch a later layer. A loop that does much with each layer of a stack that is not in the
    /// cache otherwise spends most of its time waiting for the next.
    #[inline(always)]
    pub fn fetch_ahead(&self, layer: usize) {
        if layer + AHEAD_LAYERS < self.layers {
            self.layer(layer + AHEAD_LAYERS)
                .iter()
                .for_each(Pack::fetch);
        }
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

    /// The same with `amount` added to the diagonal.
    pub fn plus_identity(&self, amount: f32) -> Self {
        tabulate!(self.shape(), |simd, layer, i, j| {
            self[(layer, i, j)].get(simd) + Complex::real(splat(simd, amount * f32::from(i == j)))
        })
    }
}
