//! Separates the voices that a microphone array hears, live.
//!
//! Start with [`separator`]. Modules depend one way:
//!
//! ```text
//! cli -> web -> demo, latency -> live, files, config, room -> separator -> sparse, ica -> dsp
//! ```

pub mod cli;
pub mod config;
pub mod demo;
#[doc(hidden)]
pub mod dsp;
pub mod files;
pub mod ica;
pub mod latency;
pub mod live;
pub mod room;
pub mod separator;
pub mod sparse;
pub mod web;
