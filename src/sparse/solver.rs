//! Sparse coefficients for a known dictionary.

use nalgebra::{DMatrix, DVector};

use super::input::{Error, Number, expect_within, unit_columns};
use super::posterior::Posterior;
use super::reweight::{Reweighted, Weights};
use crate::ica::models::ScaleMixture;

/// Added to every power, in units of the noise, so that the cost has a lower bound.
const LEAST_POWER: f64 = 1e-3;

/// Finds a signal's sparse coefficients. The scales of the signal and of each atom do not matter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Solver {
    /// The MAP estimate, or the mean of the variational posterior.
    pub weights: Weights,
    /// `Gaussian` costs the logarithm of each power, and is the sparser. `Laplace` costs the 1-norm.
    pub prior: ScaleMixture,
    /// The noise's share of the signal's power, from 1e-8 to 1.
    pub noise: f64,
    /// The most steps to take.
    pub steps: usize,
    /// Stops when a step moves the coefficients by less than this share of their length.
    pub tolerance: f64,
}

/// What a [`Solver`] found.
#[derive(Clone, Debug, PartialEq)]
pub struct Solution<T: Number> {
    /// One for each atom.
    pub coefficients: DVector<T>,
    /// The cost after each step, which never rises: the negative log posterior, or the variational free
    /// energy, up to a constant.
    pub costs: Vec<f64>,
    /// Whether it stopped at the tolerance, and not for lack of steps.
    pub converged: bool,
}

impl Solver {
    /// The MAP estimate under the Laplace prior, which has no local minima, for a signal with hardly any noise.
    pub fn focuss() -> Self {
        Self {
            weights: Weights::Map,
            prior: ScaleMixture::Laplace,
            noise: 1e-6,
            steps: 1000,
            tolerance: 1e-6,
        }
    }

    /// Sparse Bayesian learning, under the Gaussian prior. It finds the sparsest solution more often.
    pub fn bayesian() -> Self {
        Self {
            weights: Weights::Variational,
            prior: ScaleMixture::Gaussian,
            ..Self::focuss()
        }
    }

    /// Explains `signal` by few columns of `dictionary`, which has up to 1024 rows and 8192 columns.
    pub fn solve<T: Number>(
        &self,
        dictionary: &DMatrix<T>,
        signal: &DVector<T>,
    ) -> Result<Solution<T>, Error> {
        let ((rows, atoms), entries) = (dictionary.shape(), signal.len());
        expect_within("the number of rows", rows as f64, 1.0, 1024.0)?;
        expect_within("the number of atoms", atoms as f64, 1.0, 8192.0)?;
        expect_within("the noise's share", self.noise, 1e-8, 1.0)?;
        if entries != rows {
            return Err(Error::Shape { rows, entries });
        }
        let (dictionary, lengths) = unit_columns(dictionary.clone())?;
        let (signal, level) = unit_columns(DMatrix::from_column_slice(rows, 1, signal.as_slice()))?;
        let mut descent = Descent {
            solver: self,
            atoms: dictionary,
            signal: signal.column(0).into(),
            noise: self.noise / rows as f64,
            variances: DVector::repeat(atoms, 1.0 / atoms as f64),
            powers: DVector::zeros(atoms),
            coefficients: DVector::zeros(atoms),
            moved: 0.0,
            costs: Vec::new(),
        };
        let converged = descent.iterate(self.weights, self.steps);
        let mut coefficients = descent.coefficients;
        for (x, length) in coefficients
            .iter_mut()
            .zip(lengths)
            .filter(|(_, length)| *length > 0.0)
        {
            *x = x.scale(level[0] / length);
        }
        Ok(Solution {
            coefficients,
            costs: descent.costs,
            converged,
        })
    }
}

/// A problem on its way to a solution, with the signal and the atoms at unit length.
struct Descent<'a, T> {
    solver: &'a Solver,
    atoms: DMatrix<T>,
    signal: DVector<T>,
    noise: f64,
    variances: DVector<f64>,
    powers: DVector<f64>,
    coefficients: DVector<T>,
    moved: f64,
    costs: Vec<f64>,
}

impl<T> Descent<'_, T> {
    /// What the prior charges for a power, and the variance of the Gaussian that touches it there.
    fn penalty_and_variance(&self, power: f64) -> (f64, f64) {
        let usual = 1.0 / self.powers.len() as f64;
        match self.solver.prior {
            ScaleMixture::Gaussian => (power.ln(), power),
            ScaleMixture::Laplace => (2.0 * (power / usual).sqrt(), (power * usual).sqrt()),
        }
    }
}

impl<T: Number> Reweighted for Descent<'_, T> {
    fn solve(&mut self, weights: Weights) {
        let posterior = Posterior::new(
            &self.atoms,
            &self.signal,
            &self.variances,
            self.noise,
            weights,
        );
        self.powers = posterior.powers.add_scalar(LEAST_POWER * self.noise);
        let misfit = self.noise * posterior.multipliers.norm_squared();
        let penalty = self
            .powers
            .map(|power| self.penalty_and_variance(power).0)
            .sum();
        // The misfit that the posterior's spread adds, less its entropy.
        let spread = match weights {
            Weights::Map => 0.0,
            Weights::Variational => {
                self.variances.dot(&posterior.precisions) + posterior.log_determinant
                    - self.variances.map(f64::ln).sum()
            }
        };
        self.costs.push(misfit + penalty + spread);
        self.moved = (&posterior.coefficients - &self.coefficients).norm();
        self.coefficients = posterior.coefficients;
    }

    fn reweight(&mut self) -> bool {
        self.variances = self.powers.map(|power| self.penalty_and_variance(power).1);
        self.moved <= self.solver.tolerance * self.coefficients.norm()
    }
}
