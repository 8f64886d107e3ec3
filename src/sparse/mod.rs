//! Sparse linear models: more sources than channels.
//!
//! A signal is `y = A x + noise`, where the dictionary `A` has more columns (atoms) than rows and few
//! entries of `x` are large. A [`Solver`] finds `x` given `A`; a [`DictionaryLearner`] finds `A` from many
//! signals. Both take `f64` or `Complex<f64>`.
//!
//! ```
//! use unbabble::sparse::{DMatrix, DVector, Solver};
//!
//! let dictionary = DMatrix::from_row_slice(2, 3, &[1.0, 0.0, 0.6, 0.0, 1.0, 0.8]);
//! let signal = DVector::from_column_slice(&[1.2, 1.6]);
//! for solver in [Solver::focuss(), Solver::bayesian()] {
//!     let found = solver.solve(&dictionary, &signal)?.coefficients;
//!     assert!((found - DVector::from_column_slice(&[0.0, 0.0, 2.0])).norm() < 0.01);
//! }
//! # Ok::<(), unbabble::sparse::Error>(())
//! ```

mod dictionary;
mod posterior;
pub(crate) mod reweight;
mod solver;

pub use dictionary::DictionaryLearner;
pub use nalgebra::{Complex, DMatrix, DVector};
pub use reweight::Weights;
pub use solver::{Solution, Solver};

pub use crate::ica::models::ScaleMixture;

/// `f64` or `Complex<f64>`.
pub trait Number: nalgebra::ComplexField<RealField = f64> + Copy {}
impl Number for f64 {}
impl Number for Complex<f64> {}

/// Why a problem is refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A size or a setting outside its limits.
    #[error("{what} must be {least} to {most}, not {actual}")]
    Range {
        /// What is out of range.
        what: &'static str,
        /// The lowest that it may be.
        least: f64,
        /// The highest that it may be.
        most: f64,
        /// What it is.
        actual: f64,
    },
    /// A signal that does not match the dictionary.
    #[error("the dictionary has {rows} rows, so the signal needs {rows} entries, not {entries}")]
    Shape {
        /// The dictionary's rows.
        rows: usize,
        /// The signal's length.
        entries: usize,
    },
    /// A NaN or an infinity.
    #[error("the data holds a NaN or an infinity: remove or replace it")]
    NotFinite,
    /// Too little to learn from.
    #[error(
        "{atoms} atoms need at least {atoms} signals (columns) that are not zero, not {signals}"
    )]
    Signals {
        /// Atoms asked for.
        atoms: usize,
        /// Signals that are not zero.
        signals: usize,
    },
}

fn expect_within(what: &'static str, actual: f64, least: f64, most: f64) -> Result<(), Error> {
    let error = Error::Range {
        what,
        least,
        most,
        actual,
    };
    (least..=most).contains(&actual).then_some(()).ok_or(error)
}

/// The columns scaled to unit length, and the lengths that they had. A zero column stays zero.
fn unit_columns<T: Number>(mut matrix: DMatrix<T>) -> Result<(DMatrix<T>, Vec<f64>), Error> {
    if !matrix.iter().all(T::is_finite) {
        return Err(Error::NotFinite);
    }
    let mut lengths = Vec::new();
    for mut column in matrix.column_iter_mut() {
        // Unlike a sum of squares, this holds at any scale.
        let length = column
            .iter()
            .fold(0.0, |sum: f64, x| sum.hypot(x.modulus()));
        if length > 0.0 {
            column.apply(|x| *x = x.unscale(length));
        }
        lengths.push(length);
    }
    Ok((matrix, lengths))
}
