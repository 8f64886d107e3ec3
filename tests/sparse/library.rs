//! The solvers and the dictionary learner, on seeded random problems.

use std::f64::consts::TAU;

use fastrand::Rng;
use unbabble::sparse::{
    Complex, DMatrix, DVector, DictionaryLearner, Error, Number, ScaleMixture, Solver,
};

trait Random: Number {
    fn gaussian(random: &mut Rng) -> Self;
}

impl Random for Complex<f64> {
    fn gaussian(random: &mut Rng) -> Self {
        Self::from_polar((-(1.0 - random.f64()).ln()).sqrt(), TAU * random.f64())
    }
}

impl Random for f64 {
    fn gaussian(random: &mut Rng) -> Self {
        Complex::gaussian(random).re
    }
}

fn dictionary<T: Random>(rows: usize, atoms: usize, random: &mut Rng) -> DMatrix<T> {
    let mut matrix = DMatrix::from_fn(rows, atoms, |_, _| T::gaussian(random));
    for mut atom in matrix.column_iter_mut() {
        atom.normalize_mut();
    }
    matrix
}

fn sparse<T: Random>(length: usize, active: usize, random: &mut Rng) -> DVector<T> {
    let mut vector = DVector::zeros(length);
    for entry in random.choose_multiple(0..length, active) {
        vector[entry] = T::gaussian(random);
    }
    vector
}

fn solvers() -> [Solver; 4] {
    let (map, bayes) = (Solver::focuss(), Solver::bayesian());
    [
        map,
        bayes,
        Solver {
            prior: ScaleMixture::Gaussian,
            ..map
        },
        Solver {
            prior: ScaleMixture::Laplace,
            ..bayes
        },
    ]
}

/// Of 40 vectors with `active` of 40 entries, how many come back from 20 numbers to within 1%.
fn recovered<T: Random>(solver: Solver, active: usize) -> usize {
    let comes_back = |&seed: &u64| {
        let random = &mut Rng::with_seed(seed);
        let (atoms, truth) = (dictionary::<T>(20, 40, random), sparse(40, active, random));
        let found = solver.solve(&atoms, &(&atoms * &truth)).unwrap();
        (found.coefficients - &truth).norm() < 0.01 * truth.norm()
    };
    (0..40).filter(comes_back).count()
}

#[test]
fn solvers_recover_sparse_vectors() {
    for solver in [Solver::focuss(), Solver::bayesian()] {
        let counts = [
            recovered::<f64>(solver, 4),
            recovered::<Complex<f64>>(solver, 4),
        ];
        println!("{solver:?}: {counts:?}");
        assert!(
            counts.iter().all(|&count| count >= 38),
            "{solver:?}: {counts:?}"
        );
    }
}

#[test]
fn bayesian_learning_recovers_fuller_vectors_than_focuss() {
    let [map, bayes] =
        [Solver::focuss(), Solver::bayesian()].map(|solver| recovered::<f64>(solver, 8));
    println!("{map} and {bayes} of 40");
    assert!(bayes > map && bayes >= 32, "{map} and {bayes} of 40");
}

fn cost_falls<T: Random>(seed: u64) {
    let random = &mut Rng::with_seed(seed);
    let (rows, atoms) = (random.usize(2..10), random.usize(10..20));
    let (dictionary, signal) = (
        dictionary::<T>(rows, atoms, random),
        sparse(rows, rows, random),
    );
    let noise = 10f64.powi(random.i32(-6..0));
    for solver in solvers() {
        let solver = Solver {
            noise,
            steps: 50,
            tolerance: 0.0,
            ..solver
        };
        let costs = solver.solve(&dictionary, &signal).unwrap().costs;
        let falls = |pair: &[f64]| pair[1] <= pair[0] + 1e-7 * (1.0 + pair[0].abs());
        assert!(
            costs.windows(2).all(falls),
            "seed {seed}, {solver:?}: {costs:?}"
        );
        assert!(costs[costs.len() - 1] < costs[0], "seed {seed}, {solver:?}");
    }
}

