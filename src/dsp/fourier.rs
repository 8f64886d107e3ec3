//! Fourier transforms between real signals and the entries of a [`Stack`].
//!
//! Bin `k` of `size` samples lies at `(k + 1/2) / size` cycles per sample. The half-bin shift gives
//! exactly `size / 2` complex bins, with no special cases at either end, from one complex FFT of that
//! length. Products of spectra are convolutions that wrap round with a change of sign.

use std::f64::consts::PI;
use std::sync::{Arc, LazyLock};

use fearless_simd::{Simd, prelude::*};
use num_complex::Complex32;
use parking_lot::Mutex;
use rustfft::{Fft, FftPlanner};

use super::lanes::{Complex, LANES, Pack, Real, load, vectorised};
use super::stack::Stack;

/// Where the bins of a spectrum are put.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// As they come, which is quickest and is all that convolution needs.
    Any,
    /// By rising frequency along each lane, for sizes of 512 and more.
    Rising,
}

/// Transforms of one size: a power of two from 32 up. After `new` it allocates nothing.
pub struct Fourier {
    order: Order,
    plan: Arc<Plan>,
    buffer: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

struct Plan {
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
    /// The half-bin shift.
    twiddles: Vec<Pack>,
}

/// Plans are shared: the learner makes transforms of the same few sizes again and again.
static PLANS: LazyLock<Mutex<Vec<Arc<Plan>>>> = LazyLock::new(Mutex::default);

fn plan(bins: usize) -> Arc<Plan> {
    let mut plans = PLANS.lock();
    if let Some(plan) = plans.iter().find(|plan| plan.forward.len() == bins) {
        return plan.clone();
    }
    let angle = |pack: usize, lane: usize| -PI * (pack * LANES + lane) as f64 / (2 * bins) as f64;
    let twiddles = (0..bins / LANES).map(|pack| Pack {
        re: std::array::from_fn(|lane| angle(pack, lane).cos() as f32),
        im: std::array::from_fn(|lane| angle(pack, lane).sin() as f32),
    });
    let mut planner = FftPlanner::new();
    let plan = Arc::new(Plan {
        forward: planner.plan_fft_forward(bins),
        inverse: planner.plan_fft_inverse(bins),
        twiddles: twiddles.collect(),
    });
    plans.push(plan.clone());
    plan
}

/// The sine window: its squares at half overlap sum to one.
pub fn sine_window(size: usize) -> Vec<f32> {
    (0..size)
        .map(|n| (PI * (n as f64 + 0.5) / size as f64).sin() as f32)
        .collect()
}

impl Fourier {
    pub fn new(size: usize, order: Order) -> Self {
        let plan = plan(size / 2);
        let scratch = plan
            .forward
            .get_inplace_scratch_len()
            .max(plan.inverse.get_inplace_scratch_len());
        Self {
            order,
            plan,
            buffer: vec![Complex32::ZERO; size / 2],
            scratch: vec![Complex32::ZERO; scratch],
        }
    }

    /// The layers in a stack of this size's spectra.
    pub fn layers(&self) -> usize {
        self.buffer.len() / LANES
    }

    /// Puts the spectrum of `signal` into entry (i, j). A signal of half the size is padded with zeros.
    pub fn forward(&mut self, signal: &[f32], spectra: &mut Stack, i: usize, j: usize) {
        let (bins, layers) = (self.buffer.len(), self.layers());
        vectorised!(|simd| {
            let buffer: &mut [f32] = bytemuck::cast_slice_mut(&mut self.buffer);
            for (n, twiddle) in self.plan.twiddles.iter().enumerate() {
                let mut folded = Complex::real(load(simd, &signal[n * LANES..]));
                if signal.len() > bins {
                    folded.im = -load(simd, &signal[bins + n * LANES..]);
                }
                write(folded * twiddle.get(simd), buffer, n);
            }
        });
        self.plan
            .forward
            .process_with_scratch(&mut self.buffer, &mut self.scratch);
        vectorised!(|simd| {
            let buffer: &[f32] = bytemuck::cast_slice(&self.buffer);
            if self.order == Order::Any {
                for layer in 0..layers {
                    spectra[(layer, i, j)].set(read(simd, buffer, layer));
                }
                return;
            }
            for first in (0..layers).step_by(LANES) {
                let mut tile = [Complex::zero(simd); LANES];
                for (lane, run) in tile.iter_mut().enumerate() {
                    *run = read_run(simd, buffer, lane * layers + first);
                }
                for (n, value) in transpose(tile).into_iter().enumerate() {
                    spectra[(first + n, i, j)].set(value);
                }
            }
        });
    }

