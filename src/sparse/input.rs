//! What the solver and the learner take, and why they refuse it.

use nalgebra::{Complex, DMatrix};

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

pub fn expect_within(what: &'static str, actual: f64, least: f64, most: f64) -> Result<(), Error> {
    let error = Error::Range {
        what,
        least,
        most,
        actual,
    };
    (least..=most).contains(&actual).then_some(()).ok_or(error)
}

/// The columns scaled to unit length, and the lengths that they had. A zero column stays zero.
pub fn unit_columns<T: Number>(mut matrix: DMatrix<T>) -> Result<(DMatrix<T>, Vec<f64>), Error> {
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
