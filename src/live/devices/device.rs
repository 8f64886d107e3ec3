//! The hosts, and the devices that they have.

use cpal::traits::{DeviceTrait, HostTrait};

use super::card::Card;
use super::entry::{Direction, Entry};
use crate::live::Error;

/// The hosts that answer, best first, or only the one named. Each is connected afresh when it is
/// reached, because some list their devices only once.
pub(super) fn hosts(only: Option<&str>) -> impl Iterator<Item = cpal::Host> {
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

/// One spelling for the many that ALSA has of a card, and the card. Other ids stay as they are.
pub(super) fn canonical(id: &str) -> (String, Option<Card>) {
    let pcm = id.strip_prefix("alsa:").unwrap_or(id);
    let plugin = pcm
        .split(':')
        .next()
        .filter(|p| ["hw", "plughw"].contains(p));
    match plugin.map(|plugin| (plugin, Card::of(pcm))) {
        Some((plugin, Some(card))) => (card.device_id(plugin), Some(card)),
        Some(_) => (format!("alsa:{pcm}"), None),
        None => (id.into(), None),
    }
}

/// A device that has been seen, and the way that it is to be opened.
#[derive(Clone)]
pub(super) struct Device {
    pub device: cpal::Device,
    pub entry: Entry,
    pub direction: Direction,
}

impl Device {
    pub fn new(device: cpal::Device, direction: Direction) -> Option<Self> {
        let description = device.description().ok()?;
        let (id, card) = canonical(&device.id().ok()?.to_string());
        // PipeWire gives the name of the PCM that it opens.
        let source = description.address().filter(|_| !device.supports_output());
        let entry = Entry {
            id,
            name: description.name().to_owned(),
            duplex: device.supports_input() && device.supports_output(),
            card: card.or_else(|| Card::of(source?)),
        };
        Some(Self {
            device,
            entry,
            direction,
        })
    }

    pub fn all(host: &cpal::Host, direction: Direction) -> Vec<Self> {
        let goes = |device: &cpal::Device| match direction {
            Direction::Input => device.supports_input(),
            Direction::Output => device.supports_output(),
        };
        let devices = host.devices().into_iter().flatten().filter(goes);
        let mut all: Vec<Self> = Vec::new();
        for device in devices.filter_map(|device| Self::new(device, direction)) {
            // ALSA lists a card by number, and on some systems by name too.
            if !device.entry.is_clutter() && all.iter().all(|d| d.entry != device.entry) {
                all.push(device);
            }
        }
        all
    }

    /// The same card through ALSA's `hw` or `plughw`.
    pub fn through(&self, plugin: &str) -> Option<Self> {
        let id = self.entry.card.as_ref()?.device_id(plugin);
        let mut devices = hosts(Some("alsa")).flat_map(|host| Self::all(&host, self.direction));
        devices.find(|device| device.entry.id == id && id != self.entry.id)
    }

    pub fn unavailable(&self, error: &cpal::Error) -> Error {
        let advice = match error.kind() {
            cpal::ErrorKind::PermissionDenied => {
                ". Give this program permission to use the microphone (on Linux, join the group `audio`)"
            }
            cpal::ErrorKind::DeviceBusy => ". Another program or a sound server has it",
            _ => "",
        };
        let cause = error.to_string();
        Error::Unavailable(format!(
            "cannot open {}: {}{advice}",
            self.entry.id,
            cause.trim_end_matches('.')
        ))
    }
}
