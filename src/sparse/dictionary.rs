//! Lagrangian Newton dictionary learning (after Palmer and Kreutz-Delgado 2003).
//!
//! The cost of all signals is `sum y' C^-1 y + ln det C`. Its gradient in an atom `a` comes from the
//! Lagrange multipliers: `sum v (C^-1 - l l') a`. Its curvature is about `sum v C^-1`, which grows as
//! the noise falls, just as the gradient does. So Newton steps keep their pace where EM stalls.

use nalgebra::{DMatrix, DVector};

use super::input::{Error, Number, expect_within, unit_columns};
use super::posterior::Posterior;
use super::reweight::{Reweighted, Weights};

/// The noise's share of a signal's power at the first step and at the last. Much noise smooths the cost.
const NOISE: [f64; 2] = [0.1, 0.003];
/// Added to every variance, in units of the noise, so that a signal can take up an atom that it had dropped.
const LEAST_VARIANCE: f64 = 0.1;
/// Steps between reviews, at which a wasted atom starts again and every signal chooses its atoms afresh.
const REVIEW_STEPS: usize = 10;
/// Atoms whose cosine is above this do the work of one.
const SAME_COSINE: f64 = 0.995;
/// How far a restarted atom leans towards the signal that is explained worst.
const SPLIT: f64 = 0.3;
/// An atom that carries less than this share of the mean load is idle.
const IDLE_SHARE: f64 = 0.3;

/// Finds the dictionary in which signals are sparse. The same seed gives the same result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DictionaryLearner {
    /// Columns to learn, up to 1024.
    pub atoms: usize,
    /// Passes over the signals.
    pub steps: usize,
    /// Picks the signals that the atoms start from.
    pub seed: u64,
}

impl DictionaryLearner {
    /// A learner with the usual number of steps.
    pub fn new(atoms: usize) -> Self {
        Self {
            atoms,
            steps: 100,
            seed: 0,
        }
    }

    /// Learns from `signals`, one to a column, of up to 128 rows. A hundred for each atom are plenty.
    ///
    /// The atoms have unit length. Their order, and the sign or phase of each, mean nothing.
    pub fn learn<T: Number>(&self, signals: &DMatrix<T>) -> Result<DMatrix<T>, Error> {
        expect_within("the number of rows", signals.nrows() as f64, 1.0, 128.0)?;
        expect_within("the number of atoms", self.atoms as f64, 1.0, 1024.0)?;
        let (signals, lengths) = unit_columns(signals.clone())?;
        let sounding = signals
            .column_iter()
            .zip(lengths)
            .filter(|(_, length)| *length > 0.0);
        let mut signals: Vec<DVector<T>> = sounding.map(|(signal, _)| signal.into()).collect();
        if signals.len() < self.atoms {
            return Err(Error::Signals {
                atoms: self.atoms,
                signals: signals.len(),
            });
        }
        fastrand::Rng::with_seed(self.seed).shuffle(&mut signals);
        let mut training = Training {
            atoms: DMatrix::from_columns(&signals[..self.atoms]),
            variances: vec![DVector::repeat(self.atoms, 1.0 / self.atoms as f64); signals.len()],
            costs: vec![0.0; signals.len()],
            signals,
            step: 0,
            steps: self.steps,
        };
        training.iterate(Weights::Variational, self.steps);
        Ok(training.atoms)
    }
}

/// Signals of unit length, and what has been learnt from them.
struct Training<T> {
    atoms: DMatrix<T>,
    signals: Vec<DVector<T>>,
    variances: Vec<DVector<f64>>,
    /// How poorly each signal is explained.
    costs: Vec<f64>,
    step: usize,
    steps: usize,
}

impl<T: Number> Training<T> {
    fn noise(&self) -> f64 {
        let progress = self.step as f64 / self.steps as f64;
        NOISE[0] * (NOISE[1] / NOISE[0]).powf(progress) / self.atoms.nrows() as f64
    }

    fn loads(&self) -> DVector<f64> {
        self.variances.iter().sum()
    }

    /// An atom that repeats another or is hardly used.
    fn wasted_atom(&self) -> Option<usize> {
        let cosines = self.atoms.ad_mul(&self.atoms);
        let repeats = |&j: &usize| (0..j).any(|k| cosines[(j, k)].modulus() > SAME_COSINE);
        let loads = self.loads();
        let (idlest, load) = loads.argmin();
        (0..loads.len())
            .find(repeats)
            .or((load < IDLE_SHARE * loads.mean()).then_some(idlest))
    }

    /// Starts an atom again beside the busiest, which may be doing the work of two.
    fn restart(&mut self, atom: usize) {
        let worst = DVector::from_column_slice(&self.costs).imax();
        let beside = self.atoms.column(self.loads().imax()) + self.signals[worst].scale(SPLIT);
        self.atoms.set_column(atom, &beside.normalize());
    }
}

impl<T: Number> Reweighted for Training<T> {
    /// Also takes a Newton step on each atom.
    fn solve(&mut self, weights: Weights) {
        let ((rows, atoms), noise) = (self.atoms.shape(), self.noise());
        let mut pulls = DMatrix::zeros(rows, atoms);
        let mut curvatures = DMatrix::zeros(rows * rows, atoms);
        for ((signal, variances), cost) in self
            .signals
            .iter()
            .zip(&mut self.variances)
            .zip(&mut self.costs)
        {
            let posterior = Posterior::new(&self.atoms, signal, variances, noise, weights);
            pulls.gerc(
                T::one(),
                &posterior.multipliers,
                &posterior.coefficients,
                T::one(),
            );
            let inverse = DVector::from_column_slice(posterior.inverse.as_slice());
            curvatures.ger(T::one(), &inverse, &variances.map(T::from_real), T::one());
            *cost = posterior.log_determinant;
            *variances = posterior.powers;
        }
        for (j, mut atom) in self.atoms.column_iter_mut().enumerate() {
            let curvature = DMatrix::from_column_slice(rows, rows, curvatures.column(j).as_slice());
            // The step cancels the atom itself, which leaves the curvature's inverse times the pull.
            let stepped = curvature
                .cholesky()
                .map(|factor| factor.solve(&pulls.column(j)));
            if let Some(stepped) = stepped.and_then(|atom| atom.try_normalize(0.0)) {
                atom.copy_from(&stepped);
            }
        }
    }

    fn reweight(&mut self) -> bool {
        self.step += 1;
        let mut least = LEAST_VARIANCE * self.noise();
        if self.step.is_multiple_of(REVIEW_STEPS) && self.step + 2 * REVIEW_STEPS <= self.steps {
            if let Some(atom) = self.wasted_atom() {
                self.restart(atom);
            }
            least = 1.0 / self.atoms.ncols() as f64;
        }
        self.variances
            .iter_mut()
            .for_each(|variances| variances.add_scalar_mut(least));
        false
    }
}
