//! The ICA family: each paper's trial, what all methods promise, and the command.

mod command;
mod promises;
mod replications;
mod tables;
mod trial;
