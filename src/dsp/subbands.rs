//! Looks inside a long spectrum with a fine resolution in time.
//!
//! A short inverse transform over a few neighbouring bins gives the signal of that narrow band at a
//! few *instants* across the window. The resulting *cells* are like those of an STFT with a short window,
//! where speech is much sparser, and cost no long FFT. Bands overlap by half under a sine window, so
//! cells that are left alone give the spectrum back, but for the lowest half band.

use std::f32::consts::FRAC_1_SQRT_2;
use std::ops::Range;

use fearless_simd::{Simd, prelude::*};

use super::fourier::sine_window;
use super::lanes::{Complex, vectorised};
use super::stack::Stack;

/// Goes between a column of ordered spectra and cells: a stack of bands by channels by instants.
pub struct SubBands {
    /// With the transform's scale in it.
    window: Vec<f32>,
}

/// Calls a kernel that is generic over the number of instants, so that its transform unrolls.
macro_rules! with_instants {
    ($instants:expr, $kernel:ident($($argument:expr),*)) => {
        match $instants {
            4 => vectorised!(|simd| $kernel::<_, 4>(simd, $($argument),*)),
            _ => vectorised!(|simd| $kernel::<_, 8>(simd, $($argument),*)),
        }
    };
}

impl SubBands {
    /// `instants` is a power of two, and is brought within 4 to 8.
    pub fn new(instants: usize) -> Self {
        let instants = instants.clamp(4, 8);
        let scale = (instants as f32).sqrt().recip();
        Self {
            window: sine_window(instants).iter().map(|w| w * scale).collect(),
        }
    }

    pub fn instants(&self) -> usize {
        self.window.len()
    }

    /// The bins from one band to the next.
    pub fn hop(&self) -> usize {
        self.instants() / 2
    }

    /// The band whose middle a bin is nearest to, where bands are `hop` bins apart.
    #[inline(always)]
    pub fn band_of(bin: usize, hop: usize) -> usize {
        bin.saturating_sub(hop / 2) / hop
    }

    /// Those of so many bins that are nearest to a band's middle.
    #[inline(always)]
    pub fn nearest(band: usize, hop: usize, bins: usize) -> Range<usize> {
        let first = if band == 0 { 0 } else { band * hop + hop / 2 };
        first..((band + 1) * hop + hop / 2).min(bins)
    }

    /// Empty cells for spectra of this many layers.
    pub fn cells(&self, layers: usize, channels: usize) -> Stack {
        Stack::zeros(layers / self.hop(), channels, self.instants())
    }

    pub fn analyse(&self, spectra: &Stack, cells: &mut Stack) {
        with_instants!(self.instants(), analyse(&self.window, spectra, cells));
    }

    pub fn synthesise(&self, cells: &Stack, spectra: &mut Stack) {
        with_instants!(self.instants(), synthesise(&self.window, cells, spectra));
    }
}

#[inline(always)]
fn analyse<S: Simd, const N: usize>(simd: S, window: &[f32], spectra: &Stack, cells: &mut Stack) {
    let (window, channels, bands) = (weights::<N>(window), spectra.height, cells.layers);
    let (halves, half) = (spectra.packs(), N / 2 * channels);
    for (band, cells) in cells.packs_mut().chunks_exact_mut(channels * N).enumerate() {
        let is_last = band + 1 == bands;
        let lower = &halves[band * half..][..half];
        let upper = &halves[if is_last { 0 } else { (band + 1) * half }..][..half];
        for (channel, cells) in cells.as_chunks_mut::<N>().0.iter_mut().enumerate() {
            let mut values = [Complex::zero(simd); N];
            for n in 0..N / 2 {
                values[n] = lower[n * channels + channel].get(simd) * window[n];
                values[N / 2 + n] = upper[n * channels + channel].get(simd) * window[N / 2 + n];
            }
            if is_last {
                // The band runs on into the next lane.
                for Complex { re, im } in &mut values[N / 2..] {
                    (*re, *im) = (
                        re.shift_elements_left::<1>(0.0),
                        im.shift_elements_left::<1>(0.0),
                    );
                }
            }
            let values = transform(values, 1.0);
            for instant in 0..N {
                cells[instant].set(values[instant]);
            }
        }
    }
}

