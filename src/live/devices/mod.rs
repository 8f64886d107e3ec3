//! Sound devices. All that knows cpal is in here.

mod choose;
mod format;
mod stream;

use std::str::FromStr;
use std::time::Duration;

use cpal::traits::{DeviceTrait, HostTrait};
use serde::Serialize;

use choose::Entry;
pub(super) use choose::Pin;
pub(super) use format::Format;
pub(crate) use format::USUAL_BUFFER_MS;
pub use stream::Stream;

use super::{Error, Pipeline, PlaybackFormat, Port};
use crate::config::{Array, Config, Endpoint};
use crate::live::metrics::Server;

/// The playback margins for a thread that sleeps between blocks, and for a pipe that comes in bursts.
const FILE_MARGIN_MS: f32 = 40.0;
const PIPE_MARGIN_MS: f32 = 150.0;

/// Which way audio goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// From microphones.
    Input,
    /// To a loudspeaker.
    Output,
}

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
            let array = device.array().filter(|_| is_input);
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
    let (device, pin) = Device::find(wanted, Direction::Output, None, pin)?;
    let format = Format::choose(&device, None, config)?;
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

/// Has ALSA keep its complaints off standard error, and its PipeWire plugin keep every channel and stay
/// with its device.
///
/// # Safety
///
/// It sets an environment variable, so no other thread may be running.
pub unsafe fn prepare_process() {
    #[cfg(target_os = "linux")]
    {
        unsafe extern "C" {
            fn snd_lib_error_set_handler(handler: extern "C" fn()) -> std::ffi::c_int;
        }
        extern "C" fn ignore() {}
        // SAFETY: in the C calling convention a function may ignore its arguments.
        unsafe { snd_lib_error_set_handler(ignore) };
        let chosen = ["PIPEWIRE_ALSA", "PIPEWIRE_PROPS"].map(std::env::var_os);
        if chosen.iter().all(Option::is_none) {
            let properties = "{ stream.dont-remix = true node.dont-reconnect = true }";
            // SAFETY: the caller has no other threads.
            unsafe { std::env::set_var("PIPEWIRE_ALSA", properties) };
        }
    }
}

/// The hosts that answer, best first, or only the one named. Each is connected afresh when it is
/// reached, because some list their devices only once.
fn hosts(only: Option<&str>) -> impl Iterator<Item = cpal::Host> {
    // Not `available_hosts`, which remembers for good that PipeWire was not yet running.
    let mut ids = cpal::ALL_HOSTS.to_vec();
    ids.retain(|id| only.is_none_or(|name| id.name().eq_ignore_ascii_case(name)));
    ids.sort_by_key(|id| match id.name() {
        "PipeWire" => 0,
        "JACK" => 2,
        _ => 1,
    });
    ids.into_iter().flat_map(cpal::host_from_id)
}

/// A device that has been seen, and the way that it is to be opened.
#[derive(Clone)]
pub(super) struct Device {
    device: cpal::Device,
    entry: Entry,
    direction: Direction,
}

impl Device {
    fn new(device: cpal::Device, direction: Direction) -> Option<Self> {
        let entry = Entry {
            id: device.id().ok()?.to_string(),
            name: device.description().ok()?.name().to_owned(),
            duplex: device.supports_input() && device.supports_output(),
        };
        Some(Self {
            device,
            entry,
            direction,
        })
    }

    fn all(host: &cpal::Host, direction: Direction) -> Vec<Self> {
        let goes = |device: &cpal::Device| match direction {
            Direction::Input => device.supports_input(),
            Direction::Output => device.supports_output(),
        };
        let devices = host.devices().into_iter().flatten().filter(goes);
        let devices = devices.filter_map(|device| Self::new(device, direction));
        devices
            .filter(|device| !device.entry.is_clutter())
            .collect()
    }

    /// The preset that its name gives.
    pub fn array(&self) -> Option<&'static Array> {
        self.entry.array()
    }

    /// Finds the device that `wanted` names or, once there is a pin, that very device again.
    pub fn find(
        wanted: &Endpoint,
        direction: Direction,
        array: Option<&Array>,
        pin: Option<&Pin>,
    ) -> Result<(Self, Pin), Error> {
        let query = match wanted {
            Endpoint::Device(query) if query.starts_with("hw:") || query.starts_with("plughw:") => {
                Some(format!("alsa:{query}"))
            }
            Endpoint::Device(query) => Some(query.clone()),
            _ => None,
        };
        // Through ALSA's plugin, a PipeWire source hides its channel count and that it was unplugged.
        let alias = query
            .as_deref()
            .and_then(|query| query.strip_prefix("alsa:"));
        if let Some(name) =
            alias.filter(|name| direction == Direction::Input && !name.contains(':'))
        {
            let native = Endpoint::Device(format!("pipewire:{name}"));
            if let (None, Ok(found)) = (pin, Self::find(&native, direction, array, None)) {
                return Ok(found);
            }
        }
        let id = query
            .as_deref()
            .and_then(|query| cpal::DeviceId::from_str(query).ok());
        let host_name = pin
            .map(Pin::host)
            .or(id.as_ref().map(|id| id.host().name()));
        let mut seen = Vec::new();
        for host in hosts(host_name) {
            let devices = Self::all(&host, direction);
            let entries: Vec<Entry> = devices.iter().map(|device| device.entry.clone()).collect();
            let at = |index: Option<usize>| index.map(|index| devices[index].clone());
            let other = |device: Option<cpal::Device>| Self::new(device?, direction);
            let found = match (&query, pin) {
                (None, _) if direction == Direction::Output => other(host.default_output_device()),
                (_, Some(pin)) => at(pin.find(&entries)),
                (None, None) => at(choose::by_array(array, &entries, |i| devices[i].channels())),
                // ALSA has several spellings of one id.
                (Some(query), None) => {
                    at(choose::by_name(query, direction, &entries)?).or_else(|| {
                        other(host.device_by_id(id.as_ref().filter(|id| id.id().contains("hw:"))?))
                    })
                }
            };
            if let Some(device) = found {
                let pin = Pin::new(&device.entry, &entries);
                return Ok((device, pin));
            }
            seen.extend(entries.into_iter().filter(|entry| entry.is_real(direction)));
        }
        Err(Error::Unavailable(choose::absence(
            query.as_deref(),
            direction,
            array,
            pin,
            &seen,
        )))
    }

    fn server(&self) -> Option<Server> {
        match self.entry.host() {
            "jack" => Some(Server::Jack),
            // cpal puts a program's streams into one `node.group`, so one driver runs them all.
            "pipewire" => Some(Server::PipeWire),
            _ => None,
        }
    }

    fn channels(&self) -> usize {
        Format::choose(self, None, &Config::default()).map_or(0, |format| format.port.channels)
    }
}
