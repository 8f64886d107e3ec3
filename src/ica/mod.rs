//! Independent component analysis.
