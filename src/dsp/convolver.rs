//! A matrix of long FIR filters, applied with no delay.
//!
//! The first taps are applied directly. The later ones are cut into partitions of two sizes and applied
//! by FFT to input that has already gone by (Gardner 1995). The past input's spectra do not depend on
//! the filters, so new filters are right from their first sample. Only constructors allocate.

use fearless_simd::prelude::*;

use super::fourier::{Fourier, Order};
use super::lanes::{LANES, add_scaled, load, splat, vectorised};
use super::products::{BATCH, unrolled};
use super::stack::Stack;

/// How much longer the late partitions are than the early ones.
const GROWTH: usize = 8;

/// The frames that the first taps are applied to at once.
const RUN: usize = 2 * LANES;

/// The sizes of a convolution.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    pub inputs: usize,
    pub outputs: usize,
    /// The taps applied directly, and the length of an early partition: a power of two from 32 up.
    pub head: usize,
    /// The most taps that a filter may have.
    pub taps: usize,
}

impl Layout {
    /// Each stage's partition length, which is also its first tap, and its most partitions.
    fn stages(&self) -> [(usize, usize); 2] {
        let long = GROWTH * self.head;
        [
            (self.head, GROWTH - 1),
            (long, self.taps.div_ceil(long).max(2) - 1),
        ]
    }
}

/// Filters, prepared for a [`Convolver`].
#[derive(Clone, Debug)]
pub struct Kernel {
    pub layout: Layout,
    /// The outputs that are not silent.
    outputs: Vec<usize>,
    /// By input, then tap from the last to the first, then output.
    heads: Vec<f32>,
    partitions: [Vec<Stack>; 2],
}

impl Kernel {
    /// Takes each output that is not silent, with its filter for every input.
    pub fn new(layout: Layout, filters: &[(usize, Vec<Vec<f32>>)]) -> Self {
        let all = || filters.iter().flat_map(|(_, row)| row);
        let taps = all().map(Vec::len).max().unwrap_or(0);
        let head = |n: usize| {
            let (input, lag) = (n / layout.head, layout.head - 1 - n % layout.head);
            filters
                .iter()
                .map(move |(_, row)| row[input].get(lag).copied().unwrap_or(0.0))
        };
        let partitions = layout.stages().map(|(length, most)| {
            let mut fourier = Fourier::new(2 * length, Order::Any);
            let firsts = (length..taps).step_by(length).take(most);
            let partition = |first: usize| {
                let mut spectra = Stack::zeros(fourier.layers(), filters.len(), layout.inputs);
                let pieces = all().map(|filter| piece(filter, first, length));
                fourier.forward_all(pieces, &mut spectra);
                spectra
            };
            firsts.map(partition).collect()
        });
        Self {
            layout,
            outputs: filters.iter().map(|(output, _)| *output).collect(),
            heads: (0..layout.inputs * layout.head).flat_map(head).collect(),
            partitions,
        }
    }
}

fn piece(filter: &[f32], first: usize, length: usize) -> Vec<f32> {
    let mut piece: Vec<f32> =
        filter[first.min(filter.len())..(first + length).min(filter.len())].to_vec();
    piece.resize(length, 0.0);
    piece
}

/// One stage's part of each output over the stage's present block.
pub struct Tails([Vec<f32>; 2]);

impl Tails {
    pub fn new(layout: Layout) -> Self {
        Self(
            layout
                .stages()
                .map(|(length, _)| vec![0.0; length * layout.outputs]),
        )
    }
}

struct Stage {
    length: usize,
    fourier: Fourier,
    /// The spectra of the latest pairs of blocks, newest first.
    past: Vec<Stack>,
    sum: Stack,
    signal: Vec<f32>,
}

/// The input's past, ready to be filtered by any [`Kernel`] of the same layout.
pub struct Convolver {
    layout: Layout,
    /// Each input's last long block and present one, and room to read a last run whole.
    recent: Vec<Vec<f32>>,
    /// Frames into the present long block.
    position: usize,
    stages: [Stage; 2],
}

