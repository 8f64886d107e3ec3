//! What a live run is told: its keys, the TOML file that holds them, and presets for known arrays.

mod arrays;
mod file;
mod keys;
mod names;
mod paths;
mod values;

pub use arrays::Array;
pub use file::FileError;
pub(crate) use keys::check_token;
pub use keys::{Config, Invalid};
pub use names::UnknownName;
pub use values::{Endpoint, Listen, LogFormat, LogLevel, PcmFormat};
