//! Looks inside a long spectrum with a fine resolution in time.
//!
//! A short inverse transform over a few neighbouring bins gives the signal of that narrow band at a
//! few moments across the window. The resulting *cells* are like those of an STFT with a short window,
//! where speech is much sparser, and cost no long FFT. Bands overlap by half under a sine window, so
//! cells that are left alone give the spectrum back, but for the lowest half band.

use std::ops::Range;

use fearless_simd::{Simd, prelude::*};

use super::fourier::sine_window;
use super::lanes::{Complex, Pack, splat, vectorised};
use super::stack::Stack;

/// The most moments that a band can have.
const MOST_MOMENTS: usize = 32;

/// cos(2 pi n / 32) over a quarter turn.
const COSINES: [f32; 9] = [
    1.0,
    0.980_785_25,
    0.923_879_5,
    0.831_469_6,
    std::f32::consts::FRAC_1_SQRT_2,
    0.555_570_24,
    0.382_683_43,
    0.195_090_32,
    0.0,
];

/// Goes between a column of ordered spectra and cells: a stack of bands by channels by moments.
pub struct SubBands {
    /// With the transform's scale in it.
    window: Vec<f32>,
}

/// Calls a kernel that is generic over the number of moments, so that its transform unrolls.
macro_rules! with_moments {
    ($moments:expr, $kernel:ident($($argument:expr),*)) => {
        match $moments {
            4 => vectorised!(|simd| $kernel::<_, 4>(simd, $($argument),*)),
            8 => vectorised!(|simd| $kernel::<_, 8>(simd, $($argument),*)),
            16 => vectorised!(|simd| $kernel::<_, 16>(simd, $($argument),*)),
            _ => vectorised!(|simd| $kernel::<_, MOST_MOMENTS>(simd, $($argument),*)),
        }
    };
}

impl SubBands {
    /// `moments` is a power of two, and is brought within 4 to 32.
    pub fn new(moments: usize) -> Self {
        let moments = moments.clamp(4, MOST_MOMENTS);
        let scale = (moments as f32).sqrt().recip();
        Self {
            window: sine_window(moments).iter().map(|w| w * scale).collect(),
        }
    }

    pub fn moments(&self) -> usize {
        self.window.len()
    }

    /// The bins from one band to the next.
    pub fn hop(&self) -> usize {
        self.moments() / 2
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
        Stack::zeros(layers / self.hop(), channels, self.moments())
    }

    pub fn analyse(&self, spectra: &Stack, cells: &mut Stack) {
        with_moments!(self.moments(), analyse(&self.window, spectra, cells));
    }

    pub fn synthesise(&self, cells: &Stack, spectra: &mut Stack) {
        with_moments!(self.moments(), synthesise(&self.window, cells, spectra));
    }
}

