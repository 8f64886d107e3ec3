//! The sparse solvers, the dictionary learner, and separating more talkers than mics.

mod crowded;
mod library;
