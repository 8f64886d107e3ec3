//! What a run is told: the presets for known arrays.

mod arrays;
mod names;

pub use arrays::Array;
pub use names::UnknownName;
