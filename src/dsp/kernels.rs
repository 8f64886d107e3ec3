//! The hot kernels on made-up data, for benchmarks. This module may change in any release.

use std::hint::black_box;

use fearless_simd::prelude::*;

use super::convolver::{self, Convolver, Layout, Tails};
use super::fourier::{Fourier, Order};
use super::lanes::{LANES, vectorised};
use super::products::BATCH;
use super::stack::Stack;
use super::subbands::SubBands;

pub use super::lanes::simd_name;

/// The layers of a 2048-frame window, whose working set fits in a second-level cache.
const LAYERS: usize = 64;
const BINS: usize = LAYERS * LANES;

/// One call of a kernel.
pub struct Kernel {
    /// What it does.
    pub name: &'static str,
    /// The floating-point operations in a call.
    pub flops: u64,
    /// Makes the call.
    pub run: Box<dyn FnMut()>,
}

impl Kernel {
    fn new(name: &'static str, flops: usize, run: impl FnMut() + 'static) -> Self {
        Self {
            name,
            flops: flops as u64,
            run: Box::new(run),
        }
    }
}

/// The kernels, for an array of `mics` with half as many talkers.
pub fn all(mics: usize) -> Vec<Kernel> {
    let talkers = mics.div_ceil(2);
    vec![
        unmix(mics, talkers),
        moments(mics, talkers),
        sub_bands(talkers),
        fourier(),
        first_taps(mics, talkers),
    ]
}

/// Multiply-adds that wait for nothing: the most that the core can do.
pub fn peak() -> Kernel {
    const ROUNDS: usize = 1000;
    #[inline(always)]
    fn spin<S: Simd, const SUMS: usize>(simd: S) -> f32 {
        let [gain, offset] = black_box([0.5, 1.0]);
        let mut sums = black_box([S::f32s::splat(simd, 1.0); SUMS]);
        for _ in 0..ROUNDS * LANES / S::f32s::LEN {
            for sum in &mut sums {
                *sum = sum.mul_add(gain, offset);
            }
        }
        black_box(sums)[0][0]
    }
    Kernel::new("peak", 2 * ROUNDS * 12 * LANES, || {
        vectorised!(|simd| spin::<_, 12>(simd));
    })
}

fn filled(height: usize, width: usize) -> Stack {
    Stack::from_bins((LAYERS, height, width), |bin, i, j| {
        num_complex::Complex32::cis((bin * (i + 1) + j) as f32)
    })
}

fn unmix(mics: usize, talkers: usize) -> Kernel {
    let (matrix, columns) = (filled(talkers, mics), vec![filled(mics, 1); BATCH]);
    let mut outputs = vec![filled(talkers, 1); BATCH];
    Kernel::new("unmix", 8 * BINS * talkers * mics * BATCH, move || {
        matrix.apply(&Vec::from_iter(&columns), &mut outputs);
    })
}

fn moments(mics: usize, talkers: usize) -> Kernel {
    let (mut sums, columns) = (
        filled(talkers, mics),
        vec![(filled(talkers, 1), filled(mics, 1)); BATCH],
    );
    Kernel::new("moments", 8 * BINS * talkers * mics * BATCH, move || {
        let terms = columns
            .iter()
            .map(|(left, right)| (&[1.0; LANES], left, right));
        sums.add_outers(&Vec::from_iter(terms));
    })
}

fn sub_bands(talkers: usize) -> Kernel {
    let (sub_bands, spectra) = (SubBands::new(8), filled(talkers, 1));
    let (mut cells, mut back) = (sub_bands.cells(LAYERS, talkers), spectra.clone());
    // Each way, a window and a transform take about ten for each of two cells a bin.
    Kernel::new("sub-bands", 2 * 2 * BINS * talkers * 10, move || {
        sub_bands.analyse(&spectra, &mut cells);
        sub_bands.synthesise(&cells, &mut back);
    })
}

fn fourier() -> Kernel {
    let (mut fourier, mut spectrum) = (Fourier::new(2 * BINS, Order::Rising), filled(1, 1));
    let signal = vec![1.0; 2 * BINS];
    Kernel::new("fourier", 5 * BINS * BINS.ilog2() as usize, move || {
        fourier.forward(&signal, &mut spectrum, 0, 0)
    })
}

fn first_taps(mics: usize, talkers: usize) -> Kernel {
    const HEAD: usize = 64;
    let layout = Layout {
        inputs: mics,
        outputs: talkers,
        head: HEAD,
        taps: HEAD,
    };
    let rows = Vec::from_iter((0..talkers).map(|slot| (slot, vec![vec![0.1; HEAD]; mics])));
    let (filters, convolver) = (
        convolver::Kernel::new(layout, &rows),
        Convolver::new(layout),
    );
    let (tails, mut out) = (Tails::new(layout), vec![0.0; HEAD * talkers]);
    Kernel::new("first taps", 2 * HEAD * HEAD * talkers * mics, move || {
        convolver.render(&filters, &tails, &mut out)
    })
}
