//! Sixteen numbers at a time, on the widest SIMD unit that the processor has.
//!
//! [`Lanes`], [`Line`] and [`Pack`] are what is stored. Inside [`vectorised!`] they load into [`Real`] and
//! [`Complex`], which have the usual operators. Complex numbers keep their real and imaginary parts
//! apart, so arithmetic needs no shuffles.

use std::ops::{Add, Mul, Sub};
use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, Simd, f32x16, prelude::*};
use num_complex::Complex32;

/// The numbers in a pack.
pub const LANES: usize = 16;

/// Keeps a quotient finite when both of its terms are zero. Far below any real signal's power.
pub const TINY: f32 = 1e-30;

/// Sixteen real numbers.
pub type Lanes = [f32; LANES];

/// Sixteen real numbers in registers.
pub type Real<S> = f32x16<S>;

/// The best instruction set at hand, or the lower one that `UNBABBLE_SIMD` names.
pub static LEVEL: LazyLock<Level> = LazyLock::new(|| {
    let best = Level::new();
    match std::env::var("UNBABBLE_SIMD").as_deref() {
        #[cfg(target_arch = "x86_64")]
        Ok("avx2") => best.as_avx2().map_or(best, Level::Avx2),
        #[cfg(feature = "scalar")]
        Ok("off") => Level::fallback(),
        Ok("baseline") => Level::baseline(),
        _ => best,
    }
});

/// The instruction set that the hot loops run on.
pub fn simd_name() -> &'static str {
    match *LEVEL {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => "AVX-512",
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => "AVX2",
        #[cfg(target_arch = "aarch64")]
        Level::Neon(_) => "NEON",
        level if level.is_fallback() => "no SIMD",
        _ => "baseline",
    }
}

/// Compiles a block once per instruction set and runs the one for [`LEVEL`].
///
/// Whatever the block calls must be `#[inline(always)]` to get the same instructions. It sees outer
/// variables through pointers, and loads them again after every store: bind those of hot loops inside it.
macro_rules! vectorised {
    (|$simd:pat_param| $body:expr) => {
        fearless_simd::dispatch!(*$crate::dsp::lanes::LEVEL, $simd => $body)
    };
}
pub(crate) use vectorised;

/// The same number in every lane.
#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> Real<S> {
    Real::splat(simd, value)
}

/// The first sixteen numbers of a slice.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32]) -> Real<S> {
    Real::from_slice(simd, &values[..LANES])
}

/// The same, with zeros for what the slice lacks.
#[inline(always)]
pub fn load_padded<S: Simd>(simd: S, values: &[f32]) -> Real<S> {
    if values.len() >= LANES {
        return load(simd, values);
    }
    let mut padded = [0.0; LANES];
    padded[..values.len()].copy_from_slice(values);
    load(simd, &padded)
}

/// Sixteen real numbers on a cache line of their own, for tables: loads and stores across two lines are slow.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub Lanes);

impl Line {
    pub fn zeros(count: usize) -> Vec<Self> {
        vec![Self::default(); count]
    }

    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S) -> Real<S> {
        load(simd, &self.0)
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, value: Real<S>) {
        value.store_array(&mut self.0);
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, value: Real<S>) {
        self.set(self.get(value.simd) + value);
    }

    /// `self += a * b`
    #[inline(always)]
    pub fn add_product<S: Simd>(&mut self, a: Real<S>, b: Real<S>) {
        self.set(a.mul_add(b, self.get(a.simd)));
    }
}

/// Sixteen complex numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C, align(64))]
pub struct Pack {
    pub re: Lanes,
    pub im: Lanes,
}

impl Pack {
    #[inline(always)]
    pub fn at(&self, lane: usize) -> Complex32 {
        Complex32::new(self.re[lane], self.im[lane])
    }

