//! Independent component analysis, for signals that were mixed without echo.
//!
//! [`fit`] takes a matrix and gives the sources, a [`Model`] that applies to new data, and a
//! [`Report`]. For microphones in a room use [`separator`](crate::separator), which runs the same
//! update rules at every frequency.
//!
//! ```
//! use unbabble::ica::{DMatrix, Options, fit};
//!
//! let tone = |t: usize| (t as f64 * 0.05).sin();
//! let saw = |t: usize| (t % 37) as f64 / 18.0 - 1.0;
//! let sources = DMatrix::from_fn(2, 2000, |row, t| if row == 0 { tone(t) } else { saw(t) });
//! let mixing = DMatrix::from_row_slice(2, 2, &[1.0, 0.6, 0.8, -0.5]);
//!
//! let found = fit(&(&mixing * sources), &Options::default())?;
//! assert!(found.report.convergence.converged);
//! // The first output is the tone, with next to nothing of the saw.
//! let through = found.model.unmixing() * mixing;
//! assert!(through[(0, 1)].abs() < 0.05 * through[(0, 0)]);
//! # Ok::<(), unbabble::ica::Error>(())
//! ```

// Shared with the live learner.
pub(crate) mod algebra;
pub(crate) mod models;
pub(crate) mod rules;

// Real data, and the arithmetic on it.
mod kernels;
mod moments;
mod real;
mod signals;
mod spectra;

// What the methods have in common, and the methods.
mod descent;
mod echo;
mod methods;
mod orthogonal;
mod whiten;

// What callers see.
mod fit;
mod model;
mod options;
mod report;

pub use fit::{Fit, fit};
pub use methods::{
    Amica, Contrast, Deconvolve, Denoise, Denoiser, Dss, FastIca, Infomax, Predictive,
};
pub use model::{Model, Sources};
pub use nalgebra::{DMatrix, DVector};
pub use options::{Method, Options};
pub use orthogonal::Decorrelation;
pub use report::{Convergence, Error, MAX_CHANNELS, MAX_SAMPLES, Redundancy, Report, Warning};
pub use whiten::Whitening;
