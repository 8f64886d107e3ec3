//! Seeded sources and mixtures, and how well they were separated.

use std::f64::consts::TAU;

use unbabble::ica::{DMatrix, Fit, Method, fit};
use unbabble::room::{Room, Scene, circle, voice};

pub type Matrix = DMatrix<f64>;

pub struct Random(pub fastrand::Rng);

impl Random {
    pub fn new(seed: u64) -> Self {
        // Far from the seeds that the methods start from.
        Self(fastrand::Rng::with_seed(seed + 1000))
    }

    pub fn uniform(&mut self) -> f64 {
        2.0 * self.0.f64() - 1.0
    }

    pub fn sign(&mut self) -> f64 {
        self.uniform().signum()
    }

    pub fn exponential(&mut self) -> f64 {
        -(1.0 - self.0.f64()).ln()
    }

    pub fn laplace(&mut self) -> f64 {
        self.sign() * self.exponential()
    }

    pub fn gaussian(&mut self) -> f64 {
        (2.0 * self.exponential()).sqrt() * (TAU * self.0.f64()).cos()
    }

    pub fn signal(&mut self, frames: usize, draw: fn(&mut Self) -> f64) -> Vec<f64> {
        (0..frames).map(|_| draw(self)).collect()
    }

    /// Gaussian noise through a resonance at a frequency in cycles per frame.
    pub fn resonance(&mut self, frames: usize, frequency: f64, radius: f64) -> Vec<f64> {
        let mut past = [0.0; 2];
        let mut next = || {
            let pull = 2.0 * radius * (TAU * frequency).cos() * past[0] - radius * radius * past[1];
            past = [pull + self.gaussian(), past[0]];
            past[0]
        };
        (0..frames).map(|_| next()).collect()
    }

    pub fn matrix(&mut self, rows: usize, columns: usize) -> Matrix {
        Matrix::from_fn(rows, columns, |_, _| self.gaussian())
    }

    /// Two sub-Gaussian sources and two super-Gaussian ones.
    pub fn four_sources(&mut self, frames: usize) -> Matrix {
        let draws = [
            Self::uniform,
            Self::sign,
            Self::laplace,
            |random: &mut Self| random.gaussian().powi(3),
        ];
        standardised(&draws.map(|draw| self.signal(frames, draw)))
    }
}

/// Rows of zero mean and unit variance.
pub fn standardised(rows: &[Vec<f64>]) -> Matrix {
    let mut matrix = Matrix::from_fn(rows.len(), rows[0].len(), |i, t| rows[i][t]);
    for mut row in matrix.row_iter_mut() {
        row.add_scalar_mut(-row.mean());
        row /= row.variance().sqrt();
    }
    matrix
}

/// Different sentences of the three built-in voices.
pub fn voices(count: usize, frames: usize) -> Matrix {
    let recordings = [0, 1, 2].map(|index| voice(index, 16_000));
    let speech = |n: usize| {
        recordings[n % 3][n / 3 * frames..][..frames]
            .iter()
            .map(|&sample| sample.into())
            .collect()
    };
    standardised(&(0..count).map(speech).collect::<Vec<_>>())
}

/// Talkers in a room, heard by a circle of microphones.
pub fn room(mics: usize, radius_m: f32, talkers: usize, rate_hz: u32) -> DMatrix<f32> {
    let room = Room::new(&circle(mics, radius_m), 0.3, rate_hz);
    let mut scene = Scene::new(room.clone(), 1);
    for index in 0..talkers {
        scene.add_talker(
            voice(index, rate_hz),
            room.seat(40.0 + 110.0 * index as f32, 1.1),
        );
    }
    let frames = 3 * rate_hz as usize;
    DMatrix::from_vec(mics, frames, scene.render(frames).mix)
}

/// A fit that must converge.
#[track_caller]
pub fn converged(data: &Matrix, method: Method) -> Fit {
    let found = fit(data, &method.clone().into()).unwrap();
    assert!(
        found.report.convergence.converged,
        "{method:?}: {:?}",
        found.report
    );
    found
}

/// Each source's power over all the others' in its best output, in dB. `through` is outputs by sources.
pub fn ratios_db(through: &Matrix) -> Vec<f64> {
    let ratio = |output: usize, source: usize| {
        let own = through[(output, source)].powi(2);
        10.0 * (own / (through.row(output).norm_squared() - own).max(1e-20)).log10()
    };
    let best = |source| {
        (0..through.nrows())
            .map(|output| ratio(output, source))
            .fold(f64::MIN, f64::max)
    };
    (0..through.ncols()).map(best).collect()
}

pub fn worst_db(found: &Fit, mixing: &Matrix) -> f64 {
    ratios_db(&(found.model.unmixing() * mixing))
        .into_iter()
        .fold(f64::MAX, f64::min)
}

pub fn mean_db(found: &Fit, mixing: &Matrix) -> f64 {
    mean(ratios_db(&(found.model.unmixing() * mixing)))
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values: Vec<f64> = values.into_iter().collect();
    values.iter().sum::<f64>() / values.len() as f64
}

/// How much of `output` is a multiple of `source`, against the rest, in dB.
pub fn likeness_db(output: &[f64], source: &[f64]) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let share = dot(output, source).powi(2) / (dot(output, output) * dot(source, source));
    10.0 * (share / (1.0 - share).max(1e-20)).log10()
}

pub fn row<T: Copy + Into<f64>>(matrix: &DMatrix<T>, row: usize) -> Vec<f64> {
    (0..matrix.ncols())
        .map(|t| matrix[(row, t)].into())
        .collect()
}
