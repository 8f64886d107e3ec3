//! The two matrix products that every method spends its time in, one block at a time.
//!
//! Frames lie across the SIMD lanes. Each product keeps a tile of sums in registers: sixteen of them
//! where a register holds a whole [`Real`], and four elsewhere.

use fearless_simd::{Simd, prelude::*};

use super::real::Matrix;
use crate::dsp::lanes::{LANES, Line, Real, load, splat, vectorised};

/// Frames in a block. Not a power of two, so that the rows fall into different sets of the cache.
pub const RUN_FRAMES: usize = 20 * LANES;

/// Rows in a tile.
const TILE: usize = 4;

/// One row's samples in one block.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Run(pub [f32; RUN_FRAMES]);

impl Run {
    pub const ZERO: Self = Self([0.0; RUN_FRAMES]);

    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, at: usize) -> Real<S> {
        load(simd, &self.0[at..])
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, at: usize, value: Real<S>) {
        value.store_slice(&mut self.0[at..][..LANES]);
    }
}

/// A run of ones for so many frames, and zeros after.
pub fn mask(frames: usize) -> &'static [f32] {
    static STEP: [[f32; RUN_FRAMES]; 2] = [[1.0; RUN_FRAMES], [0.0; RUN_FRAMES]];
    &STEP.as_flattened()[RUN_FRAMES - frames..][..RUN_FRAMES]
}

#[inline(always)]
fn is_wide<S: Simd>(_: S) -> bool {
    S::f32s::LEN == LANES
}

/// A matrix, laid out to multiply blocks.
pub struct Projection {
    /// Tile by tile: its weights for each input, then its biases.
    tiles: Vec<[f32; TILE]>,
}

impl Projection {
    /// A column of `w` beyond the `inputs` is a bias.
    pub fn new(w: &Matrix, inputs: usize) -> Self {
        let entry = |i: usize, j: usize| w.get((i, j)).map_or(0.0, |&entry| entry as f32);
        let tile =
            |first: usize| (0..=inputs).map(move |j| std::array::from_fn(|i| entry(first + i, j)));
        Self {
            tiles: (0..w.nrows()).step_by(TILE).flat_map(tile).collect(),
        }
    }

    pub fn apply(&self, inputs: &[Run], outputs: &mut [Run]) {
        vectorised!(|simd| match is_wide(simd) {
            true => self.apply_tiles::<_, 4>(simd, inputs, outputs),
            false => self.apply_tiles::<_, 1>(simd, inputs, outputs),
        })
    }

    #[inline(always)]
    fn apply_tiles<S: Simd, const WIDTH: usize>(
        &self,
        simd: S,
        inputs: &[Run],
        outputs: &mut [Run],
    ) {
        for at in (0..RUN_FRAMES / (WIDTH * LANES)).map(|n| n * WIDTH * LANES) {
            for (tile, outputs) in self
                .tiles
                .chunks_exact(inputs.len() + 1)
                .zip(outputs.chunks_mut(TILE))
            {
                let mut sums = [[splat(simd, 0.0); WIDTH]; TILE];
                for (sums, &bias) in sums.iter_mut().zip(&tile[inputs.len()]) {
                    *sums = [splat(simd, bias); WIDTH];
                }
                for (input, weights) in inputs.iter().zip(tile) {
                    for (sums, &weight) in sums.iter_mut().zip(weights) {
                        for (k, sum) in sums.iter_mut().enumerate() {
                            *sum = input.get(simd, at + k * LANES).mul_add(weight, *sum);
                        }
                    }
                }
                for (i, sums) in sums.into_iter().enumerate() {
                    if let Some(output) = outputs.get_mut(i) {
                        for (k, sum) in sums.into_iter().enumerate() {
                            output.set(at + k * LANES, sum);
                        }
                    }
                }
            }
        }
    }
}

/// The sums over frames of each row of one signal times each row of another.
pub struct Products {
    total: Matrix,
    /// Recent sums, lane by lane, for whole tiles.
    recent: Vec<Line>,
    recent_blocks: usize,
    symmetric: bool,
}

impl Products {
    /// Blocks that are summed in single precision.
    const RECENT_BLOCKS: usize = 64;

    pub fn new(rows: usize, columns: usize) -> Self {
        Self {
            total: Matrix::zeros(rows, columns),
            recent: Line::zeros(rows.next_multiple_of(TILE) * columns.next_multiple_of(TILE)),
            recent_blocks: 0,
            symmetric: false,
        }
    }

    /// For a signal times itself.
    pub fn symmetric(rows: usize) -> Self {
        Self {
            symmetric: true,
            ..Self::new(rows, rows)
        }
    }

    pub fn add(&mut self, left: &[Run], right: &[Run]) {
        vectorised!(|simd| match is_wide(simd) {
            true => self.add_tiles::<_, TILE>(simd, left, right),
            false => self.add_tiles::<_, 2>(simd, left, right),
        });
        self.recent_blocks += 1;
        if self.recent_blocks == Self::RECENT_BLOCKS {
            self.flush();
        }
    }

    pub fn finish(mut self) -> Matrix {
        self.flush();
        if self.symmetric {
            self.total.fill_upper_triangle_with_lower_triangle();
        }
        self.total
    }

    #[inline(always)]
    fn add_tiles<S: Simd, const SIDE: usize>(&mut self, simd: S, left: &[Run], right: &[Run]) {
        /// Past the edge the last row is repeated, and its sums are never read.
        #[inline(always)]
        fn side<const SIDE: usize>(runs: &[Run], first: usize) -> [&Run; SIDE] {
            std::array::from_fn(|k| &runs[(first + k).min(runs.len() - 1)])
        }
        let stride = right.len().next_multiple_of(TILE);
        for i in (0..left.len()).step_by(SIDE) {
            let end = if self.symmetric { i + 1 } else { right.len() };
            for j in (0..end).step_by(SIDE) {
                let (lefts, rights) = (side::<SIDE>(left, i), side::<SIDE>(right, j));
                let mut sums = [[splat(simd, 0.0); SIDE]; SIDE];
                for at in (0..RUN_FRAMES / LANES).map(|n| n * LANES) {
                    for (sums, left) in sums.iter_mut().zip(lefts) {
                        for (sum, right) in sums.iter_mut().zip(rights) {
                            *sum = left.get(simd, at).mul_add(right.get(simd, at), *sum);
                        }
                    }
                }
                for (k, sums) in sums.into_iter().enumerate() {
                    let recent = &mut self.recent[(i + k) * stride + j..][..SIDE];
                    for (recent, sum) in recent.iter_mut().zip(sums) {
                        recent.add(sum);
                    }
                }
            }
        }
    }

    fn flush(&mut self) {
        let (rows, columns) = self.total.shape();
        vectorised!(|simd| {
            let recent = self.recent.chunks(columns.next_multiple_of(TILE));
            for (i, sums) in recent.take(rows).enumerate() {
                for (j, sum) in sums[..columns].iter().enumerate() {
                    self.total[(i, j)] += f64::from(sum.get(simd).reduce_sum());
                }
            }
        });
        self.recent.fill(Line::default());
        self.recent_blocks = 0;
    }
}
