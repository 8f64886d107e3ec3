//! Signal-processing building blocks.
