//! Searches the hosts for the input or output that a config means.

use cpal::traits::HostTrait;

use super::choose::{self, Pin};
use super::device::{Device, canonical, hosts};
use super::entry::{Direction, Entry};
use super::format::Format;
use crate::config::{Array, Config, Endpoint};
use crate::live::Error;

/// How to open an input, its preset, and how to find it again.
type Input = (Format, Option<&'static Array>, Pin);

/// The config's input or, once there is a pin, that very device again.
pub(in crate::live) fn find_input(config: &Config, pin: Option<&Pin>) -> Result<Input, Error> {
    let asked = config.preset()?;
    let input = |device: &Device, pin| {
        let array = asked.or(device.entry.array());
        Ok((Format::choose(device, array, config)?, array, pin))
    };
    let query = match config.source() {
        Endpoint::Device(query) => query.as_str(),
        _ if pin.is_some() => "",
        _ => return any_array(asked, input),
    };
    // Through ALSA's plugin, a PipeWire source hides its channel count and that it was unplugged.
    let alias = query.strip_prefix("alsa:").filter(|_| pin.is_none());
    let alias = alias.filter(|name| !name.contains(':'));
    let native =
        alias.and_then(|name| named(&format!("pipewire:{name}"), Direction::Input, pin).ok());
    let (device, pin) = native.map_or_else(|| named(query, Direction::Input, pin), Ok)?;
    input(&device, pin)
}

/// The first known array that will do; else the only other input that looks like one.
fn any_array(
    asked: Option<&Array>,
    input: impl Fn(&Device, Pin) -> Result<Input, Error>,
) -> Result<Input, Error> {
    let (mut scans, mut errors) = (Vec::new(), Vec::new());
    let mut found = hosts(None).find_map(|host| {
        let (devices, entries) = scan(&host, Direction::Input);
        let mut known = choose::known_arrays(asked, &entries).into_iter();
        let found = known.find_map(|index| {
            let tried = input(&devices[index], Pin::new(&entries[index], &entries));
            tried.map_err(|error| errors.push(error)).ok()
        });
        scans.push((devices, entries));
        found
    });
    // An array that is only busy is waited for.
    let busy = errors
        .iter()
        .position(|e| matches!(e, Error::Unavailable(_)));
    if found.is_none() && asked.is_none() && busy.is_none() {
        let unknown = scans.iter().find_map(|(devices, entries)| {
            let format = |index: usize| Format::choose(&devices[index], None, &Config::default());
            let index =
                choose::unknown_array(entries, |i| format(i).map_or(0, |f| f.port.channels))?;
            Some(input(&devices[index], Pin::new(&entries[index], entries)))
        });
        found = unknown.transpose()?;
    }
    match (found, errors.into_iter().nth(busy.unwrap_or(0))) {
        (Some(found), skipped) => {
            skipped.inspect(|error| tracing::warn!("using another input: {error}"));
            Ok(found)
        }
        (None, Some(error)) => Err(error),
        (None, None) => {
            let seen: Vec<Entry> = scans.into_iter().flat_map(|(_, entries)| entries).collect();
            let why = choose::absence(None, Direction::Input, asked, None, &seen);
            Err(Error::Unavailable(why))
        }
    }
}

/// The playback device that `wanted` names or, once there is a pin, that very device again.
pub(super) fn find_output(
    wanted: &Endpoint,
    config: &Config,
    pin: Option<&Pin>,
) -> Result<(Format, Pin), Error> {
    let format = |device: &Device| Format::choose(device, None, config);
    if let Endpoint::Device(query) = wanted {
        let (device, pin) = named(query, Direction::Output, pin)?;
        return Ok((format(&device)?, pin));
    }
    let output = |device: &Device| Ok((format(device)?, Pin::new(&device.entry, &[])));
    let default = hosts(pin.map(|pin| pin.entry().host()))
        .find_map(|host| Device::new(host.default_output_device()?, Direction::Output));
    let absent = || Error::Unavailable(choose::absence(None, Direction::Output, None, pin, &[]));
    match default
        .ok_or_else(absent)
        .and_then(|device| output(&device))
    {
        // ALSA's default may never open: HDMI with no display, or the sound server of another user.
        Err(error @ Error::Unavailable(_)) if pin.is_none_or(|pin| pin.entry().is_card()) => {
            let all = hosts(Some("alsa")).flat_map(|host| Device::all(&host, Direction::Output));
            let mut cards = all.filter(|device| device.entry.is_card());
            let card = cards.find_map(|card| output(&card).ok());
            card.inspect(|_| tracing::warn!("using another output: {error}"))
                .ok_or(error)
        }
        other => other,
    }
}

fn named(query: &str, direction: Direction, pin: Option<&Pin>) -> Result<(Device, Pin), Error> {
    let (query, _) = canonical(query);
    let id = query.parse::<cpal::DeviceId>().ok();
    let host = pin.map(|pin| pin.entry().host());
    let mut seen = Vec::new();
    for host in hosts(host.or(id.as_ref().map(|id| id.host().name()))) {
        let (mut devices, entries) = scan(&host, direction);
        let index = match pin {
            Some(pin) => pin.find(&entries),
            None => choose::by_name(&query, direction, &entries)?,
        };
        if let Some(index) = index {
            let pin = Pin::new(&entries[index], &entries);
            return Ok((devices.swap_remove(index), pin));
        }
        seen.extend(entries);
    }
    let why = choose::absence(Some(&query), direction, None, pin, &seen);
    Err(Error::Unavailable(why))
}

fn scan(host: &cpal::Host, direction: Direction) -> (Vec<Device>, Vec<Entry>) {
    let devices = Device::all(host, direction);
    let entries = devices.iter().map(|device| device.entry.clone()).collect();
    (devices, entries)
}
