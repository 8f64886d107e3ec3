//! Fourier transforms between real signals and the entries of a [`Stack`].
//!
//! Bin `k` of `size` samples lies at `(k + 1/2) / size` cycles per sample. The half-bin shift gives
//! exactly `size / 2` complex bins, with no special cases at either end, from one complex FFT of that
//! length. Products of spectra are convolutions that wrap round with a change of sign.

use std::f64::consts::PI;
use std::sync::{Arc, LazyLock};

use bytemuck::cast_slice_mut;
use fearless_simd::{Simd, prelude::*};

use parking_lot::Mutex;
use rustfft::{Fft, FftDirection, FftPlanner, FftPlannerScalar};

use super::lanes::{Complex, LANES, LEVEL, Line, Pack, Real, load, splat, vectorised};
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
#[derive(Clone)]
pub struct Fourier {
    order: Order,
    plan: Arc<Plan>,
    /// Interleaved complex numbers.
    buffer: Vec<Line>,
    scratch: Vec<Line>,
}

struct Plan {
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
    /// The half-bin shift.
    twiddles: Vec<Pack>,
    sine_window: Arc<[f32]>,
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
    let fft = |direction| {
        if LEVEL.is_fallback() {
            FftPlannerScalar::new().plan_fft(bins, direction)
        } else {
            FftPlanner::new().plan_fft(bins, direction)
        }
    };
    let plan = Arc::new(Plan {
        forward: fft(FftDirection::Forward),
        inverse: fft(FftDirection::Inverse),
        twiddles: twiddles.collect(),
        sine_window: sine_window(2 * bins).into(),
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
            buffer: Line::zeros(size / LANES),
            scratch: Line::zeros((2 * scratch).div_ceil(LANES)),
        }
    }

    /// The [`sine_window`] of this size.
    pub fn sine_window(&self) -> Arc<[f32]> {
        self.plan.sine_window.clone()
    }

    /// The layers in a stack of this size's spectra.
    pub fn layers(&self) -> usize {
        self.buffer.len() / 2
    }

    /// Zeros for a matrix of this size's spectra.
    pub fn stack(&self, height: usize, width: usize) -> Stack {
        Stack::zeros(self.layers(), height, width)
    }

    /// [`Self::forward`] for each entry, row by row.
    pub fn forward_all(&mut self, signals: impl Iterator<Item: AsRef<[f32]>>, spectra: &mut Stack) {
        let width = spectra.width;
        for (n, signal) in signals.enumerate() {
            self.forward(signal.as_ref(), spectra, n / width, n % width);
        }
    }

    /// [`Self::inverse`] for each entry. A row's signals follow one another.
    pub fn inverse_all(&mut self, spectra: &Stack, rows: &mut [Vec<f32>]) {
        for (i, row) in rows.iter_mut().enumerate() {
            let length = row.len() / spectra.width;
            for (j, signal) in row.chunks_exact_mut(length).enumerate() {
                self.inverse(spectra, i, j, signal);
            }
        }
    }

    /// Puts the spectrum of `signal` into entry (i, j). A signal of half the size is padded with zeros.
    pub fn forward(&mut self, signal: &[f32], spectra: &mut Stack, i: usize, j: usize) {
        let (layers, plan) = (self.layers(), &*self.plan);
        let (early, late) = signal.as_chunks::<LANES>().0.split_at(layers);
        vectorised!(|simd| {
            let each = self
                .buffer
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(&plan.twiddles)
                .zip(early);
            if late.is_empty() {
                for ((pairs, twiddle), early) in each {
                    write(twiddle.get(simd) * load(simd, early), pairs);
                }
            } else {
                for (((pairs, twiddle), early), late) in each.zip(late) {
                    let folded = Complex {
                        re: load(simd, early),
                        im: -load(simd, late),
                    };
                    write(folded * twiddle.get(simd), pairs);
                }
            }
        });
        let (buffer, scratch) = (
            cast_slice_mut(&mut self.buffer),
            cast_slice_mut(&mut self.scratch),
        );
        plan.forward.process_with_scratch(buffer, scratch);
        vectorised!(|simd| {
            let (first, stride) = (i * spectra.width + j, spectra.height * spectra.width);
            let (entry, buffer) = (&mut spectra.packs_mut()[first..], &self.buffer[..]);
            if self.order == Order::Any {
                for (layer, pairs) in buffer.as_chunks().0.iter().enumerate() {
                    entry[layer * stride].set(read(simd, pairs));
                }
                return;
            }
            for first in (0..layers).step_by(LANES) {
                let [mut re, mut im] = [[splat(simd, 0.0); LANES]; 2];
                for lane in 0..LANES {
                    let run = read_run(simd, buffer, (lane * layers + first) / LANES);
                    (re[lane], im[lane]) = (run.re, run.im);
                }
                let (re, im) = (transpose(re), transpose(im));
                for n in 0..LANES {
                    entry[(first + n) * stride].set(Complex {
                        re: re[n],
                        im: im[n],
                    });
                }
            }
        });
    }

