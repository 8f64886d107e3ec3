//! Centring, principal components, whitening and rank detection.

use nalgebra::{DMatrix, DVector, Scalar};

use super::algebra::Matrices;
use super::real::{Matrix, column, eigen, orthonormal};
use super::report::{Error, Redundancy};
use super::rules::normalise;
use super::signals::Signals;
use crate::dsp::lanes::{LANES, vectorised};

/// A direction 100 dB below the strongest, once every channel has unit variance, is taken as empty.
const EMPTY: f64 = 1e-10;
/// Below this, one pass in single precision does not measure a direction well.
const FAINT: f64 = 1e-4;

/// Which of the many whitening matrices [`Method::Pca`](super::Method::Pca) gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Whitening {
    /// The principal components, the strongest first, each with unit variance.
    #[default]
    Principal,
    /// The white signals that are nearest to the channels (ZCA). It keeps every channel.
    Symmetric,
}

/// Data as principal components of unit variance, the strongest first.
pub struct White {
    pub signals: Signals,
    pub mean: DVector<f64>,
    /// `z = whitener (x - mean)`
    pub whitener: Matrix,
    /// `x - mean = colourer z`, but for what was left out.
    pub colourer: Matrix,
    /// Why there are fewer independent signals than channels, if there are.
    pub redundancy: Option<Redundancy>,
}

/// Each channel's mean, and its furthest distance from that.
pub struct Levels {
    pub mean: DVector<f64>,
    pub reach: DVector<f64>,
}

impl Levels {
    /// There must be a channel and a frame.
    pub fn of<T: Scalar + Copy + Into<f64>>(data: &DMatrix<T>) -> Result<Self, Error> {
        let (channels, frames) = data.shape();
        // Sixteen frames side by side, so that few channels fill the lanes too.
        let width = channels * LANES;
        let (mut sums, mut lows, mut highs) = (
            vec![0.0; width],
            vec![f64::MAX; width],
            vec![f64::MIN; width],
        );
        vectorised!(|_| {
            for samples in data.as_slice().chunks(width) {
                for (((&sample, sum), low), high) in
                    samples.iter().zip(&mut sums).zip(&mut lows).zip(&mut highs)
                {
                    let sample: f64 = sample.into();
                    *sum += sample;
                    *low = if sample < *low { sample } else { *low };
                    *high = if sample > *high { sample } else { *high };
                }
            }
        });
        let [sums, lows, highs] =
            [sums, lows, highs].map(|values| Matrix::from_vec(channels, LANES, values));
        let mean = sums.column_sum() / frames as f64;
        if let Some(channel) = mean.iter().position(|mean| !mean.is_finite()) {
            let frame = data
                .row(channel)
                .iter()
                .position(|&sample| !sample.into().is_finite());
            return Err(frame.map_or(Error::Overflow, |frame| Error::NotFinite { channel, frame }));
        }
        let reach = mean.map_with_location(|channel, _, mean| {
            let (low, high) = (lows.row(channel).min(), highs.row(channel).max());
            if low == high {
                0.0
            } else {
                (high - mean).max(mean - low)
            }
        });
        Ok(Self { mean, reach })
    }

    /// The data, centred and within ±1.
    pub fn scale<T: Scalar + Copy + Into<f64>>(&self, data: &DMatrix<T>) -> Signals {
        Signals::from_frames(
            data.as_slice(),
            self.mean.as_slice(),
            self.gains().as_slice(),
        )
    }

    /// What brings each channel to within ±1, whatever its unit. Zero for a constant one.
    pub fn gains(&self) -> DVector<f64> {
        self.reach.map(|reach| {
            if reach.is_normal() {
                reach.recip()
            } else {
                0.0
            }
        })
    }
}

impl White {
    /// Keeps the `wanted` strongest components, or all that there are.
    pub fn new<T: Scalar + Copy + Into<f64>>(
        data: &DMatrix<T>,
        wanted: Option<usize>,
    ) -> Result<Self, Error> {
        let levels = Levels::of(data)?;
        let mut signals = levels.scale(data);
        let (correlation, deviations) = correlation(&signals);
        let (values, vectors) = eigen(&correlation);
        let rank = values
            .iter()
            .filter(|&&value| value > EMPTY * values[0])
            .count();
        let redundancy = (rank < signals.rows).then(|| redundancy(&correlation, rank));
        let kept = wanted.unwrap_or(rank.max(1));
        if let Some(redundancy) = redundancy.clone().filter(|_| kept > rank) {
            return Err(Error::TooFewSignals {
                wanted: kept,
                redundancy,
            });
        }

        let (roots, vectors) = (
            column(values.iter().take(rank).copied()).sqrt(),
            vectors.rows(0, rank).into_owned(),
        );
        let units = column(levels.reach.iter().copied()).times(&deviations);
        let colourer = vectors.times(&roots).transpose().times(&units);
        // Any rotation of white signals is white. This one gives the components in the data's units.
        let shrunk = &colourer / colourer.amax();
        let rotation = eigen(&(shrunk.transpose() * shrunk))
            .1
            .rows(0, kept)
            .into_owned();
        let rotation = rotation.times(&polarities(&(&colourer * rotation.transpose())));
        let whitener = (&rotation * vectors.over(&roots))
            .transpose()
            .over(&deviations);

        signals.transform(&whitener.transpose());
        Ok(Self {
            signals,
            whitener: whitener
                .times(&column(levels.gains().iter().copied()))
                .transpose(),
            colourer: colourer * rotation.transpose(),
            mean: levels.mean,
            redundancy,
        })
    }

    /// The rotation from the principal components to the symmetric whitening.
    pub fn symmetric(&self) -> Matrix {
        let shrunk = self.colourer.transpose() / self.colourer.amax();
        orthonormal(&normalise(&shrunk)).transpose()
    }
}

/// For each column of a mixing matrix, the sign that makes its largest entry positive.
pub fn polarities(mixing: &Matrix) -> Matrix {
    column(
        mixing
            .column_iter()
            .map(|weights| weights[weights.iamax()].signum()),
    )
}

/// The correlation coefficients, and a column of the deviations. A silent row has zeros and a one.
fn correlation(signals: &Signals) -> (Matrix, Matrix) {
    let covariance = signals.covariance();
    let deviation = |&variance: &f64| if variance > 0.0 { variance.sqrt() } else { 1.0 };
    let deviations = column(covariance.diagonal().iter().map(deviation));
    let rough = covariance.over(&deviations).transpose().over(&deviations);
    let (values, vectors) = eigen(&rough);
    if values.min() >= FAINT * values[0] {
        return (rough, deviations);
    }
    // Measure again with the faint directions lifted, and lower them in double precision.
    let roots = column(values.iter().map(|value| value.max(FAINT * FAINT).sqrt()));
    let (lift, lower) = (vectors.over(&roots), vectors.times(&roots));
    let lifted = signals.covariance_of(&lift.transpose().over(&deviations).transpose());
    (lower.transpose() * lifted * lower, deviations)
}

fn redundancy(correlation: &Matrix, rank: usize) -> Redundancy {
    let channels = correlation.nrows();
    let original = |copy: usize| {
        let original = (0..copy).find(|&other| correlation[(copy, other)].abs() > 1.0 - 1e-6);
        original.map(|original| (copy, original))
    };
    Redundancy {
        channels,
        rank,
        constant: (0..channels)
            .filter(|&n| correlation[(n, n)] < 0.5)
            .collect(),
        copies: (0..channels).filter_map(original).collect(),
    }
}
