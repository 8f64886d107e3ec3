//! Causal FIR filters, at the input's rate, from the unmixing matrices.

mod block_toeplitz;
mod fit;
mod high_band;

pub use block_toeplitz::Taps;
pub use fit::fit;
pub use high_band::{at_input_rate, crossover, high_band};

#[cfg(test)]
mod tests;
