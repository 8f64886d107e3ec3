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
mod input;
mod posterior;
pub(crate) mod reweight;
mod solver;

pub use dictionary::DictionaryLearner;
pub use input::{Error, Number};
pub use nalgebra::{Complex, DMatrix, DVector};
pub use reweight::Weights;
pub use solver::{Solution, Solver};

pub use crate::ica::models::ScaleMixture;