    /// Puts the signal of entry (i, j) into `signal`, or only its first half if that is all that fits.
    pub fn inverse(&mut self, spectra: &Stack, i: usize, j: usize, signal: &mut [f32]) {
        let (bins, layers) = (self.buffer.len(), self.layers());
        vectorised!(|simd| {
            let buffer: &mut [f32] = bytemuck::cast_slice_mut(&mut self.buffer);
            if self.order == Order::Any {
                for layer in 0..layers {
                    write(spectra[(layer, i, j)].get(simd), buffer, layer);
                }
                return;
            }
            for first in (0..layers).step_by(LANES) {
                let mut tile = [Complex::zero(simd); LANES];
                for (n, value) in tile.iter_mut().enumerate() {
                    *value = spectra[(first + n, i, j)].get(simd);
                }
                for (lane, run) in transpose(tile).into_iter().enumerate() {
                    write_run(run, buffer, lane * layers + first);
                }
            }
        });
        self.plan
            .inverse
            .process_with_scratch(&mut self.buffer, &mut self.scratch);
        vectorised!(|simd| {
            let buffer: &[f32] = bytemuck::cast_slice(&self.buffer);
            for (n, twiddle) in self.plan.twiddles.iter().enumerate() {
                let folded = read(simd, buffer, n) * twiddle.get(simd).conj() * (1.0 / bins as f32);
                folded.re.store_slice(&mut signal[n * LANES..][..LANES]);
                if signal.len() > bins {
                    (-folded.im).store_slice(&mut signal[bins + n * LANES..][..LANES]);
                }
            }
        });
    }
}

/// The `n`th sixteen of interleaved complex numbers.
#[inline(always)]
fn read<S: Simd>(simd: S, buffer: &[f32], n: usize) -> Complex<S> {
    let pairs = &buffer[2 * LANES * n..][..2 * LANES];
    let (re, im) = load(simd, pairs).deinterleave(load(simd, &pairs[LANES..]));
    Complex { re, im }
}

#[inline(always)]
fn write<S: Simd>(value: Complex<S>, buffer: &mut [f32], n: usize) {
    let (pairs, (low, high)) = (
        &mut buffer[2 * LANES * n..][..2 * LANES],
        value.re.interleave(value.im),
    );
    low.store_slice(&mut pairs[..LANES]);
    high.store_slice(&mut pairs[LANES..]);
}

/// Sixteen bins from `bin` up. The FFT gives the even bins, then the odd ones mirrored and conjugated.
#[inline(always)]
fn read_run<S: Simd>(simd: S, buffer: &[f32], bin: usize) -> Complex<S> {
    let even = load(simd, &buffer[bin..]);
    let odd = load(simd, &buffer[buffer.len() - LANES - bin..]).reverse();
    let ((even_re, even_im), (odd_im, odd_re)) = (even.deinterleave(even), odd.deinterleave(odd));
    Complex {
        re: even_re.zip_low(odd_re),
        im: even_im.zip_low(-odd_im),
    }
}

#[inline(always)]
fn write_run<S: Simd>(run: Complex<S>, buffer: &mut [f32], bin: usize) {
    let ((even_re, odd_re), (even_im, odd_im)) =
        (run.re.deinterleave(run.re), run.im.deinterleave(run.im));
    let mirror = buffer.len() - LANES - bin;
    even_re
        .zip_low(even_im)
        .store_slice(&mut buffer[bin..][..LANES]);
    (-odd_im)
        .zip_low(odd_re)
        .reverse()
        .store_slice(&mut buffer[mirror..][..LANES]);
}

/// Swaps lanes with rows, by four perfect shuffles.
#[inline(always)]
fn transpose<S: Simd>(mut tile: [Complex<S>; LANES]) -> [Complex<S>; LANES] {
    #[inline(always)]
    fn shuffle<S: Simd>(rows: [Real<S>; LANES]) -> [Real<S>; LANES] {
        let mut next = rows;
        for n in 0..LANES / 2 {
            (next[2 * n], next[2 * n + 1]) = rows[n].interleave(rows[n + LANES / 2]);
        }
        next
    }
    let (mut re, mut im) = ([tile[0].re; LANES], [tile[0].im; LANES]);
    for n in 0..LANES {
        (re[n], im[n]) = (tile[n].re, tile[n].im);
    }
    (re, im) = (
        shuffle(shuffle(shuffle(shuffle(re)))),
        shuffle(shuffle(shuffle(shuffle(im)))),
    );
    for n in 0..LANES {
        tile[n] = Complex {
            re: re[n],
            im: im[n],
        };
    }
    tile
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rising_bins_are_the_shifted_transform_and_invert() {
        let (size, mut random) = (1024, fastrand::Rng::with_seed(1));
        let signal: Vec<f32> = (0..size).map(|_| random.f32() - 0.5).collect();
        let mut fourier = Fourier::new(size, Order::Rising);
        let mut spectra = Stack::zeros(fourier.layers(), 1, 1);
        fourier.forward(&signal, &mut spectra, 0, 0);
        for bin in 0..size / 2 {
            let turn =
                |n: usize| (-PI * ((2 * bin + 1) * n % (2 * size)) as f64 / size as f64) as f32;
            let exact: Complex32 = (0..size)
                .map(|n| Complex32::from_polar(signal[n], turn(n)))
                .sum();
            assert!(
                (spectra.at_bin(bin, 0, 0) - exact).norm() < 1e-3,
                "bin {bin}"
            );
        }
        let mut back = vec![0.0; size];
        fourier.inverse(&spectra, 0, 0, &mut back);
        assert!(signal.iter().zip(&back).all(|(a, b)| (a - b).abs() < 1e-5));
    }
}
