//! Long real signals, cut into blocks that stay in the cache.

use fearless_simd::prelude::*;

use super::kernels::{Products, Projection, RUN_FRAMES, Run, mask};
use super::real::{Matrix, column, identity, power};
use crate::dsp::lanes::{LANES, dot, splat, vectorised};

/// Rows of equal length. The last block is filled up with zeros.
#[derive(Clone)]
pub struct Signals {
    pub rows: usize,
    pub frames: usize,
    /// Block by block, then row by row.
    runs: Vec<Run>,
}

/// A run of each row.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub runs: &'a [Run],
    /// How many frames are not filling.
    pub frames: usize,
}

impl Signals {
    /// `fill` is given a row, a first frame, and the samples from there on to set.
    fn build(rows: usize, frames: usize, mut fill: impl FnMut(usize, usize, &mut [f32])) -> Self {
        let mut runs = Vec::with_capacity(rows * frames.div_ceil(RUN_FRAMES));
        for first in (0..frames).step_by(RUN_FRAMES) {
            for row in 0..rows {
                let mut run = Run::ZERO;
                fill(row, first, &mut run.0[..RUN_FRAMES.min(frames - first)]);
                runs.push(run);
            }
        }
        Self { rows, frames, runs }
    }

    /// Interleaved samples, less each row's offset, times its gain.
    pub fn from_frames<T: Copy + Into<f64>>(samples: &[T], offsets: &[f64], gains: &[f64]) -> Self {
        let rows = offsets.len();
        Self::build(rows, samples.len() / rows, |row, first, run| {
            let (offset, gain) = (offsets[row], gains[row]);
            for (sample, frame) in run
                .iter_mut()
                .zip(samples[first * rows..].chunks_exact(rows))
            {
                *sample = ((frame[row].into() - offset) * gain) as f32;
            }
        })
    }

    pub fn from_rows(rows: &[impl AsRef<[f32]>]) -> Self {
        Self::build(rows.len(), rows[0].as_ref().len(), |row, first, run| {
            run.copy_from_slice(&rows[row].as_ref()[first..][..run.len()]);
        })
    }

    /// The listed frames.
    pub fn select(&self, frames: &[usize]) -> Self {
        Self::build(self.rows, frames.len(), |row, first, run| {
            for (sample, &frame) in run.iter_mut().zip(&frames[first..]) {
                *sample = self.at(row, frame);
            }
        })
    }

    /// Every `stride`th whole block.
    pub fn thinned(&self, stride: usize) -> Self {
        let whole = self.blocks().filter(|block| block.frames == RUN_FRAMES);
        let runs = whole
            .step_by(stride)
            .map(|block| block.runs)
            .collect::<Vec<_>>()
            .concat();
        Self {
            rows: self.rows,
            frames: runs.len() / self.rows * RUN_FRAMES,
            runs,
        }
    }

    fn at(&self, row: usize, frame: usize) -> f32 {
        self.runs[frame / RUN_FRAMES * self.rows + row].0[frame % RUN_FRAMES]
    }

    /// Fills `samples` from a row, starting at a frame.
    pub fn copy(&self, row: usize, mut frame: usize, mut samples: &mut [f32]) {
        while !samples.is_empty() {
            let run = &self.runs[frame / RUN_FRAMES * self.rows + row].0[frame % RUN_FRAMES..];
            let (now, later) = samples.split_at_mut(run.len().min(samples.len()));
            now.copy_from_slice(&run[..now.len()]);
            (frame, samples) = (frame + now.len(), later);
        }
    }

    pub fn row(&self, row: usize) -> Vec<f32> {
        let mut samples = vec![0.0; self.frames];
        self.copy(row, 0, &mut samples);
        samples
    }

    pub fn to_rows(&self) -> Vec<Vec<f32>> {
        (0..self.rows).map(|row| self.row(row)).collect()
    }

    /// Interleaved samples.
    pub fn into_frames(self) -> Vec<f32> {
        let mut samples = Vec::with_capacity(self.rows * self.frames);
        for block in self.blocks() {
            for frame in 0..block.frames {
                samples.extend(block.runs.iter().map(|run| run.0[frame]));
            }
        }
        samples
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        self.runs
            .chunks(self.rows)
            .enumerate()
            .map(|(n, runs)| Block {
                runs,
                frames: RUN_FRAMES.min(self.frames - n * RUN_FRAMES),
            })
    }

