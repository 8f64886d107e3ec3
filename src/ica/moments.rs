//! Gathers the moments that the update rules need, in one pass over the data.

use fearless_simd::prelude::*;

use super::kernels::{Products, Projection, RUN_FRAMES, Run, mask};
use super::models::Shape;
use super::real::Matrix;
use super::signals::Block;
use crate::dsp::lanes::{LANES, load, splat, vectorised};

/// `E[g(y) z']` for `y = w z`, with a bias if `w` has a column for one.
///
/// `score` is given a row's number, a run of its outputs to turn into scores, and the block's mask.
pub fn correlate<'a>(
    blocks: impl Iterator<Item = Block<'a>>,
    w: &Matrix,
    inputs: usize,
    mut score: impl FnMut(usize, &mut Run, &[f32]),
) -> Matrix {
    let projection = Projection::new(w, inputs);
    let mut products = Products::new(w.nrows(), inputs);
    let (mut outputs, mut frames) = (vec![Run::ZERO; w.nrows()], 0);
    for block in blocks {
        projection.apply(block.runs, &mut outputs);
        for (row, run) in outputs.iter_mut().enumerate() {
            score(row, run, mask(block.frames));
        }
        products.add(&outputs, block.runs);
        frames += block.frames;
    }
    products.finish() / frames as f64
}

/// Turns outputs into scores, and returns the sum of the slopes.
pub fn score(shape: Shape, run: &mut Run, mask: &[f32]) -> f64 {
    vectorised!(|simd| {
        let mut slope = splat(simd, 0.0);
        for at in (0..RUN_FRAMES).step_by(LANES) {
            let scored = shape.at(run.get(simd, at));
            run.set(at, scored.score);
            slope = scored.slope.mul_add(load(simd, &mask[at..]), slope);
        }
        slope.reduce_sum().into()
    })
}

/// Sums over one output `y`, with `g` its score.
#[derive(Clone, Copy, Default)]
pub struct Sums {
    pub frames: f64,
    pub cost: f64,
    pub score: f64,
    /// Of `dg/dy`.
    pub slope: f64,
    /// Of `dg/dy y^2`.
    pub bend: f64,
    /// Of `g y`.
    pub pull: f64,
    /// Of `y^2`.
    pub power: f64,
}

impl Sums {
    /// Turns outputs into scores, and adds to the sums.
    pub fn add(&mut self, shape: Shape, run: &mut Run, mask: &[f32]) {
        vectorised!(|simd| {
            let mut sums = [splat(simd, 0.0); 7];
            for at in (0..RUN_FRAMES).step_by(LANES) {
                let mask = load(simd, &mask[at..]);
                let y = run.get(simd, at) * mask;
                let at_y = shape.at(y);
                run.set(at, at_y.score);
                let slope = at_y.slope * mask;
                let terms = [
                    mask,
                    at_y.cost,
                    at_y.score,
                    slope,
                    slope * y * y,
                    at_y.score * y,
                    y * y,
                ];
                for (sum, term) in sums.iter_mut().zip(terms) {
                    *sum += term;
                }
            }
            let Self {
                frames,
                cost,
                score,
                slope,
                bend,
                pull,
                power,
            } = self;
            for (total, sum) in [frames, cost, score, slope, bend, pull, power]
                .into_iter()
                .zip(sums)
            {
                *total += f64::from(sum.reduce_sum());
            }
        })
    }

    /// The same for a signal of any length.
    pub fn of(shape: Shape, signal: &mut [f32]) -> Self {
        let mut sums = Self::default();
        for part in signal.chunks_mut(RUN_FRAMES) {
            let (mut run, frames) = (Run::ZERO, part.len());
            run.0[..frames].copy_from_slice(part);
            sums.add(shape, &mut run, mask(frames));
            part.copy_from_slice(&run.0[..frames]);
        }
        sums
    }

    /// Positive if a source is a stable solution under the shape it was scored with, zero if Gaussian.
    pub fn stability(&self) -> f64 {
        (self.slope * self.power / self.frames - self.pull) / self.frames
    }
}
