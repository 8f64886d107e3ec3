//! What a device's id and name say about it. No I/O.

use serde::Serialize;

use super::card::Card;
use crate::config::Array;

/// Where each of a USB card's channels is in a 5.1 or 7.1 stream (`ttable` in ALSA's USB-Audio.conf).
const SURROUND_ORDER: [usize; 6] = [0, 1, 4, 5, 2, 3];

/// Which way audio goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// From microphones.
    Input,
    /// To a loudspeaker.
    Output,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    pub id: String,
    pub name: String,
    pub duplex: bool,
    /// Behind `hw`, `plughw` or a PipeWire source.
    pub card: Option<Card>,
}

impl Entry {
    pub fn host(&self) -> &str {
        self.id.split(':').next().unwrap_or_default()
    }

    /// An ALSA device that is a sound card with nothing in between.
    pub fn is_card(&self) -> bool {
        self.id.starts_with("alsa:hw:")
    }

    /// The same, behind ALSA's converter.
    pub fn is_converted_card(&self) -> bool {
        self.id.starts_with("alsa:plughw:")
    }

    /// As an input, it would give what is being played.
    pub fn is_monitor(&self) -> bool {
        let sinks = [
            "pipewire:alsa_output.",
            "pipewire:bluez_output.",
            "pipewire:auto_null",
        ];
        sinks.iter().any(|sink| self.id.starts_with(sink))
    }

    /// On PipeWire, a device that goes both ways may be a loudspeaker.
    pub fn may_be_monitor(&self) -> bool {
        self.duplex && self.host() == "pipewire"
    }

    /// It stands for whichever device is the default, and so changes without a word.
    pub fn follows_default(&self) -> bool {
        let pipewire = ["pipewire:input_default", "pipewire:output_default"];
        let alsa = ["alsa:default", "alsa:pipewire", "alsa:pulse"];
        pipewire.contains(&self.id.as_str()) || alsa.contains(&self.id.as_str())
    }

    /// Our own streams, and a second name for the default sink.
    pub fn is_clutter(&self) -> bool {
        self.id.starts_with("pipewire:cpal-") || self.id == "pipewire:sink_default"
    }

    /// One device, rather than an alias, a plugin or a monitor.
    pub fn is_real(&self, direction: Direction) -> bool {
        let monitor = direction == Direction::Input && self.is_monitor();
        !monitor && !self.follows_default() && (self.host() != "alsa" || self.is_card())
    }

    pub fn array(&self) -> Option<&'static Array> {
        let names = [self.card_name(), &self.name, &self.id];
        names.into_iter().find_map(Array::recognise)
    }

    /// A name that is the same in every PipeWire profile and through ALSA.
    pub fn card_name(&self) -> &str {
        self.card.as_ref().map_or(&self.name, |card| &card.name)
    }

    fn is_surround(&self, layouts: &[&str]) -> bool {
        let id = self.id.replace('-', "");
        (layouts.iter()).any(|layout| id.contains(&format!("surround{layout}")))
    }

    /// These profiles take some of a 6-channel card's channels.
    pub fn drops_channels(&self) -> bool {
        self.is_surround(&["21", "41", "50"])
    }

    /// Where the card's first channels are in a stream of this many, if not in their own places.
    pub fn channel_order(&self, channels: usize) -> &'static [usize] {
        let is_usb = self.card.as_ref().is_none_or(|card| card.is_usb);
        match is_usb && self.is_surround(&["51", "71"]) && channels >= SURROUND_ORDER.len() {
            true => &SURROUND_ORDER,
            false => &[],
        }
    }

    /// The command that makes PipeWire give all channels of this source's card.
    pub fn pro_audio_command(&self) -> Option<String> {
        // The node is `alsa_input.CARD.PROFILE`, with a number after that if the name was taken.
        let node = self.id.strip_prefix("pipewire:alsa_input.")?;
        let node = node.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let (card, _) = node.rsplit_once('.')?;
        Some(format!("pactl set-card-profile alsa_card.{card} pro-audio"))
    }
}