    /// Replaces each frame `z` with `w z`, in place if that is no larger.
    pub fn transform(&mut self, w: &Matrix) {
        let (projection, rows) = (Projection::new(w, self.rows), w.nrows());
        if rows > self.rows {
            *self = self.projected(w);
            return;
        }
        let (blocks, mut outputs) = (self.frames.div_ceil(RUN_FRAMES), vec![Run::ZERO; rows]);
        for n in 0..blocks {
            projection.apply(&self.runs[n * self.rows..][..self.rows], &mut outputs);
            self.runs[n * rows..][..rows].copy_from_slice(&outputs);
        }
        self.runs.truncate(blocks * rows);
        self.rows = rows;
    }

    /// `w z` as new signals.
    pub fn projected(&self, w: &Matrix) -> Self {
        let (projection, rows) = (Projection::new(w, self.rows), w.nrows());
        let mut runs = vec![Run::ZERO; rows * self.frames.div_ceil(RUN_FRAMES)];
        for (block, outputs) in self.blocks().zip(runs.chunks_mut(rows)) {
            projection.apply(block.runs, outputs);
        }
        Self {
            rows,
            frames: self.frames,
            runs,
        }
    }

    /// `E[self other']`
    pub fn correlation(&self, other: &Self) -> Matrix {
        let mut products = Products::new(self.rows, other.rows);
        for (own, others) in self.blocks().zip(other.blocks()) {
            products.add(own.runs, others.runs);
        }
        products.finish() / self.frames as f64
    }

    /// `E[self self']`, in half the time.
    pub fn covariance(&self) -> Matrix {
        let mut products = Products::symmetric(self.rows);
        self.blocks()
            .for_each(|block| products.add(block.runs, block.runs));
        products.finish() / self.frames as f64
    }

    /// The covariance of `w z`, without keeping that.
    pub fn covariance_of(&self, w: &Matrix) -> Matrix {
        let (projection, mut outputs) = (Projection::new(w, self.rows), vec![Run::ZERO; w.nrows()]);
        let mut products = Products::symmetric(w.nrows());
        for block in self.blocks() {
            projection.apply(block.runs, &mut outputs);
            products.add(&outputs, &outputs);
        }
        products.finish() / self.frames as f64
    }

    /// `E[|z|^2 z z']`
    pub fn fourth_moments(&self) -> Matrix {
        let (mut products, mut weighted) =
            (Products::symmetric(self.rows), vec![Run::ZERO; self.rows]);
        for block in self.blocks() {
            vectorised!(|simd| {
                for at in (0..RUN_FRAMES).step_by(LANES) {
                    let mut power = splat(simd, 0.0);
                    for run in block.runs {
                        power = run.get(simd, at).mul_add(run.get(simd, at), power);
                    }
                    for (weighted, run) in weighted.iter_mut().zip(block.runs) {
                        weighted.set(at, run.get(simd, at) * power);
                    }
                }
            });
            products.add(&weighted, block.runs);
        }
        products.finish() / self.frames as f64
    }

    /// Removes each row's mean, and returns those as a column.
    pub fn centre(&mut self) -> Matrix {
        let sum = |row: usize| {
            let sums = self
                .blocks()
                .map(|block| dot(&block.runs[row].0, mask(block.frames)));
            sums.map(f64::from).sum::<f64>()
        };
        let means = column((0..self.rows).map(sum)) / self.frames as f64;
        for (n, run) in self.runs.iter_mut().enumerate() {
            let frames = RUN_FRAMES.min(self.frames - n / self.rows * RUN_FRAMES);
            let mean = means[n % self.rows] as f32;
            run.0[..frames]
                .iter_mut()
                .for_each(|sample| *sample -= mean);
        }
        means
    }

    /// Makes a part of white signals white again, and returns the matrix that did it.
    pub fn whiten_again(&mut self) -> Matrix {
        // The ridge is for a source that is silent throughout the part.
        let whitener = power(&(self.covariance() + identity(self.rows) * 1e-6), -0.5);
        self.transform(&whitener);
        whitener
    }

    /// Each row's `E[y^3]` and `E[y^4]`.
    pub fn higher_moments(&self) -> Vec<[f64; 2]> {
        let mut moments = vec![[0.0; 2]; self.rows];
        vectorised!(|simd| {
            for (n, run) in self.runs.iter().enumerate() {
                let [mut third, mut fourth] = [splat(simd, 0.0); 2];
                for at in (0..RUN_FRAMES).step_by(LANES) {
                    let y = run.get(simd, at);
                    third = (y * y).mul_add(y, third);
                    fourth = (y * y).mul_add(y * y, fourth);
                }
                moments[n % self.rows][0] += f64::from(third.reduce_sum()) / self.frames as f64;
                moments[n % self.rows][1] += f64::from(fourth.reduce_sum()) / self.frames as f64;
            }
        });
        moments
    }
}
