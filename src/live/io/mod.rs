//! Files and pipes as sources and sinks.

mod pcm;
pub mod recorder;
pub mod sinks;
pub mod sources;