    /// Puts the signal of entry (i, j) into `signal`, or only its first half if that is all that fits.
    pub fn inverse(&mut self, spectra: &Stack, i: usize, j: usize, signal: &mut [f32]) {
        let (layers, plan) = (self.layers(), &*self.plan);
        vectorised!(|simd| {
            let (first, stride) = (i * spectra.width + j, spectra.height * spectra.width);
            let (entry, buffer) = (&spectra.packs()[first..], &mut self.buffer[..]);
            if self.order == Order::Any {
                for (layer, pairs) in buffer.as_chunks_mut().0.iter_mut().enumerate() {
                    write(entry[layer * stride].get(simd), pairs);
                }
                return;
            }
            for first in (0..layers).step_by(LANES) {
                let [mut re, mut im] = [[splat(simd, 0.0); LANES]; 2];
                for n in 0..LANES {
                    let value = entry[(first + n) * stride].get(simd);
                    (re[n], im[n]) = (value.re, value.im);
                }
                let (re, im) = (transpose(re), transpose(im));
                for lane in 0..LANES {
                    let run = Complex {
                        re: re[lane],
                        im: im[lane],
                    };
                    write_run(run, buffer, (lane * layers + first) / LANES);
                }
            }
        });
        let (buffer, scratch) = (
            cast_slice_mut(&mut self.buffer),
            cast_slice_mut(&mut self.scratch),
        );
        plan.inverse.process_with_scratch(buffer, scratch);
        vectorised!(|simd| {
            let (early, late) = signal.as_chunks_mut::<LANES>().0.split_at_mut(layers);
            let scale = 1.0 / (layers * LANES) as f32;
            let each = self
                .buffer
                .as_chunks()
                .0
                .iter()
                .zip(&plan.twiddles)
                .zip(early);
            for (n, ((pairs, twiddle), early)) in each.enumerate() {
                let folded = read(simd, pairs) * twiddle.get(simd).conj();
                (folded.re * scale).store_array(early);
                if let Some(late) = late.get_mut(n) {
                    (folded.im * -scale).store_array(late);
                }
            }
        });
    }
}

/// Sixteen interleaved complex numbers.
#[inline(always)]
fn read<S: Simd>(simd: S, [low, high]: &[Line; 2]) -> Complex<S> {
    let (re, im) = low.get(simd).deinterleave(high.get(simd));
    Complex { re, im }
}

#[inline(always)]
fn write<S: Simd>(value: Complex<S>, [low, high]: &mut [Line; 2]) {
    let pairs = value.re.interleave(value.im);
    low.set(pairs.0);
    high.set(pairs.1);
}

/// The `n`th sixteen bins. The FFT gives the even bins, then the odd ones mirrored and conjugated.
#[inline(always)]
fn read_run<S: Simd>(simd: S, buffer: &[Line], n: usize) -> Complex<S> {
    let (even, odd) = (
        buffer[n].get(simd),
        buffer[buffer.len() - 1 - n].get(simd).reverse(),
    );
    let ((even_re, even_im), (odd_im, odd_re)) = (even.deinterleave(even), odd.deinterleave(odd));
    Complex {
        re: even_re.zip_low(odd_re),
        im: even_im.zip_low(-odd_im),
    }
}

#[inline(always)]
fn write_run<S: Simd>(run: Complex<S>, buffer: &mut [Line], n: usize) {
    let ((even_re, odd_re), (even_im, odd_im)) =
        (run.re.deinterleave(run.re), run.im.deinterleave(run.im));
    buffer[n].set(even_re.zip_low(even_im));
    buffer[buffer.len() - 1 - n].set((-odd_im).zip_low(odd_re).reverse());
}

/// Swaps lanes with rows, by four perfect shuffles.
#[inline(always)]
fn transpose<S: Simd>(rows: [Real<S>; LANES]) -> [Real<S>; LANES] {
    #[inline(always)]
    fn shuffle<S: Simd>(rows: [Real<S>; LANES]) -> [Real<S>; LANES] {
        let mut next = rows;
        for n in 0..LANES / 2 {
            (next[2 * n], next[2 * n + 1]) = rows[n].interleave(rows[n + LANES / 2]);
        }
        next
    }
    shuffle(shuffle(shuffle(shuffle(rows))))
}

#[cfg(test)]
mod tests {
    use num_complex::Complex32;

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