impl Convolver {
    pub fn new(layout: Layout) -> Self {
        let stages = layout.stages().map(|(length, partitions)| {
            let fourier = Fourier::new(2 * length, Order::Any);
            Stage {
                length,
                past: vec![Stack::zeros(fourier.layers(), layout.inputs, 1); partitions],
                sum: Stack::zeros(fourier.layers(), layout.outputs, 1),
                signal: vec![0.0; 2 * length],
                fourier,
            }
        });
        Self {
            layout,
            recent: vec![vec![0.0; 2 * stages[1].length + RUN]; layout.inputs],
            position: 0,
            stages,
        }
    }

    /// Where the next frames of an input go: as many as fit before the next short block.
    pub fn vacancy(&mut self, input: usize) -> &mut [f32] {
        let (head, first) = (self.layout.head, self.stages[1].length + self.position);
        &mut self.recent[input][first..(first / head + 1) * head]
    }

    /// Filters the frames just put in the vacancy into interleaved `out`.
    pub fn render(&self, kernel: &Kernel, tails: &Tails, out: &mut [f32]) {
        let Layout { outputs, head, .. } = self.layout;
        let long = self.stages[1].length;
        out.fill(0.0);
        for (out, now) in out
            .chunks_mut(RUN * outputs)
            .zip((self.position..).step_by(RUN))
        {
            for (group, slots) in kernel.outputs.chunks(BATCH).enumerate() {
                let (first, mut sums) = (group * BATCH, [[0.0; RUN]; BATCH]);
                let run = Run {
                    convolver: self,
                    kernel,
                    first,
                    start: long + now + 1 - head,
                };
                vectorised!(|simd| unrolled!(slots.len(), apply_heads(simd, &run, &mut sums)));
                for ((slot, sums), row) in slots.iter().zip(&sums).zip(first..) {
                    let early = &tails.0[0][row * head + now % head..];
                    let parts = sums.iter().zip(early).zip(&tails.0[1][row * long + now..]);
                    for (frame, ((sum, early), late)) in out.chunks_exact_mut(outputs).zip(parts) {
                        frame[*slot] = sum + early + late;
                    }
                }
            }
        }
    }

    /// Moves past the frames just rendered. Gives the number of stages whose tails are now stale.
    pub fn advance(&mut self, frames: usize) -> usize {
        self.position += frames;
        let long = self.stages[1].length;
        let mut finished = 0;
        for stage in self
            .stages
            .iter_mut()
            .filter(|stage| self.position.is_multiple_of(stage.length))
        {
            stage.past.rotate_right(1);
            let pair = long + self.position - 2 * stage.length..long + self.position;
            let pairs = self.recent.iter().map(|recent| &recent[pair.clone()]);
            stage.fourier.forward_all(pairs, &mut stage.past[0]);
            finished += 1;
        }
        if self.position == long {
            self.recent
                .iter_mut()
                .for_each(|recent| recent.copy_within(long..2 * long, 0));
            self.position = 0;
        }
        finished
    }

    /// Works out a kernel's tails for the first `stages` stages. A new kernel needs both.
    pub fn prepare(&mut self, kernel: &Kernel, tails: &mut Tails, stages: usize) {
        let each = self
            .stages
            .iter_mut()
            .zip(&kernel.partitions)
            .zip(&mut tails.0);
        for ((stage, partitions), tails) in each.take(stages) {
            stage.sum.clear();
            for (partition, past) in partitions.iter().zip(&stage.past) {
                stage.sum.add_product(partition, past);
            }
            for (row, tail) in tails
                .chunks_exact_mut(stage.length)
                .take(kernel.outputs.len())
                .enumerate()
            {
                stage.fourier.inverse(&stage.sum, row, 0, &mut stage.signal);
                tail.copy_from_slice(&stage.signal[stage.length..]);
            }
        }
    }
}

/// Some frames of the outputs from the `first` on, whose oldest input is at `start`.
struct Run<'a> {
    convolver: &'a Convolver,
    kernel: &'a Kernel,
    first: usize,
    start: usize,
}

