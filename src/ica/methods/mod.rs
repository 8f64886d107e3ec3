//! One file per method. Each takes white signals and finds the rows `w` that unmix them.

pub mod amica;
pub mod deconvolve;
pub mod dss;
pub mod fastica;
pub mod infomax;
pub mod predictive;
pub mod switching;
