//! What ALSA knows about a sound card and cpal does not pass on. Other systems have no cards.

use std::ops::RangeInclusive;

/// One PCM device of a card that is plugged in.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Card {
    /// The name that stays when cards are numbered in another order.
    pub id: String,
    pub name: String,
    pub is_usb: bool,
    device: u32,
}

/// What the hardware takes when nothing is converted.
pub(super) struct Native {
    pub channels: RangeInclusive<usize>,
    /// The nearest to 48 kHz.
    pub rate_hz: u32,
}

impl Card {
    /// The device id that reaches it through `hw` or `plughw`.
    pub fn device_id(&self, plugin: &str) -> String {
        format!("alsa:{plugin}:CARD={},DEV={}", self.id, self.device)
    }
}

#[cfg(target_os = "linux")]
impl Card {
    /// The card in a PCM's name, such as `hw:1`, `front:CARD=Array,DEV=0` or `plughw:Array,0`.
    pub fn of(pcm: &str) -> Option<Self> {
        let arguments = pcm.split_once(':')?.1;
        let (card, device) = arguments.split_once(',').unwrap_or((arguments, "0"));
        let control = std::ffi::CString::new(format!("hw:{card}")).ok()?;
        let info = alsa::Ctl::open(&control, false).ok()?.card_info().ok()?;
        Some(Self {
            id: info.get_id().ok()?.into(),
            name: info.get_name().ok()?.into(),
            is_usb: info.get_driver().ok()? == "USB-Audio",
            device: device.trim_start_matches("DEV=").parse().ok()?,
        })
    }

    pub fn native(&self, capture: bool) -> Option<Native> {
        use alsa::Direction::{Capture, Playback};
        let name = format!("hw:{},{}", self.id, self.device);
        let pcm = alsa::PCM::new(&name, if capture { Capture } else { Playback }, true).ok()?;
        let any = alsa::pcm::HwParams::any(&pcm).ok()?;
        Some(Native {
            channels: any.get_channels_min().ok()? as usize..=any.get_channels_max().ok()? as usize,
            rate_hz: any.set_rate_near(48_000, alsa::ValueOr::Nearest).ok()?,
        })
    }
}

#[cfg(not(target_os = "linux"))]
impl Card {
    pub fn of(_pcm: &str) -> Option<Self> {
        None
    }

    pub fn native(&self, _capture: bool) -> Option<Native> {
        None
    }
}
