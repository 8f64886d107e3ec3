//! The sparse linear model of [`crate::sparse`] at every bin and time, with what echoes need on top.
//!
//! A talker's atom `a a'` becomes a full-rank spatial covariance `R` (Duong et al. 2010), so the mics have
//! the covariance `C = sum v R + noise`. A variance `v` draws on its neighbours and on the voice's
//! [`Nmf`], since one spectrum cannot settle more variances than there are mics.

use fearless_simd::prelude::*;

use super::cacgmm;
use super::grid::Grid;
use super::hermitian::{Hermitian, column, for_mics, normalised};
use super::nmf::Nmf;
use crate::dsp::lanes::{splat, vectorised};
use crate::dsp::stack::Stack;
use crate::separator::settings::MAX_TALKERS;
use crate::sparse::Weights;
use crate::sparse::reweight::Reweighted;

/// The power that no talker need explain, where the usual power is 1.
const NOISE: f32 = 1e-5;
const LEAST_POWER: f32 = 1e-7;
/// How much each neighbour in time and frequency counts towards a variance.
const NEIGHBOUR_WEIGHT: f32 = 0.1;
/// Steps that fit the NMF to the first guess.
const NMF_STEPS: usize = 25;

pub struct FullRankModel<'a> {
    spectra: &'a Stack,
    /// The dictionary: each talker's `R`.
    pub covariances: Vec<Stack>,
    variances: Grid,
    powers: Grid,
    nmf: Vec<Nmf>,
    /// Each talker's spectra at the first mic, as of the last solve.
    pub talkers: Stack,
}

impl<'a> FullRankModel<'a> {
    /// Starts from a guess at each talker's spectra.
    pub fn new(spectra: &'a Stack, guess: Stack) -> Self {
        let mut powers = Grid::powers(&guess);
        let mut shares = powers.clone();
        vectorised!(|simd| {
            let points = powers.cells.chunks_exact_mut(guess.width);
            for (powers, shares) in points.zip(shares.cells.chunks_exact_mut(guess.width)) {
                let mut total = splat(simd, 0.0);
                for power in powers.iter_mut() {
                    power.add(splat(simd, LEAST_POWER));
                    total += power.get(simd);
                }
                for (share, power) in shares.iter_mut().zip(powers) {
                    share.set(power.get(simd) * power.get(simd) / (total * total));
                }
            }
        });
        let mut model = Self {
            spectra,
            covariances: cacgmm::covariances(spectra, &shares),
            nmf: (0..guess.width)
                .map(|talker| Nmf::new(&powers, talker))
                .collect(),
            variances: shares,
            powers,
            talkers: guess,
        };
        model.reweight();
        (0..NMF_STEPS).for_each(|_| model.step_nmf());
        model
    }

    /// Each talker's power as the mean of the mics has it. The first mic may face away from them.
    pub fn heard_powers(&self) -> Grid {
        let mut powers = Grid::powers(&self.talkers);
        vectorised!(|simd| {
            for layer in 0..powers.layers {
                let cells = powers.layer_mut(layer).iter_mut();
                for (power, covariance) in cells.zip(self.covariances.iter().cycle()) {
                    power.set(power.get(simd) / covariance[(layer, 0, 0)].get(simd).re);
                }
            }
        });
        powers
    }

    fn step_nmf(&mut self) {
        for nmf in &mut self.nmf {
            nmf.follow(&self.powers, &mut self.variances);
        }
    }

    /// Solves every point. Gives each talker's `sum v C^-1` and `sum v l l'`.
    fn solve_for<const M: usize>(&mut self, weights: Weights) -> Vec<[Stack; 2]> {
        let (layers, talkers) = (self.spectra.layers, self.covariances.len());
        let mut moments = vec![[Stack::zeros(layers, M, M), Stack::zeros(layers, M, M)]; talkers];
        vectorised!(|simd| {
            let zero = Hermitian::<_, M>::scalar(simd, 0.0);
            for layer in 0..layers {
                let (mut atoms, mut sums) = ([zero; MAX_TALKERS], [[zero; 2]; MAX_TALKERS]);
                for (atom, covariance) in atoms.iter_mut().zip(&self.covariances) {
                    *atom = Hermitian::load(simd, covariance, layer);
                }
                for (time, mics) in self.spectra.layer(layer).chunks_exact(M).enumerate() {
                    let variances = self.variances.at(layer, time);
                    let mut covariance = Hermitian::scalar(simd, NOISE);
                    for (atom, variance) in atoms.iter().zip(variances) {
                        covariance.add_scaled(variance.get(simd), atom);
                    }
                    let (inverse, _) = covariance.inverse();
                    let multipliers = inverse.times(&column(simd, mics));
                    let outer = Hermitian::outer(&multipliers);
                    for (j, power) in self.powers.at_mut(layer, time).iter_mut().enumerate() {
                        let (atom, variance) = (&atoms[j], variances[j].get(simd));
                        // A full-rank atom has M coefficients, which share one variance.
                        let pull = outer.dot(atom) * (1.0 / M as f32);
                        let precision = inverse.dot(atom) * (1.0 / M as f32);
                        power.set(weights.power(variance, pull, precision).max(LEAST_POWER));
                        sums[j][0].add_scaled(variance, &inverse);
                        sums[j][1].add_scaled(variance, &outer);
                        self.talkers[(layer, time, j)].set(atom.times(&multipliers)[0] * variance);
                    }
                }
                for (sums, moments) in sums.iter().zip(&mut moments) {
                    sums[0].store(&mut moments[0], layer);
                    sums[1].store(&mut moments[1], layer);
                }
            }
        });
        moments
    }
}

impl Reweighted for FullRankModel<'_> {
    /// Also takes half of the dictionary learner's Newton step on every column of a square root of each `R`.
    fn solve(&mut self, weights: Weights) {
        let moments = for_mics!(self.spectra.width, Self::solve_for(self, weights));
        for (covariance, [curvature, scatter]) in self.covariances.iter_mut().zip(moments) {
            let step = curvature.inverse(1e-6).product(&scatter).plus_identity(1.0);
            // Through a square root, so that rounding cannot make it indefinite.
            let root = step.product(&covariance.cholesky(0.0));
            *covariance = normalised(root.product_with_adjoint(&root));
        }
    }

    fn reweight(&mut self) -> bool {
        self.variances.smooth(&self.powers, NEIGHBOUR_WEIGHT);
        std::mem::swap(&mut self.variances, &mut self.powers);
        self.step_nmf();
        false
    }
}
