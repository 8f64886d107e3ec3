//! The hot kernels on made-up data, for benchmarks. This module may change in any release.

use super::fourier::{Fourier, Order};
use super::lanes::{LANES, Pack};
use super::stack::Stack;
use super::subbands::SubBands;

/// The layers of a 2048-frame window, whose working set fits in a second-level cache.
const LAYERS: usize = 64;

/// One call of a kernel.
pub struct Kernel {
    /// What it does.
    pub name: &'static str,
    /// The floating-point operations in a call.
    pub flops: u64,
    /// Makes the call.
    pub run: Box<dyn FnMut()>,
}

/// The kernels, for an array of `mics` with half as many talkers.
pub fn all(mics: usize) -> Vec<Kernel> {
    let (talkers, bins) = (mics.div_ceil(2), LAYERS * LANES);
    let filled = |height: usize, width: usize| {
        Stack::from_bins((LAYERS, height, width), |bin, i, j| {
            num_complex::Complex32::cis((bin * (i + 1) + j) as f32)
        })
    };
    let kernel = |name: &'static str, flops: usize, run: Box<dyn FnMut()>| Kernel {
        name,
        flops: flops as u64,
        run,
    };
    let (matrix, column, mut outputs) =
        (filled(talkers, mics), filled(mics, 1), filled(talkers, 1));
    let (mut sums, left, right) = (matrix.clone(), outputs.clone(), column.clone());
    let (sub_bands, mut spectra) = (SubBands::new(8), outputs.clone());
    let mut cells = sub_bands.cells(LAYERS, talkers);
    let (mut fourier, signal, mut spectrum) = (
        Fourier::new(2 * bins, Order::Rising),
        vec![1.0; 2 * bins],
        filled(1, 1),
    );
    let round_trip = move || {
        sub_bands.analyse(&spectra, &mut cells);
        sub_bands.synthesise(&cells, &mut spectra);
        // The lowest half band fades at each trip, and must not reach the denormal range.
        (0..4).for_each(|layer| spectra.layer_mut(layer).fill(Pack::default()));
    };
    vec![
        kernel(
            "unmix",
            8 * bins * talkers * mics,
            Box::new(move || matrix.apply(&[&column], std::slice::from_mut(&mut outputs))),
        ),
        kernel(
            "moments",
            8 * bins * talkers * mics,
            Box::new(move || sums.add_outers(&[(&[1.0; LANES], &left, &right)])),
        ),
        kernel(
            "sub-bands",
            2 * 2 * bins * talkers * 10,
            Box::new(round_trip),
        ),
        kernel(
            "fourier",
            5 * bins * bins.ilog2() as usize,
            Box::new(move || fourier.forward(&signal, &mut spectrum, 0, 0)),
        ),
    ]
}
