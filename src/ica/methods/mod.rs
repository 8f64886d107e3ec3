//! One file per method. Each takes white signals and finds the rows `w` that unmix them.

pub mod amica;
pub mod deconvolve;
pub mod dss;
pub mod fastica;
pub mod infomax;
pub mod predictive;
pub mod switching;

pub use amica::Amica;
pub use deconvolve::Deconvolve;
pub use dss::{Denoise, Denoiser, Dss};
pub use fastica::{Contrast, FastIca};
pub use infomax::Infomax;
pub use predictive::Predictive;
