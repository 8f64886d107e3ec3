//! Elementary functions, sixteen at a time, to about single precision.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, PI};

use fearless_simd::{Simd, prelude::*};

use super::lanes::{Complex, Real, splat};

const MANTISSA_BITS: u32 = 23;
/// Adding this rounds to a whole number, and leaves that in the lowest bits.
const ROUNDER: f32 = (3 << (MANTISSA_BITS - 1)) as f32;

/// Levels off below -40, so that products of results are never subnormal, which is slow.
#[inline(always)]
pub fn exp<S: Simd>(x: Real<S>) -> Real<S> {
    let x = x.max(-40.0).min(80.0);
    let shifted = x.mul_add(LOG2_E, ROUNDER);
    let rest = (shifted - ROUNDER).mul_add(-LN_2, x);
    let taylor = [
        1.0 / 720.0,
        1.0 / 120.0,
        1.0 / 24.0,
        1.0 / 6.0,
        0.5,
        1.0,
        1.0,
    ];
    Real::from_bits(polynomial(taylor, rest).to_bits() + (shifted.to_bits() << MANTISSA_BITS))
}

/// For positive, normal numbers.
#[inline(always)]
pub fn ln<S: Simd>(x: Real<S>) -> Real<S> {
    // x = 2^exponent * near_one, and ln(near_one) = 2 atanh(ratio).
    let exponent = (x.to_bits() - FRAC_1_SQRT_2.to_bits()).cast_signed() >> MANTISSA_BITS;
    let near_one = Real::from_bits(x.to_bits() - (exponent << MANTISSA_BITS).cast_unsigned());
    let ratio = (near_one - 1.0) / (near_one + 1.0);
    let series = polynomial([2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0], ratio * ratio);
    exponent.to_float::<Real<S>>().mul_add(LN_2, series * ratio)
}

/// The point that is this many turns round the unit circle.
#[inline(always)]
pub fn cis<S: Simd>(turns: Real<S>) -> Complex<S> {
    // The series are for half the angle, which is within a quarter turn of zero.
    let half = (turns - ((turns + ROUNDER) - ROUNDER)) * PI;
    let sines = [1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0];
    let cosines = [1.0 / 40_320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0];
    let sine = polynomial(sines, half * half) * half;
    Complex {
        re: sine.mul_add(sine * -2.0, 1.0),
        im: (sine + sine) * polynomial(cosines, half * half),
    }
}

/// The highest power comes first.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(coefficients: [f32; N], x: Real<S>) -> Real<S> {
    let mut sum = splat(x.simd, coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dsp::lanes::vectorised;

    #[test]
    fn turns_agree_with_the_standard_library() {
        for turns in (-3000..3000).map(|n| n as f32 / 128.0) {
            let (re, im) = vectorised!(|simd| {
                let point = cis(splat(simd, turns));
                (point.re[0], point.im[0])
            });
            let (sine, cosine) = (turns.fract() * 2.0 * PI).sin_cos();
            assert!((re - cosine).hypot(im - sine) < 1e-4, "{turns}");
        }
    }

    #[test]
    fn powers_and_logarithms_agree_with_the_standard_library() {
        for x in (-3900..7900).map(|n| n as f32 / 100.0) {
            let (power, log) =
                vectorised!(|simd| (exp(splat(simd, x))[0], ln(splat(simd, x.exp()))[0]));
            assert!((power / x.exp() - 1.0).abs() < 5e-6, "exp {x}");
            assert!((log - x).abs() < 3e-7 * (1.0 + x.abs()), "ln of exp {x}");
        }
    }
}