    /// Starts to bring this into the cache, where the processor can be told to.
    #[inline(always)]
    pub fn fetch(&self) {
        #[cfg(target_arch = "x86_64")]
        for half in [&self.re, &self.im] {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: it is only a hint, and every x86-64 processor has the instruction.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(half.as_ptr().cast()) }
        }
    }

    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S) -> Complex<S> {
        Complex {
            re: load(simd, &self.re),
            im: load(simd, &self.im),
        }
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, value: Complex<S>) {
        value.re.store_array(&mut self.re);
        value.im.store_array(&mut self.im);
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, value: Complex<S>) {
        self.set(self.get(value.re.simd) + value);
    }
}

/// Sixteen complex numbers in registers.
#[derive(Clone, Copy)]
pub struct Complex<S: Simd> {
    pub re: Real<S>,
    pub im: Real<S>,
}

impl<S: Simd> Complex<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self::real(splat(simd, 0.0))
    }

    #[inline(always)]
    pub fn real(re: Real<S>) -> Self {
        Self {
            re,
            im: splat(re.simd, 0.0),
        }
    }

    #[inline(always)]
    pub fn conj(self) -> Self {
        Self {
            re: self.re,
            im: -self.im,
        }
    }

    #[inline(always)]
    pub fn times_i(self) -> Self {
        Self {
            re: -self.im,
            im: self.re,
        }
    }

    /// The squared magnitude.
    #[inline(always)]
    pub fn power(self) -> Real<S> {
        self.re.mul_add(self.re, self.im * self.im)
    }

    /// `self + a * b`
    #[inline(always)]
    pub fn plus_product(self, a: Self, b: Self) -> Self {
        Self {
            re: (-a.im).mul_add(b.im, a.re.mul_add(b.re, self.re)),
            im: a.im.mul_add(b.re, a.re.mul_add(b.im, self.im)),
        }
    }
}

impl<S: Simd> Add for Complex<S> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self {
            re: self.re + other.re,
            im: self.im + other.im,
        }
    }
}

impl<S: Simd> Sub for Complex<S> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self {
            re: self.re - other.re,
            im: self.im - other.im,
        }
    }
}

impl<S: Simd> Mul for Complex<S> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self {
            re: self.re.mul_sub(other.re, self.im * other.im),
            im: self.re.mul_add(other.im, self.im * other.re),
        }
    }
}

impl<S: Simd> Mul<Real<S>> for Complex<S> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: Real<S>) -> Self {
        Self {
            re: self.re * factor,
            im: self.im * factor,
        }
    }
}

impl<S: Simd> Mul<f32> for Complex<S> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: f32) -> Self {
        Self {
            re: self.re * factor,
            im: self.im * factor,
        }
    }
}

/// The inner product of two slices whose length is a multiple of [`LANES`].
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    vectorised!(|simd| sum_of_products(simd, a, b))
}

/// The same inside a [`vectorised!`] block.
#[inline(always)]
pub fn sum_of_products<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    // Two sums in turn, so that each need not wait for the last.
    let mut sums = [splat(simd, 0.0); 2];
    for (a, b) in a.chunks_exact(LANES).zip(b.chunks_exact(LANES)) {
        sums = [sums[1], load(simd, a).mul_add(load(simd, b), sums[0])];
    }
    (sums[0] + sums[1]).reduce_sum()
}

/// The mean square of a slice whose length is a multiple of [`LANES`].
pub fn mean_square(signal: &[f32]) -> f32 {
    dot(signal, signal) / signal.len() as f32
}

/// `sum += gain * addend`
pub fn add_scaled(sum: &mut [f32], gain: f32, addend: &[f32]) {
    vectorised!(|_| {
        for (sum, addend) in sum.iter_mut().zip(addend) {
            *sum += gain * addend;
        }
    })
}

/// `product = a * b`, number by number.
pub fn multiply(product: &mut [f32], a: &[f32], b: &[f32]) {
    vectorised!(|_| {
        for ((product, a), b) in product.iter_mut().zip(a).zip(b) {
            *product = a * b;
        }
    })
}
