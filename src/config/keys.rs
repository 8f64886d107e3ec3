//! Every setting of a live run, and the limits on it.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::values::{endpoints, word};
use super::{Array, Endpoint, Listen, LogFormat, LogLevel, PcmFormat};
use crate::dsp::levels::GAINS_DB;
use crate::files::extension;
use crate::separator::{self, Effort, MICS, RATES_HZ, Settings};

const CHANNELS: RangeInclusive<usize> = 1..=64;
const OUTPUT_RATES_HZ: RangeInclusive<u32> = 8_000..=192_000;

/// A value that cannot be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("`{key}`: {reason}")]
pub struct Invalid {
    /// The config key. The flag has the same name, with hyphens.
    pub key: &'static str,
    reason: String,
}

fn invalid<T>(key: &'static str, reason: impl Display) -> Result<T, Invalid> {
    let reason = reason.to_string();
    Err(Invalid { key, reason })
}

fn within<T: PartialOrd + Display>(
    key: &'static str,
    value: Option<T>,
    range: RangeInclusive<T>,
) -> Result<(), Invalid> {
    match value.filter(|value| !range.contains(value)) {
        Some(value) => invalid(
            key,
            format!("must be {} to {}, not {value}", range.start(), range.end()),
        ),
        None => Ok(()),
    }
}

pub(crate) fn check_token(token: &str) -> Result<(), Invalid> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-._~".contains(c);
    if token.is_empty() || !token.chars().all(plain) {
        return invalid("token", "goes into a URL: use letters, digits and - . _ ~");
    }
    Ok(())
}

