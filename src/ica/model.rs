//! A fitted model, and what it makes of data.

use nalgebra::{DMatrix, DVector, Scalar};

use super::algebra::Matrices;
use super::methods::deconvolve;
use super::methods::switching::{Regime, label};
use super::real::{Matrix, column};
use super::report::Error;
use super::signals::Signals;
use super::whiten::Levels;

/// What was learnt: `sources = unmixing (x - mean)`, and `x = mixing sources + mean` but for what was left out.
#[derive(Clone, Debug)]
pub struct Model {
    pub(super) mean: DVector<f64>,
    pub(super) unmixing: Matrix,
    pub(super) mixing: Matrix,
    pub(super) stage: Stage,
}

/// What a model does besides multiplying.
#[derive(Clone, Debug)]
pub(super) enum Stage {
    Nothing,
    /// Filters each row.
    Filters(Vec<Vec<f32>>),
    /// Silences the sources of the mixings that do not hold. The regimes act on whitened data.
    Switch {
        whitener: Matrix,
        regimes: Vec<Regime>,
    },
}

/// Separated data.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sources {
    /// A row for each source and a column for each frame. On the fitted data each has unit variance.
    ///
    /// With several models, each model's sources follow the last's, and are zero while it does not hold.
    pub samples: DMatrix<f32>,
    /// With several models, the one that holds at each frame. Otherwise empty.
    pub labels: Vec<u8>,
}

impl Model {
    /// Each channel's mean.
    pub fn mean(&self) -> &DVector<f64> {
        &self.mean
    }

    /// Sources by channels. After `deconvolve` it only scales.
    pub fn unmixing(&self) -> &DMatrix<f64> {
        &self.unmixing
    }

    /// Channels by sources: how each source reaches the channels.
    pub fn mixing(&self) -> &DMatrix<f64> {
        &self.mixing
    }

    /// From `deconvolve`: the filter that follows each row of the matrix, with no delay at its middle tap.
    pub fn filters(&self) -> &[Vec<f32>] {
        match &self.stage {
            Stage::Filters(filters) => filters,
            _ => &[],
        }
    }

    /// Separates other data from the same channels: a row for each, and a column for each frame.
    pub fn apply<T: Scalar + Copy + Into<f64>>(&self, data: &DMatrix<T>) -> Result<Sources, Error> {
        let (expected, found) = (self.mean.len(), data.nrows());
        if found != expected {
            return Err(Error::OtherChannels { expected, found });
        } else if data.is_empty() {
            return Ok(Sources {
                samples: DMatrix::zeros(self.unmixing.nrows(), 0),
                labels: Vec::new(),
            });
        }
        Levels::of(data)?;
        let first = match &self.stage {
            Stage::Switch { whitener, .. } => whitener,
            _ => &self.unmixing,
        };
        // Each channel's unit is taken out before single precision is entered.
        let gains: Vec<f64> = first.column_iter().map(|weights| weights.amax()).collect();
        let mut signals = Signals::from_frames(data.as_slice(), self.mean.as_slice(), &gains);
        let gains = column(gains.iter().map(|gain| gain.max(f64::MIN_POSITIVE)));
        signals.transform(&first.transpose().over(&gains).transpose());
        let sources = self.stage.finish(signals);
        let finite = sources.samples.iter().all(|sample| sample.is_finite());
        finite.then_some(sources).ok_or(Error::Overflow)
    }
}

impl Stage {
    pub fn finish(&self, mut signals: Signals) -> Sources {
        let mut labels = Vec::new();
        match self {
            Self::Nothing => {}
            Self::Filters(filters) => {
                let filtered = |(row, filter): (usize, &Vec<f32>)| {
                    deconvolve::apply(&signals.row(row), filter)
                };
                signals = Signals::from_rows(
                    &filters.iter().enumerate().map(filtered).collect::<Vec<_>>(),
                );
            }
            Self::Switch { regimes, .. } => {
                labels = label(regimes, &signals);
                signals.transform(&stacked(regimes.iter().map(|regime| regime.w.clone())));
            }
        }
        let mut samples = DMatrix::from_vec(signals.rows, signals.frames, signals.into_frames());
        if let Self::Switch { whitener, .. } = self {
            for (mut frame, &label) in samples.column_iter_mut().zip(&labels) {
                let models = frame.as_mut_slice().chunks_mut(whitener.nrows()).zip(0..);
                models
                    .filter(|&(_, model)| model != label)
                    .for_each(|(sources, _)| sources.fill(0.0));
            }
        }
        Sources { samples, labels }
    }
}

/// One below the other.
pub(super) fn stacked(matrices: impl Iterator<Item = Matrix>) -> Matrix {
    let matrices: Vec<Matrix> = matrices.collect();
    Matrix::from_rows(
        &matrices
            .iter()
            .flat_map(|matrix| matrix.row_iter())
            .collect::<Vec<_>>(),
    )
}
