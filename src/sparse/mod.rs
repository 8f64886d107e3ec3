//! Sparse linear models: more sources than channels.
