//! Signal-processing building blocks: no talkers, devices or files.

pub(crate) mod condition;
pub(crate) mod convolver;
pub(crate) mod fourier;
pub(crate) mod lanes;
pub(crate) mod multirate;
pub(crate) mod stack;
pub(crate) mod subbands;

pub use lanes::simd_name;
