//! The kinds of value that flags and config keys share.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::ValueEnum;
use clap::builder::PossibleValue;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::names::choose;
use crate::files::extension;
use crate::separator::Effort;

/// Where audio comes from or goes to.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
pub enum Endpoint {
    /// `default`: a known array as the input, or the system's playback device as an output.
    Default,
    /// `none`: as an output, nowhere.
    None,
    /// `-`: raw PCM on standard input or output.
    Pipe,
    /// A name with an audio file's extension, or a path that starts with `/`, `.` or `~/`.
    File(PathBuf),
    /// An id or part of a name.
    Device(String),
}

impl From<String> for Endpoint {
    fn from(text: String) -> Self {
        const EXTENSIONS: [&str; 9] = [
            "wav", "flac", "rf64", "w64", "raw", "pcm", "mp3", "ogg", "m4a",
        ];
        let lower = text.trim().to_lowercase();
        match lower.as_str() {
            "default" => Self::Default,
            "none" => Self::None,
            "-" => Self::Pipe,
            _ if lower.starts_with(['/', '.'])
                || lower.starts_with("~/")
                || EXTENSIONS.contains(&extension(Path::new(&lower)).as_str()) =>
            {
                Self::File(text.into())
            }
            _ => Self::Device(text.trim().to_owned()),
        }
    }
}

impl Endpoint {
    /// Whether it is a sound device.
    pub fn is_device(&self) -> bool {
        matches!(self, Self::Default | Self::Device(_))
    }

    /// Whether it is a file or a pipe, which cannot be opened a second time.
    pub fn is_stream(&self) -> bool {
        matches!(self, Self::Pipe | Self::File(_))
    }
}

/// An address to serve HTTP on. A bare port means loopback.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Listen(pub SocketAddr);

impl FromStr for Listen {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        let port = lower
            .strip_prefix("localhost:")
            .unwrap_or(&lower)
            .parse::<u16>();
        let loopback = port.map(|port| (Ipv4Addr::LOCALHOST, port).into());
        loopback.or_else(|_| lower.parse()).map(Self).map_err(|_| {
            format!("{text:?} is no address: give a port up to 65535 such as 8080, or an IP address and port such as 0.0.0.0:8080")
        })
    }
}

impl<'de> Deserialize<'de> for Listen {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => text.parse(),
            other => other.to_string().parse(),
        }
        .map_err(D::Error::custom)
    }
}

/// The samples of raw PCM, which is always interleaved and little-endian.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "lower")]
#[allow(missing_docs)]
pub enum PcmFormat {
    #[default]
    #[value(alias = "s16", alias = "s16_le")]
    S16le,
    #[value(alias = "s24", alias = "s24_3le")]
    S24le,
    #[value(alias = "s32", alias = "s32_le")]
    S32le,
    #[value(alias = "f32", alias = "float_le")]
    F32le,
}

impl fmt::Display for PcmFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// How log lines are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[allow(missing_docs)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// The least severe log lines that are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[allow(missing_docs)]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

impl ValueEnum for Effort {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Low, Self::Normal, Self::High]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Low => PossibleValue::new("low").help("For small boards"),
            Self::Normal => PossibleValue::new("normal").help("For laptops and desktops"),
            Self::High => PossibleValue::new("high").help("For a core to spare"),
        })
    }
}

/// Reads one of the words that the flag of the same name takes.
pub(super) fn word<'de, D: Deserializer<'de>, T: ValueEnum>(
    from: D,
) -> Result<Option<T>, D::Error> {
    let given = String::deserialize(from)?;
    if let Ok(value) = T::from_str(&given, true) {
        return Ok(Some(value));
    }
    let values: Vec<_> = T::value_variants()
        .iter()
        .flat_map(T::to_possible_value)
        .collect();
    let names: Vec<&str> = values.iter().map(|value| value.get_name()).collect();
    let index = choose("value", &given, &names).map_err(D::Error::custom)?;
    Ok(Some(T::value_variants()[index].clone()))
}

/// Reads one endpoint or a list of them.
pub(super) fn endpoints<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<Vec<Endpoint>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a name in quotes, or a list of them")]
    enum Either {
        One(Endpoint),
        Many(Vec<Endpoint>),
    }
    Ok(Some(match Either::deserialize(from)? {
        Either::One(endpoint) => vec![endpoint],
        Either::Many(endpoints) => endpoints,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_port_is_loopback() {
        let address = |text: &str| text.parse().map(|Listen(address)| address.to_string());
        assert_eq!(address("8080").unwrap(), "127.0.0.1:8080");
        assert_eq!(address("LocalHost:80").unwrap(), "127.0.0.1:80");
        assert_eq!(address("[::]:9").unwrap(), "[::]:9");
        assert!(address("80800").is_err() && address(":8080").is_err());
    }

    #[test]
    fn files_and_devices_are_told_apart() {
        let is_file = |text: &str| matches!(text.to_owned().into(), Endpoint::File(_));
        assert!(["Take 1.WAV", "./take", "/tmp/x"].into_iter().all(is_file));
        let devices = [
            "alsa:hw:1,0",
            "Starship/Matisse",
            "pipewire:alsa_input.usb-1.multichannel",
        ];
        assert!(!devices.into_iter().any(is_file));
    }
}