/// Frames lie across the lanes, and `N` outputs share each load of the input.
#[inline(always)]
fn apply_heads<S: Simd, const N: usize>(simd: S, run: &Run, out: &mut [[f32; RUN]; BATCH]) {
    let (head, rows) = (run.kernel.layout.head, run.kernel.outputs.len());
    // Narrower registers cannot hold the sums of a whole run.
    let width = if S::f32s::LEN < LANES { 1 } else { RUN / LANES };
    for offset in (0..RUN).step_by(width * LANES) {
        let mut sums = [[splat(simd, 0.0); RUN / LANES]; N];
        for (taps, recent) in run
            .kernel
            .heads
            .chunks(head * rows)
            .zip(&run.convolver.recent)
        {
            let spans = recent[run.start + offset..].windows(width * LANES);
            for (taps, span) in taps.chunks_exact(rows).zip(spans) {
                for (sums, &tap) in sums.iter_mut().zip(&taps[run.first..][..N]) {
                    for (n, sum) in sums[..width].iter_mut().enumerate() {
                        *sum = load(simd, &span[n * LANES..]).mul_add(tap, *sum);
                    }
                }
            }
        }
        for (out, sums) in out.iter_mut().zip(sums) {
            for (n, sum) in sums[..width].iter().enumerate() {
                sum.store_slice(&mut out[offset + n * LANES..][..LANES]);
            }
        }
    }
}

/// Applies a row of short filters for each output to whole signals, which keep their length.
pub fn convolve(filters: &[Vec<Vec<f32>>], inputs: &[&[f32]]) -> Vec<Vec<f32>> {
    let block = filters
        .iter()
        .flatten()
        .map(Vec::len)
        .fold(LANES, usize::max)
        .next_power_of_two();
    let mut fourier = Fourier::new(2 * block, Order::Any);
    let mut matrix = Stack::zeros(fourier.layers(), filters.len(), inputs.len());
    let padded = filters.iter().flatten().map(|taps| piece(taps, 0, block));
    fourier.forward_all(padded, &mut matrix);
    let mut outputs = vec![vec![0.0; inputs[0].len()]; filters.len()];
    let (mut column, mut signal) = (fourier.stack(inputs.len(), 1), vec![0.0; 2 * block]);
    for first in (0..inputs[0].len()).step_by(block) {
        let pieces = inputs.iter().map(|input| piece(input, first, block));
        fourier.forward_all(pieces, &mut column);
        let filtered = matrix.product(&column);
        for (row, output) in outputs.iter_mut().enumerate() {
            fourier.inverse(&filtered, row, 0, &mut signal);
            add_scaled(&mut output[first..], 1.0, &signal);
        }
    }
    outputs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_cutting_gives_the_plain_convolution() {
        for seed in 0..8 {
            let mut random = fastrand::Rng::with_seed(seed);
            let layout = Layout {
                inputs: 2,
                outputs: 2,
                head: 32,
                taps: 900,
            };
            let taps = random.usize(1..=layout.taps);
            let mut noise = |length: usize| {
                [0, 1].map(|_| (0..length).map(|_| random.f32() - 0.5).collect::<Vec<_>>())
            };
            let (filters, inputs) = (noise(taps), noise(2000));
            let kernel = Kernel::new(layout, &[(1, filters.to_vec())]);
            let (mut convolver, mut tails) = (Convolver::new(layout), Tails::new(layout));
            let (mut out, mut done) = (vec![0.0; 4000], 0);
            while done < 2000 {
                let frames = random
                    .usize(1..40)
                    .min(convolver.vacancy(0).len())
                    .min(2000 - done);
                for (n, input) in inputs.iter().enumerate() {
                    convolver.vacancy(n)[..frames].copy_from_slice(&input[done..][..frames]);
                }
                convolver.render(&kernel, &tails, &mut out[2 * done..][..2 * frames]);
                let stale = convolver.advance(frames);
                convolver.prepare(&kernel, &mut tails, stale);
                done += frames;
            }
            for (now, frame) in out.chunks(2).enumerate() {
                let term = |n: usize, lag: usize| filters[n][lag] * inputs[n][now - lag];
                let exact: f32 = (0..taps.min(now + 1))
                    .map(|lag| term(0, lag) + term(1, lag))
                    .sum();
                assert!(
                    frame[0] == 0.0 && (frame[1] - exact).abs() < 1e-4,
                    "seed {seed}, frame {now}"
                );
            }
        }
    }
}
