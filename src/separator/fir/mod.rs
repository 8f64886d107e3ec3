//! Causal FIR filters, at the input's rate, from the unmixing matrices.

pub mod block_toeplitz;
pub mod fit;
pub mod high_band;