#[test]
fn the_cost_never_rises() {
    (0..100).for_each(cost_falls::<f64>);
    (0..100).for_each(cost_falls::<Complex<f64>>);
}

#[test]
fn scales_and_empty_atoms_do_not_matter() {
    let random = &mut Rng::with_seed(1);
    let (mut atoms, mut truth) = (dictionary::<f64>(8, 12, random), DVector::zeros(12));
    atoms.column_mut(0).fill(0.0);
    atoms.column_mut(5).scale_mut(1e-6);
    (truth[3], truth[5]) = (1.0, -1e6);
    for scale in [1e-200, 1.0, 1e200] {
        let found = Solver::focuss()
            .solve(&atoms, &(&atoms * &truth * scale))
            .unwrap();
        let x = found.coefficients / scale;
        assert!(
            found.converged
                && x[0] == 0.0
                && (x[3] - 1.0).abs() < 1e-3
                && (x[5] / 1e6 + 1.0).abs() < 1e-3,
            "{x}"
        );
    }
    let silent = Solver::bayesian()
        .solve(&atoms, &DVector::zeros(8))
        .unwrap();
    assert_eq!(silent.coefficients, DVector::zeros(12));
}

/// The share of the atoms of random dictionaries that are learnt to a cosine of 0.99.
fn learnt<T: Random>(rows: usize, atoms: usize, active: usize, trials: u64) -> f64 {
    let found = |seed: u64| {
        let random = &mut Rng::with_seed(seed);
        let truth = dictionary::<T>(rows, atoms, random);
        let signals: Vec<_> = (0..(100 * atoms).min(1000))
            .map(|_| &truth * sparse(atoms, active, random))
            .collect();
        let learnt = DictionaryLearner::new(atoms)
            .learn(&DMatrix::from_columns(&signals))
            .unwrap();
        let cosines = learnt.ad_mul(&truth).map(T::modulus);
        cosines
            .column_iter()
            .filter(|cosines| cosines.max() >= 0.99)
            .count()
    };
    (0..trials).map(found).sum::<usize>() as f64 / (trials as usize * atoms) as f64
}

#[test]
fn the_learner_recovers_dictionaries() {
    for (rows, atoms, active, trials) in [(2, 3, 1, 20), (4, 8, 2, 8), (10, 20, 3, 2)] {
        let shares = [
            learnt::<f64>(rows, atoms, active, trials),
            learnt::<Complex<f64>>(rows, atoms, active, trials),
        ];
        println!("{rows} x {atoms}: {shares:?}");
        assert!(
            shares.iter().all(|&share| share >= 0.9),
            "{rows} x {atoms}: {shares:?}"
        );
    }
}

#[test]
fn bad_problems_are_refused() {
    let (solver, atoms) = (Solver::focuss(), DMatrix::<f64>::identity(2, 3));
    let refusal = |solver: Solver, signal: &[f64]| {
        solver
            .solve(&atoms, &DVector::from_column_slice(signal))
            .unwrap_err()
    };
    assert_eq!(
        refusal(solver, &[1.0]),
        Error::Shape {
            rows: 2,
            entries: 1
        }
    );
    assert_eq!(refusal(solver, &[1.0, f64::NAN]), Error::NotFinite);
    assert!(matches!(
        refusal(
            Solver {
                noise: 0.0,
                ..solver
            },
            &[1.0, 1.0]
        ),
        Error::Range { .. }
    ));
    assert_eq!(
        DictionaryLearner::new(3).learn(&atoms),
        Err(Error::Signals {
            atoms: 3,
            signals: 2
        })
    );
    assert!(matches!(
        DictionaryLearner::new(0).learn(&atoms),
        Err(Error::Range { .. })
    ));
}
