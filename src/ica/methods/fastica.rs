//! FastICA (Hyvarinen 1999): the directions in which white data is furthest from Gaussian.

use crate::ica::models::Shape;
use crate::ica::moments::{correlate, score};
use crate::ica::orthogonal::{Decorrelation, fixed_point, iterate};
use crate::ica::real::{Matrix, eigen, orthonormal, random_rotation};
use crate::ica::report::{Convergence, Stop};
use crate::ica::rules::normalise;
use crate::ica::signals::Signals;

/// Enough for a start that another pass or method refines.
const ROUGH: Stop = Stop {
    iterations: 40,
    tolerance: 0.05,
};

/// Options of the fixed-point method.
#[derive(Clone, Copy, Debug, Default)]
pub struct FastIca {
    /// What measures the distance from Gaussian.
    pub contrast: Contrast,
    /// What keeps the outputs apart.
    pub decorrelation: Decorrelation,
}

/// A measure of distance from Gaussian.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Contrast {
    /// `log cosh y`: good for most data.
    #[default]
    LogCosh,
    /// `-exp(-y^2 / 2)`: for very peaked sources, or outliers.
    Gaussian,
    /// `y^4`: for flat sources without outliers.
    Kurtosis,
}

impl FastIca {
    pub(in crate::ica) fn fit(
        self,
        white: &Signals,
        stop: Stop,
        seed: u64,
    ) -> (Matrix, Convergence) {
        let rough = self.on_a_part(white, seed);
        self.refine(white, &rough.unwrap_or_else(|| start(white, seed)), stop)
    }

    /// A start for the methods that need one.
    pub(in crate::ica) fn rough(white: &Signals, seed: u64) -> Matrix {
        let method = Self::default();
        method
            .on_a_part(white, seed)
            .unwrap_or_else(|| method.fit(white, ROUGH, seed).0)
    }

    /// Most steps go into finding the sources at all, and a part of a long recording does for that.
    fn on_a_part(self, white: &Signals, seed: u64) -> Option<Matrix> {
        let stride = white.frames / (4 * white.rows * white.rows).max(16_000);
        (stride > 2).then(|| {
            let mut part = white.thinned(stride);
            let whitener = part.whiten_again();
            let (w, _) = self.refine(&part, &start(&part, seed), ROUGH);
            orthonormal(&normalise(&(w * whitener)))
        })
    }

    fn refine(self, white: &Signals, start: &Matrix, stop: Stop) -> (Matrix, Convergence) {
        let shape = match self.contrast {
            Contrast::LogCosh => Shape::LogCosh,
            Contrast::Gaussian => Shape::Bell,
            Contrast::Kurtosis => Shape::Quartic,
        };
        iterate(start, self.decorrelation, stop, |w, size| {
            let mut slopes = Matrix::zeros(w.nrows(), 1);
            let moment = correlate(white.blocks(), w, white.rows, |row, run, mask| {
                slopes[row] += score(shape, run, mask);
            });
            fixed_point(w, &moment, &(slopes / white.frames as f64), size)
        })
    }
}

/// The eigenvectors of the fourth moments (Cardoso's FOBI) are near the sources whose kurtoses
/// differ, and as good as random for the rest.
fn start(white: &Signals, seed: u64) -> Matrix {
    match seed {
        0 => eigen(&white.fourth_moments()).1,
        _ => random_rotation(white.rows, white.rows, seed),
    }
}