#[inline(always)]
fn synthesise<S: Simd, const N: usize>(
    simd: S,
    window: &[f32],
    cells: &Stack,
    spectra: &mut Stack,
) {
    let (window, channels) = (weights::<N>(window), spectra.height);
    let (halves, half) = (spectra.packs_mut(), N / 2 * channels);
    for channel in 0..channels {
        // Each band leaves its upper half for the next to add to.
        let mut last = [Complex::zero(simd); N];
        let bands = cells.packs().as_chunks::<N>().0.chunks_exact(channels);
        for (cells, lower) in bands.zip(halves.chunks_exact_mut(half)) {
            let mut values = [Complex::zero(simd); N];
            for (value, cell) in values.iter_mut().zip(&cells[channel]) {
                *value = cell.get(simd);
            }
            let values = transform(values, -1.0);
            for n in 0..N / 2 {
                lower[n * channels + channel].set(values[n] * window[n] + last[n]);
                last[n] = values[N / 2 + n] * window[N / 2 + n];
            }
        }
        for (n, Complex { re, im }) in last[..N / 2].iter().enumerate() {
            let (re, im) = (
                re.shift_elements_right::<1>(0.0),
                im.shift_elements_right::<1>(0.0),
            );
            halves[n * channels + channel].add(Complex { re, im });
        }
    }
}

#[inline(always)]
fn weights<const N: usize>(window: &[f32]) -> [f32; N] {
    std::array::from_fn(|n| window[n])
}

/// A Fourier transform of 4 or 8 points in every lane, with the exponent's sign given.
#[inline(always)]
fn transform<S: Simd, const N: usize>(mut values: [Complex<S>; N], sign: f32) -> [Complex<S>; N] {
    let [a, b, c, d, e, f, g, h] = values[..] else {
        let result = four([values[0], values[1], values[2], values[3]], sign);
        values.copy_from_slice(&result);
        return values;
    };
    let (even, odd) = (four([a, c, e, g], sign), four([b, d, f, h], sign));
    let turned = [
        odd[0],
        eighth(odd[1], sign),
        quarter(odd[2], sign),
        quarter(eighth(odd[3], sign), sign),
    ];
    for n in 0..4 {
        (values[n], values[n + N / 2]) = (even[n] + turned[n], even[n] - turned[n]);
    }
    values
}

#[inline(always)]
fn four<S: Simd>([a, b, c, d]: [Complex<S>; 4], sign: f32) -> [Complex<S>; 4] {
    let (sums, differences) = ([a + c, b + d], [a - c, quarter(b - d, sign)]);
    [
        sums[0] + sums[1],
        differences[0] + differences[1],
        sums[0] - sums[1],
        differences[0] - differences[1],
    ]
}

/// A quarter turn, one way or the other.
#[inline(always)]
fn quarter<S: Simd>(value: Complex<S>, sign: f32) -> Complex<S> {
    value.times_i() * sign
}

#[inline(always)]
fn eighth<S: Simd>(value: Complex<S>, sign: f32) -> Complex<S> {
    (value + quarter(value, sign)) * FRAC_1_SQRT_2
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dsp::fourier::{Fourier, Order};

    #[test]
    fn a_click_lands_in_its_moment_and_comes_back() {
        for instants in [4, 8] {
            let (size, sub_bands) = (2048, SubBands::new(instants));
            let mut click = vec![0.0; size];
            click[size / 4] = 1.0;
            let mut spectra = Stack::zeros(size / 32, 1, 1);
            Fourier::new(size, Order::Rising).forward(&click, &mut spectra, 0, 0);
            let mut cells = sub_bands.cells(spectra.layers, 1);
            sub_bands.analyse(&spectra, &mut cells);
            let power = |instant: usize| cells.at_bin(9, 0, instant).norm_sqr();
            assert!(power(instants / 4) > 0.75 * (0..instants).map(power).sum::<f32>());

            let mut back = spectra.affine(0.0, 7.0);
            sub_bands.synthesise(&cells, &mut back);
            for bin in instants / 2..size / 2 {
                assert!((back.at_bin(bin, 0, 0) - spectra.at_bin(bin, 0, 0)).norm() < 1e-4);
            }
        }
    }
}