#[inline(always)]
fn analyse<S: Simd, const N: usize>(simd: S, window: &[f32], spectra: &Stack, cells: &mut Stack) {
    let window = &window[..N];
    for band in 0..cells.layers {
        let is_last = band + 1 == cells.layers;
        for (channel, cells) in cells.layer_mut(band).chunks_exact_mut(N).enumerate() {
            let mut values = [Complex::zero(simd); N];
            for n in 0..N / 2 {
                values[n] = spectra[(band * N / 2 + n, channel, 0)].get(simd) * window[n];
                let upper = if is_last {
                    // The band runs on into the next lane.
                    let Complex { re, im } = spectra[(n, channel, 0)].get(simd);
                    Complex {
                        re: re.shift_elements_left::<1>(0.0),
                        im: im.shift_elements_left::<1>(0.0),
                    }
                } else {
                    spectra[((band + 1) * N / 2 + n, channel, 0)].get(simd)
                };
                values[N / 2 + n] = upper * window[N / 2 + n];
            }
            transform(simd, &mut values, 1.0);
            for (moment, cell) in cells.iter_mut().enumerate() {
                cell.set(values[reversed::<N>(moment)]);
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
    let window = &window[..N];
    for layer in 0..N / 2 {
        spectra.layer_mut(layer).fill(Pack::default());
    }
    for band in 0..cells.layers {
        let is_last = band + 1 == cells.layers;
        for (channel, cells) in cells.layer(band).chunks_exact(N).enumerate() {
            let mut values = [Complex::zero(simd); N];
            for (value, cell) in values.iter_mut().zip(cells) {
                *value = cell.get(simd);
            }
            transform(simd, &mut values, -1.0);
            for n in 0..N / 2 {
                spectra[(band * N / 2 + n, channel, 0)].add(values[reversed::<N>(n)] * window[n]);
                let upper = values[reversed::<N>(N / 2 + n)] * window[N / 2 + n];
                if is_last {
                    let (re, im) = (
                        upper.re.shift_elements_right::<1>(0.0),
                        upper.im.shift_elements_right::<1>(0.0),
                    );
                    spectra[(n, channel, 0)].add(Complex { re, im });
                } else {
                    spectra[((band + 1) * N / 2 + n, channel, 0)].set(upper);
                }
            }
        }
    }
}

#[inline(always)]
fn reversed<const N: usize>(index: usize) -> usize {
    index.reverse_bits() >> (usize::BITS - N.ilog2())
}

/// A radix-2 transform in every lane, with the exponent's sign given. Its output is in bit-reversed order.
#[inline(always)]
fn transform<S: Simd, const N: usize>(simd: S, values: &mut [Complex<S>; N], sign: f32) {
    butterflies::<S, N, 16>(simd, values, sign);
    butterflies::<S, N, 8>(simd, values, sign);
    butterflies::<S, N, 4>(simd, values, sign);
    butterflies::<S, N, 2>(simd, values, sign);
    butterflies::<S, N, 1>(simd, values, sign);
}

#[inline(always)]
fn butterflies<S: Simd, const N: usize, const SPAN: usize>(
    simd: S,
    values: &mut [Complex<S>; N],
    sign: f32,
) {
    for group in 0..N / (2 * SPAN) {
        for n in 0..SPAN {
            let first = 2 * SPAN * group + n;
            let (a, b) = (values[first], values[first + SPAN]);
            let (difference, turn) = (a - b, n * 16 / SPAN);
            values[first] = a + b;
            values[first + SPAN] = match turn {
                0 => difference,
                8 => Complex {
                    re: difference.im * -sign,
                    im: difference.re * sign,
                },
                _ => {
                    let cosine = if turn < 8 {
                        COSINES[turn]
                    } else {
                        -COSINES[16 - turn]
                    };
                    difference
                        * Complex {
                            re: splat(simd, cosine),
                            im: splat(simd, sign * COSINES[turn.abs_diff(8)]),
                        }
                }
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dsp::fourier::{Fourier, Order};

    #[test]
    fn a_click_lands_in_its_moment_and_comes_back() {
        for moments in [4, 8, 16, 32] {
            let (size, sub_bands) = (2048, SubBands::new(moments));
            let mut click = vec![0.0; size];
            click[size / 4] = 1.0;
            let mut spectra = Stack::zeros(size / 32, 1, 1);
            Fourier::new(size, Order::Rising).forward(&click, &mut spectra, 0, 0);
            let mut cells = sub_bands.cells(spectra.layers, 1);
            sub_bands.analyse(&spectra, &mut cells);
            let power = |moment: usize| cells.at_bin(9, 0, moment).norm_sqr();
            assert!(power(moments / 4) > 0.75 * (0..moments).map(power).sum::<f32>());

            let mut back = spectra.affine(0.0, 7.0);
            sub_bands.synthesise(&cells, &mut back);
            for bin in moments / 2..size / 2 {
                assert!((back.at_bin(bin, 0, 0) - spectra.at_bin(bin, 0, 0)).norm() < 1e-4);
            }
        }
    }
}
