//! Settings as users store them, and presets for known arrays.
