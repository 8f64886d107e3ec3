//! Independent component analysis.

pub(crate) mod algebra;
pub mod models;
pub(crate) mod rules;