/// Declares each key once for the struct, its flag, the list of names, overriding and comparing.
macro_rules! keys {
    ($($(#[$attribute:meta])* $key:ident: $kind:ty,)*) => {
        /// The settings of a live run. A key that is `None` has its default.
        #[derive(Clone, Debug, Default, PartialEq, Deserialize, clap::Args)]
        #[serde(default, deny_unknown_fields)]
        pub struct Config {
            $($(#[$attribute])* pub $key: Option<$kind>,)*
        }

        impl Config {
            /// The name of every key.
            pub const KEYS: &[&str] = &[$(stringify!($key)),*];

            /// These settings, and those of `fallback` where these say nothing.
            pub fn or(self, mut fallback: Self) -> Self {
                if self.talkers.or(self.slots).is_some() {
                    (fallback.talkers, fallback.slots) = (None, None);
                }
                Self { $($key: self.$key.or(fallback.$key),)* }
            }

            /// The keys whose values differ.
            pub fn differences(&self, other: &Self) -> Vec<&'static str> {
                let keys = [$((self.$key != other.$key).then_some(stringify!($key))),*];
                keys.into_iter().flatten().collect()
            }
        }
    };
}

// The doc comments are the flags' help. `separate` and `latency` share the flags of the keys that are
// skipped here, but for `positions_mm`, which has none.
keys! {
    /// A device (its id or part of its name), a WAV or FLAC file, or - for raw PCM [default: a known array]
    #[arg(long, value_name = "X", help_heading = "Input")]
    input: Endpoint,
    /// The name of an [`Array`] preset.
    #[arg(skip)]
    array: String,
    /// Channels in the input, microphones or not [default: the array's or the device's]
    #[arg(long, value_name = "N", help_heading = "Input")]
    channels: usize,
    /// The input's sample rate [default: the array's or the device's]
    #[arg(long, value_name = "HZ", help_heading = "Input")]
    rate: u32,
    /// The input channels that are microphones, from 0.
    #[arg(skip)]
    mics: Vec<usize>,
    /// The (x, y) of each mic.
    #[arg(skip)]
    positions_mm: Vec<[f32; 2]>,
    /// The samples on standard input [default: s16le]
    #[arg(long, value_name = "FORMAT", ignore_case = true, help_heading = "Input")]
    #[serde(deserialize_with = "word")]
    input_format: PcmFormat,
    /// The block to ask devices for [default: 11]
    #[arg(long, value_name = "MS", help_heading = "Input")]
    buffer_ms: f32,
    /// See [`Settings::talkers`].
    #[arg(skip)]
    talkers: usize,
    /// See [`Settings::slots`].
    #[arg(skip)]
    slots: usize,
    /// See [`Settings::suppress`].
    #[arg(skip)]
    suppress: bool,
    /// See [`Settings::delay_seconds`].
    #[arg(skip)]
    delay: f32,
    /// See [`Settings::effort`].
    #[arg(skip)]
    #[serde(deserialize_with = "word")]
    effort: Effort,
    /// A device, a new .wav file, - for raw PCM, default or none; give it again for more
    /// [default: default, or none with --record]
    #[arg(long, value_name = "X", help_heading = "Output")]
    #[serde(deserialize_with = "endpoints")]
    output: Vec<Endpoint>,
    /// Give out this slot alone, counted from 0
    #[arg(long, value_name = "N", help_heading = "Output")]
    slot: usize,
    /// Channels of the playback device [default: the device's]
    #[arg(long, value_name = "N", help_heading = "Output")]
    output_channels: usize,
    /// The outputs' sample rate [default: the device's, or the input's]
    #[arg(long, value_name = "HZ", help_heading = "Output")]
    output_rate: u32,
    /// The samples on standard output [default: s16le]
    #[arg(long, value_name = "FORMAT", ignore_case = true, help_heading = "Output")]
    #[serde(deserialize_with = "word")]
    output_format: PcmFormat,
    /// The playback device's gain [default: 0]
    #[arg(long, value_name = "DB", allow_negative_numbers = true, help_heading = "Output")]
    gain_db: f32,
    /// Time that playback allows for late audio [default: half a block]
    #[arg(long, value_name = "MS", help_heading = "Output")]
    margin_ms: f32,
    /// Turn playback down if it howls, and ignore its echo [default: true]
    #[arg(long, value_name = "true|false", hide_possible_values = true, help_heading = "Output")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    feedback_guard: bool,
    /// Record a file for each talker into this folder
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    record: PathBuf,
    /// Record the raw microphones too
    #[arg(long, value_name = "true|false", hide_possible_values = true, help_heading = "Output")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    record_mics: bool,
    /// Add who speaks when to this file as JSON lines; - is standard output
    #[arg(long, value_name = "FILE", help_heading = "Watching")]
    report: PathBuf,
    /// Serve the page and the status over HTTP; a bare port means loopback
    #[arg(long, value_name = "ADDR", help_heading = "Watching")]
    listen: Listen,
    /// The secret that HTTP clients must show [default: a random one, kept in ~/.local/state/unbabble/token]
    #[arg(long, help_heading = "Watching")]
    token: String,
    /// How to write logs to standard error [default: text]
    #[arg(long, value_name = "FORMAT", ignore_case = true, help_heading = "Watching")]
    #[serde(deserialize_with = "word")]
    log_format: LogFormat,
    /// The least severe logs to write [default: info]
    #[arg(long, value_name = "LEVEL", ignore_case = true, help_heading = "Watching")]
    #[serde(deserialize_with = "word")]
    log_level: LogLevel,
}

impl Config {
    /// Where the microphones are, with the default filled in.
    pub fn source(&self) -> &Endpoint {
        self.input.as_ref().unwrap_or(&Endpoint::Default)
    }

    /// Where the slots go: by default to the system's playback device, unless they are recorded.
    pub fn outputs(&self) -> &[Endpoint] {
        match (&self.output, &self.record) {
            (Some(outputs), _) => outputs,
            (None, Some(_)) => &[],
            (None, None) => &[Endpoint::Default],
        }
    }

    /// The output that is a sound device.
    pub fn playback(&self) -> Option<&Endpoint> {
        self.outputs().iter().find(|output| output.is_device())
    }

    /// The preset that is asked for.
    pub fn preset(&self) -> Result<Option<&'static Array>, Invalid> {
        let preset = self.array.as_deref().map(Array::named).transpose();
        preset.or_else(|error| invalid("array", error))
    }

    /// The channels that are mics, and the separator's settings, for an input of this shape.
    pub fn settings(
        &self,
        array: Option<&Array>,
        channels: usize,
        rate_hz: u32,
    ) -> Result<(Vec<usize>, Settings), Invalid> {
        let all = || (0..self.channels.unwrap_or(channels)).collect();
        let mics =
            (self.mics.clone().or(array.map(|array| array.mics.clone()))).unwrap_or_else(all);
        let mics_key = match (&self.mics, array, self.channels) {
            (Some(_), ..) => "mics",
            (_, Some(_), _) => "array",
            (.., Some(_)) => "channels",
            _ => "input",
        };
        for (index, mic) in mics.iter().enumerate() {
            if *mic >= channels {
                let why =
                    format!("there is no channel {mic}: the input has {channels}, counted from 0");
                return invalid(mics_key, why);
            } else if mics[..index].contains(mic) {
                return invalid(mics_key, format!("channel {mic} is named twice"));
            }
        }
        let in_metres = |mm: &Vec<[f32; 2]>| mm.iter().map(|p| p.map(|x| x / 1000.0)).collect();
        let positions_m = self.positions_mm.as_ref().map(in_metres);
        let settings = Settings {
            talkers: self.talkers,
            slots: self.slots,
            positions_m: positions_m.or_else(|| array?.positions_m(&mics)),
            suppress: self.suppress.unwrap_or_default(),
            delay_seconds: self.delay.unwrap_or_default(),
            effort: self.effort.unwrap_or_default(),
            ..Settings::new(mics.len(), rate_hz)
        };
        settings.validate().or_else(|error| match error {
            separator::Error::Mics(mics) if mics > *MICS.end() => {
                invalid(mics_key, format!("{error}: pick some with `mics`"))
            }
            separator::Error::Rate(_) => invalid("rate", error),
            separator::Error::Talkers { .. } if self.talkers.is_some() => invalid("talkers", error),
            separator::Error::Talkers { .. } => invalid("slots", error),
            separator::Error::Positions { .. } => invalid("positions_mm", error),
            separator::Error::Delay(_) => invalid("delay", error),
            _ => invalid(mics_key, error),
        })?;
        within("slot", self.slot, 0..=settings.slot_count() - 1)?;
        Ok((mics, settings))
    }

    /// Checks all that can be checked without the input.
    pub fn validate(&self) -> Result<(), Invalid> {
        within("channels", self.channels, *MICS.start()..=*CHANNELS.end())?;
        within("rate", self.rate, RATES_HZ)?;
        within("buffer_ms", self.buffer_ms, 0.5..=200.0)?;
        within("margin_ms", self.margin_ms, 0.0..=500.0)?;
        within("output_channels", self.output_channels, CHANNELS)?;
        within("output_rate", self.output_rate, OUTPUT_RATES_HZ)?;
        within("gain_db", self.gain_db, GAINS_DB)?;
        if self.talkers.is_some() && self.slots.is_some() {
            return invalid(
                "slots",
                "is for talkers that are counted: leave it or `talkers` out",
            );
        }
        self.token.as_deref().map_or(Ok(()), check_token)?;
        for (key, path) in [("record", &self.record), ("report", &self.report)] {
            if path.as_deref() == Some(Path::new("")) {
                return invalid(key, "is empty: give a path, or leave it out");
            }
        }
        self.validate_endpoints()?;

        // Where the input's shape is not given, assume the most generous one.
        let array = self.preset()?;
        let unknown = match (&self.mics, &self.positions_mm) {
            (Some(_), _) => *CHANNELS.end(),
            (None, Some(positions)) => positions.len().clamp(*MICS.start(), *MICS.end()),
            (None, None) => *MICS.end(),
        };
        let channels = self.channels.or(array.map(|array| array.channels));
        self.settings(array, channels.unwrap_or(unknown), *RATES_HZ.start())
            .map(drop)
    }

    fn validate_endpoints(&self) -> Result<(), Invalid> {
        let nameless = Endpoint::Device(String::new());
        if [&Endpoint::None, &nameless].contains(&self.source()) {
            return invalid("input", "name a device or a file, or leave it out");
        }
        let shaped = self.array.is_some() || (self.channels.is_some() && self.rate.is_some());
        if *self.source() == Endpoint::Pipe && !shaped {
            return invalid(
                "input",
                "raw PCM has no header: give `channels` and `rate`, or `array`",
            );
        }
        let outputs = self.outputs();
        if outputs.iter().filter(|output| output.is_device()).count() > 1 {
            return invalid("output", "only one can be a playback device");
        }
        for (index, output) in outputs.iter().enumerate() {
            match output {
                Endpoint::File(path) if extension(path) != "wav" => {
                    return invalid(
                        "output",
                        "a file's name must end in .wav; for raw PCM, redirect `-`",
                    );
                }
                _ if *output == nameless => {
                    return invalid("output", "is empty: for no output write `none`");
                }
                _ if outputs[..index].contains(output) => {
                    return invalid("output", "one is named twice");
                }
                _ => {}
            }
        }
        if self.report.as_deref() == Some(Path::new("-")) && outputs.contains(&Endpoint::Pipe) {
            return invalid(
                "report",
                "standard output already carries the audio: name a file",
            );
        }
        Ok(())
    }
}
