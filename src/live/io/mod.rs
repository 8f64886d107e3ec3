//! Files and pipes as sources and sinks.

mod converter;
mod pcm;
mod recorder;
pub mod sinks;
pub mod sources;
pub mod take;
mod working_mic;
