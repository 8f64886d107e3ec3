//! Independent component analysis.

pub(crate) mod algebra;
pub(crate) mod rules;
