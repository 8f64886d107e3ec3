//! Independent vector analysis (IVA): one unmixing matrix per bin.

mod permutation;
mod source_model;
mod statistics;
pub mod steps;
pub mod update;
mod whitening;
pub mod wiener_mask;
