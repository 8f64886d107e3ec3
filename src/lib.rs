//! Separates the voices that a microphone array hears, live.
//!
//! Start with [`separator`]. Modules depend one way:
//!
//! ```text
//! cli -> demo, latency -> web -> live -> config, room -> files, separator -> sparse -> ica -> dsp
//! ```
//!
//! With `default-features = false` it has [`separator`], [`ica`], [`sparse`] and the bare pipeline of
//! [`live`], and needs no system library. Features add the rest:
//!
//! | feature | adds |
//! |---|---|
//! | `files` | `files` and `room` |
//! | `devices` | `config`, `latency`, `live::devices`, `live::Session` and recording, with ALSA on Linux |
//! | `pipewire`, `jack` | `devices`, with that sound server |
//! | `rtkit` | real-time priority for a desktop user on Linux |
//! | `web` | `web` and `demo` |
//! | `cli` | `devices`, `web` and the `unbabble` command |

// What only a feature that is left out would call. The full build is still checked for dead code.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "devices")]
pub mod config;
#[cfg(feature = "web")]
pub mod demo;
#[doc(hidden)]
pub mod dsp;
#[cfg(feature = "files")]
pub mod files;
pub mod ica;
#[cfg(feature = "devices")]
pub mod latency;
pub mod live;
#[cfg(feature = "files")]
pub mod room;
pub mod separator;
pub mod sparse;
#[cfg(feature = "web")]
pub mod web;
