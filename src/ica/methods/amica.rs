//! AMICA (Palmer et al. 2008): maximum likelihood, with each source's density learnt as well.
//!
//! A density is a mixture of generalized Gaussians. One pass over the data gives an EM step for the
//! densities and a Newton step for the matrix.

use fearless_simd::{Simd, prelude::*};

use crate::dsp::elementary::{exp, ln};
use crate::dsp::lanes::{LANES, Real, load, splat, vectorised};
use crate::ica::algebra::Matrices;
use crate::ica::descent::{COST_NOISE, newton};
use crate::ica::kernels::{RUN_FRAMES, Run};
use crate::ica::models::{Deviation, GeneralizedGaussian};
use crate::ica::moments::correlate;
use crate::ica::real::{Matrix, column, identity, log_determinant};
use crate::ica::report::{Convergence, Stop};
use crate::ica::signals::Signals;

/// Generalized Gaussians per source.
const PARTS: usize = 3;
/// The narrowest part, against a source's deviation. Digital silence would shrink one to nothing.
const MAX_PRECISION: f32 = 100.0;

/// Options of the adaptive-mixture method.
#[derive(Clone, Copy, Debug)]
pub struct Amica {
    /// The mixings that take turns in the recording, from 1 to 8. Each has its own sources.
    pub models: usize,
}

impl Default for Amica {
    fn default() -> Self {
        Self { models: 1 }
    }
}

/// One source's density.
#[derive(Clone, Debug)]
pub struct Density(pub [GeneralizedGaussian; PARTS]);

/// A density at sixteen samples.
struct Posterior<S: Simd> {
    log_density: Real<S>,
    parts: [Deviation<S>; PARTS],
    /// How likely each part is to have made the sample.
    shares: [Real<S>; PARTS],
}

/// Sums over one source.
#[derive(Clone, Default)]
struct Sums {
    log_density: f64,
    /// Of `g^2`. Where the density fits, this is the sum of `dg/dy`.
    squared_score: f64,
    /// Of `dg/dy - g^2`, which is large where a source is more peaked than any part can be.
    misfit: f64,
    /// For each part, weighted by its share: of 1, the score, the weight, the score times `u`, and cost times log.
    parts: [[f64; 5]; PARTS],
}

impl Density {
    /// A broad start for a source of unit variance.
    pub fn new() -> Self {
        let part = |centre| GeneralizedGaussian {
            share: 1.0 / PARTS as f32,
            centre,
            precision: 1.2,
            shape: 1.5,
        };
        Self([-0.8, 0.0, 0.8].map(part))
    }

    #[inline(always)]
    fn at<S: Simd>(&self, heights: [f32; PARTS], y: Real<S>) -> Posterior<S> {
        let parts = [self.0[0].at(y), self.0[1].at(y), self.0[2].at(y)];
        let (mut shares, mut top, mut total) =
            ([y; PARTS], splat(y.simd, f32::MIN), splat(y.simd, 0.0));
        for ((share, part), height) in shares.iter_mut().zip(&parts).zip(heights) {
            *share = -part.cost + height;
            top = top.max(*share);
        }
        for share in &mut shares {
            *share = exp(*share - top);
            total += *share;
        }
        let scale = total.recip();
        for share in &mut shares {
            *share *= scale;
        }
        Posterior {
            log_density: top + ln(total),
            parts,
            shares,
        }
    }

    /// Adds the log density of every sixteen samples to one of the `sums`.
    pub fn add_log_densities(&self, run: &Run, mask: &[f32], sums: &mut [f32]) {
        let heights = self.0.map(|part| part.log_height());
        vectorised!(|simd| {
            for (at, sum) in (0..RUN_FRAMES).step_by(LANES).zip(sums) {
                *sum += (self.at(heights, run.get(simd, at)).log_density * load(simd, &mask[at..]))
                    .reduce_sum();
            }
        })
    }

