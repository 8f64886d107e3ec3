//! Sound devices. All that knows cpal is in here.

mod card;
mod choose;
mod device;
mod entry;
mod find;
mod format;
mod stream;

use std::time::Duration;

use serde::Serialize;

pub(super) use choose::Pin;
pub use entry::Direction;
pub(super) use find::find_input;
pub(super) use format::Format;
pub(crate) use format::USUAL_BUFFER_MS;
pub use stream::Stream;

use super::{Error, Pipeline, PlaybackFormat, Port};
use crate::config::{Config, Endpoint};
use device::{Device, hosts};

/// The playback margins for a thread that sleeps between blocks, and for a pipe that comes in bursts.
const FILE_MARGIN_MS: f32 = 40.0;
const PIPE_MARGIN_MS: f32 = 150.0;

/// A device as `unbabble devices` shows it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Listing {
    /// Which way it can be opened. A device that goes both ways is listed twice.
    pub direction: Direction,
    /// What `--input` or `--output` takes.
    pub id: String,
    /// Its long name.
    pub name: String,
    /// The channels that it would be opened with.
    pub channels: Option<usize>,
    /// The rate that it would be opened at.
    pub rate_hz: Option<u32>,
    /// The preset that fits it.
    pub array: Option<String>,
    /// Why it cannot be used as it is.
    pub problem: Option<String>,
}

/// Every device of every audio host that is running.
pub fn list() -> Vec<Listing> {
    let mut listings = Vec::new();
    for direction in [Direction::Input, Direction::Output] {
        for device in hosts(None).flat_map(|host| Device::all(&host, direction)) {
            let is_input = direction == Direction::Input;
            if is_input && (device.entry.is_monitor() || device.entry.follows_default()) {
                continue;
            }
            let array = device.entry.array().filter(|_| is_input);
            let format = Format::choose(&device, array, &Config::default());
            listings.push(Listing {
                direction,
                channels: format.as_ref().ok().map(|format| format.port.channels),
                rate_hz: format.as_ref().ok().map(|format| format.port.rate_hz),
                array: array.map(|array| array.name.clone()),
                problem: format.err().map(|error| error.to_string()),
                id: device.entry.id,
                name: device.entry.name,
            });
        }
    }
    listings
}

/// Plays a pipeline that has a source of its own on the config's playback device, until the stream is
/// dropped. Unlike a [`Session`](super::Session), it does not open the device again if it fails.
pub fn play(pipeline: &Pipeline, config: &Config) -> Result<Stream, Error> {
    config.validate()?;
    let wanted = config.playback().unwrap_or(&Endpoint::Default);
    open_output(pipeline, wanted, config, None).map(|(stream, _)| stream)
}

pub(super) fn open_output(
    pipeline: &Pipeline,
    wanted: &Endpoint,
    config: &Config,
    pin: Option<&Pin>,
) -> Result<(Stream, Pin), Error> {
    let margin_ms = config.margin_ms.or(match config.source() {
        Endpoint::File(_) => Some(FILE_MARGIN_MS),
        Endpoint::Pipe => Some(PIPE_MARGIN_MS),
        _ => None,
    });
    let margin = margin_ms.map(|ms| Duration::from_secs_f32(ms / 1e3));
    // No loudspeaker can feed back into a recording.
    let guard = config
        .feedback_guard
        .unwrap_or(!matches!(config.source(), Endpoint::File(_)));
    let (format, pin) = find::find_output(wanted, config, pin)?;
    let Port {
        channels, rate_hz, ..
    } = format.port;
    let playback = pipeline.playback(
        PlaybackFormat {
            channels,
            rate_hz,
            margin,
        },
        guard,
    )?;
    Ok((Stream::playback(&format, playback)?, pin))
}

/// Has ALSA and PipeWire keep their complaints off standard error, and ALSA's PipeWire plugin keep every
/// channel and stay with its device.
///
/// # Safety
///
/// It sets environment variables, so no other thread may be running.
pub unsafe fn prepare_process() {
    #[cfg(target_os = "linux")]
    {
        unsafe extern "C" {
            fn snd_lib_error_set_handler(handler: extern "C" fn()) -> std::ffi::c_int;
        }
        extern "C" fn ignore() {}
        // SAFETY: in the C calling convention a function may ignore its arguments.
        unsafe { snd_lib_error_set_handler(ignore) };
        if std::env::var_os("PIPEWIRE_DEBUG").is_none() {
            // SAFETY: the caller has no other threads.
            unsafe { std::env::set_var("PIPEWIRE_DEBUG", "0") };
        }
        let chosen = ["PIPEWIRE_ALSA", "PIPEWIRE_PROPS"].map(std::env::var_os);
        if chosen.iter().all(Option::is_none) {
            let properties = "{ stream.dont-remix = true node.dont-reconnect = true }";
            // SAFETY: the caller has no other threads.
            unsafe { std::env::set_var("PIPEWIRE_ALSA", properties) };
        }
    }
}
