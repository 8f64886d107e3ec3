//! Where a sound comes from, without any geometry: its time differences of arrival (TDOA).

use nalgebra::{Matrix2, Vector2};

use crate::dsp::elementary::cis;
use crate::dsp::lanes::{Complex, LANES, Lanes, load};
use crate::dsp::stack::{Stack, tabulate};
use crate::separator::plan::Plan;

const SOUND_M_PER_S: f32 = 343.0;

/// The direct sound's delay at each mic, in the learner's frames and up to a common offset.
/// It is NaN at a mic that was not in use.
#[derive(Clone, Debug, Default)]
pub struct Tdoa(pub Vec<f32>);

impl Tdoa {
    /// A made-up place, far from any real one on a small array and from that of another `seed`.
    pub fn nowhere(mics: usize, seed: usize) -> Self {
        let delay = |mic: usize| ((mic * mic + mic) * (5 + 2 * seed) % 41) as f32;
        Self((0..mics).map(delay).collect())
    }

    /// How much later each mic hears `other`, less the mean of that. NaN where either is unknown.
    fn offsets<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = f32> + 'a {
        let raw = || other.0.iter().zip(&self.0).map(|(a, b)| a - b);
        let mean = known_mean(raw());
        raw().map(move |offset| offset - mean)
    }

    /// The root-mean-square difference of the delays.
    pub fn distance(&self, other: &Self) -> f32 {
        known_mean(self.offsets(other).map(|offset| offset * offset)).sqrt()
    }

    /// The distance from a sound that reaches all mics at once: at most the array's radius.
    pub fn spread(&self) -> f32 {
        self.distance(&Self(vec![0.0; self.0.len()]))
    }

    /// Moves a share of the way to `other`, and takes from it the delays not yet known.
    pub fn approach(&mut self, other: &Self, share: f32) {
        let shift = known_mean(other.0.iter().zip(&self.0).map(|(a, b)| a - b));
        let targets = other.0.iter().map(|delay| delay - shift);
        for (own, target) in self.0.iter_mut().zip(targets) {
            if own.is_nan() {
                *own = target;
            } else if !target.is_nan() {
                *own += share * (target - *own);
            }
        }
    }

    /// The direction of arrival, in degrees, of the plane wave that best explains the delays, if the mics' positions are known.
    ///
    /// A line of mics cannot tell its two sides apart: the answer is then on the side of positive y, or x.
    pub fn azimuth_deg(&self, plan: &Plan) -> Option<f32> {
        let (positions_m, rate_hz) = (plan.positions_m.as_ref()?, plan.rate.0);
        let mics = positions_m.iter().zip(&self.0);
        let known = mics.filter(|(_, delay)| !delay.is_nan());
        let centre = [0, 1].map(|axis| known_mean(known.clone().map(|(p, _)| p[axis])));
        let (mut normal, mut right) = (Matrix2::zeros(), Vector2::zeros());
        for (p, delay) in known {
            let offset = Vector2::new(p[0] - centre[0], p[1] - centre[1]);
            normal += offset * offset.transpose();
            right -= offset * (delay * SOUND_M_PER_S / rate_hz);
        }
        let size: f32 = normal.trace();
        let towards = if normal.determinant() > 1e-3 * size * size {
            normal.try_inverse().unwrap_or_default() * right
        } else {
            let along = right / size;
            let longest = usize::from(normal.m22 > normal.m11);
            let line = normal.column(longest).normalize();
            let across = Vector2::new(-line.y, line.x);
            let side = across[usize::from(across.y.abs() > 1e-3)];
            along + across * (1.0 - along.norm_squared()).max(0.0).sqrt().copysign(side)
        };
        let azimuth = towards.y.atan2(towards.x).to_degrees().rem_euclid(360.0);
        azimuth.is_finite().then_some(azimuth)
    }
}

fn known_mean(values: impl Iterator<Item = f32>) -> f32 {
    let known = values.filter(|v| !v.is_nan());
    let (sum, count) = known.fold((0.0, 0), |(sum, count), v| (sum + v, count + 1));
    sum / count.max(1) as f32
}

/// The steering vectors `exp(-2 pi i f tdoa)` of the direct sounds, against the first mic: mics by places, in an
/// ordered spectrum whose rate is `factor` times the learner's.
pub fn steering(tdoas: &[&Tdoa], mics: &[usize], window: usize, factor: usize) -> Stack {
    let lag = |n: usize| {
        let delays = &tdoas[n % tdoas.len()].0;
        let first = mics.iter().map(|&mic| delays[mic]).find(|d| !d.is_nan());
        delays[mics[n / tdoas.len()]] - first.unwrap_or(0.0)
    };
    let lags: Vec<f32> = (0..mics.len() * tdoas.len()).map(lag).collect();
    let (layers, step) = (window / 2 / LANES, factor as f32 / window as f32);
    let lowest: Lanes = std::array::from_fn(|lane| (lane * layers) as f32 + 0.5);
    let shape = (layers, mics.len(), tdoas.len());
    tabulate!(shape, |simd, layer, mic, talker| {
        match lags[mic * tdoas.len() + talker] {
            lag if lag.is_nan() => Complex::zero(simd),
            lag => cis((load(simd, &lowest) + layer as f32) * (-step * lag)),
        }
    })
}