    /// Turns outputs into scores, and adds to the sums.
    fn score(&self, heights: [f32; PARTS], run: &mut Run, mask: &[f32], totals: &mut Sums) {
        vectorised!(|simd| {
            let zero = splat(simd, 0.0);
            let ([mut log_density, mut squared_score, mut misfit], mut sums) =
                ([zero; 3], [[zero; 5]; PARTS]);
            for at in (0..RUN_FRAMES).step_by(LANES) {
                let (posterior, mask) =
                    (self.at(heights, run.get(simd, at)), load(simd, &mask[at..]));
                let mut score = zero;
                for (n, sums) in sums.iter_mut().enumerate() {
                    let (part, share) = (posterior.parts[n], posterior.shares[n] * mask);
                    let (own, precision) = (part.weight * part.u, self.0[n].precision);
                    score = (share * own).mul_add(precision, score);
                    misfit =
                        (share * (part.slope - own * own)).mul_add(precision * precision, misfit);
                    let terms = [
                        splat(simd, 1.0),
                        own,
                        part.weight,
                        own * part.u,
                        part.cost * part.log,
                    ];
                    for (sum, term) in sums.iter_mut().zip(terms) {
                        *sum = share.mul_add(term, *sum);
                    }
                }
                run.set(at, score);
                squared_score = score.mul_add(score, squared_score);
                log_density = posterior.log_density.mul_add(mask, log_density);
            }
            totals.log_density += f64::from(log_density.reduce_sum());
            totals.squared_score += f64::from(squared_score.reduce_sum());
            totals.misfit += f64::from(misfit.reduce_sum());
            for (total, sum) in totals
                .parts
                .as_flattened_mut()
                .iter_mut()
                .zip(sums.as_flattened())
            {
                *total += f64::from(sum.reduce_sum());
            }
        })
    }

    /// The EM step, and a gradient step on each shape.
    fn learn(&mut self, sums: &Sums, frames: f64) {
        for (part, &[count, score, weight, pull, cost_log]) in self.0.iter_mut().zip(&sums.parts) {
            part.share = (count / frames).max(1e-6) as f32;
            if count < 1.0 {
                continue;
            }
            let shape = f64::from(part.shape);
            // The likelihood bends most in the shape at 1, and the step is scaled to match.
            let shape_step = 0.3 * shape * shape * (part.log_height_slope() - cost_log / count);
            part.centre += (score / weight) as f32 / part.precision;
            part.precision *= (count / pull).powf(shape.recip()) as f32;
            part.precision = part.precision.min(MAX_PRECISION);
            part.shape = (shape + shape_step.clamp(-0.2, 0.2)).clamp(1.0, 2.0) as f32;
        }
    }
}

/// Improves `w` and the densities on centred signals, which need not be white.
pub fn refine(
    signals: &Signals,
    w: &mut Matrix,
    densities: &mut [Density],
    stop: Stop,
) -> Convergence {
    // The ridge is for a source that is silent throughout a part of the data.
    let covariance = signals.covariance() + identity(signals.rows) * 1e-6;
    let frames = signals.frames as f64;
    let unit_variance = |w: &Matrix| w.over(&(w * &covariance).row_dots(w).sqrt());
    *w = unit_variance(w);
    let (mut before, mut size, mut convergence) = (f64::MIN, 0.5f64, stop.judge(0, f64::INFINITY));
    while !convergence.converged && convergence.iterations < stop.iterations {
        let heights: Vec<_> = densities
            .iter()
            .map(|density| density.0.map(|part| part.log_height()))
            .collect();
        let mut sums = vec![Sums::default(); densities.len()];
        let moment = correlate(signals.blocks(), w, signals.rows, |row, run, mask| {
            densities[row].score(heights[row], run, mask, &mut sums[row]);
        });
        let likelihood = log_determinant(w)
            + sums
                .iter()
                .map(|sums| sums.log_density / frames)
                .sum::<f64>();
        size = if likelihood < before - COST_NOISE {
            (size / 2.0).max(0.01)
        } else {
            (size * 1.2).min(1.0)
        };

        let slopes = column(
            sums.iter()
                .map(|sums| (sums.squared_score + sums.misfit.max(0.0)) / frames),
        );
        let hessian = w.map_with_location(|i, _, _| slopes[i].max(1.05));
        let step = newton(&(moment * w.transpose() - identity(w.nrows())), &hessian).off_diagonal();
        *w = unit_variance(&(&*w - &step * &*w * size.min(0.3 / step.amax())));
        densities
            .iter_mut()
            .zip(&sums)
            .for_each(|(density, sums)| density.learn(sums, frames));

        // The matrix can rest while the densities are still on their way.
        let gain = (likelihood - before).abs() / w.nrows() as f64;
        convergence = stop.judge(
            convergence.iterations + 1,
            step.amax().max((10.0 * gain).min(1.0)),
        );
        before = likelihood;
    }
    convergence
}
