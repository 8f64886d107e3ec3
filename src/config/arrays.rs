//! The USB arrays that are known by name. The facts are in `arrays.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use super::names::{UnknownName, choose, squash};

/// A known microphone array.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Array {
    /// What `--array` takes.
    pub name: String,
    /// What its maker calls it.
    pub title: String,
    matches: Vec<String>,
    /// Channels in its stream, microphones or not.
    pub channels: usize,
    /// The rate to open it at.
    pub rate_hz: u32,
    /// The channels that carry raw microphones, from 0.
    pub mics: Vec<usize>,
    positions_mm: Option<Vec<[f32; 2]>>,
    /// The firmware that gives raw microphones, where another one does not.
    pub firmware: Option<String>,
    unmute: Option<String>,
}

impl Array {
    /// Every preset.
    pub fn all() -> &'static [Self] {
        #[derive(Deserialize)]
        struct File {
            array: Vec<Array>,
        }
        static FILE: LazyLock<File> = LazyLock::new(|| {
            toml::from_str(include_str!("arrays.toml")).expect("the built-in presets are valid")
        });
        &FILE.array
    }

    /// The preset of this name, whatever its letter case and punctuation.
    pub fn named(name: &str) -> Result<&'static Self, UnknownName> {
        let names: Vec<&str> = Self::all().iter().map(|a| a.name.as_str()).collect();
        choose("array", name, &names).map(|index| &Self::all()[index])
    }

    /// The preset that fits a device's long name or id best.
    pub fn recognise(device: &str) -> Option<&'static Self> {
        let device = squash(device);
        let parts = |array: &'static Self| array.matches.iter().map(move |p| (squash(p), array));
        let found = (Self::all().iter().flat_map(parts)).filter(|(part, _)| device.contains(part));
        Some(found.max_by_key(|(part, _)| part.len())?.1)
    }

    /// Why its raw channels are silent while others carry sound, and the fix for the ALSA card with this id.
    pub(crate) fn silence_advice(&self, card: Option<&str>) -> String {
        match (&self.unmute, &self.firmware) {
            (Some(command), _) => {
                let option = format!("-c {}", card.unwrap_or("Array"));
                let command = command.replace("-c Array", &option);
                format!("the array's mixer has them switched off. Run `{command}`")
            }
            (_, Some(firmware)) => {
                format!("the array's firmware gives processed audio only. Flash its {firmware}")
            }
            _ => "check the array's mixer and firmware".into(),
        }
    }

    /// The (x, y) in metres of the mics on these channels, if all of them are known.
    pub fn positions_m(&self, channels: &[usize]) -> Option<Vec<[f32; 2]>> {
        let positions_mm = self.positions_mm.as_ref()?;
        let position_m = |channel| {
            let mic = self.mics.iter().position(|mic| mic == channel)?;
            Some(positions_mm[mic].map(|mm| mm / 1000.0))
        };
        channels.iter().map(position_m).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::separator::Settings;

    #[test]
    fn every_preset_can_be_separated() {
        for array in Array::all() {
            assert!(array.mics.iter().all(|&mic| mic < array.channels));
            let positions = array.positions_mm.as_ref();
            assert!(positions.is_none_or(|p| p.len() == array.mics.len()));
            let mut settings = Settings::new(array.mics.len(), array.rate_hz);
            settings.positions_m = array.positions_m(&array.mics);
            assert_eq!(settings.validate(), Ok(()), "{}", array.name);
        }
    }

    #[test]
    fn devices_are_recognised_by_name_or_id() {
        for (device, preset) in [
            ("ReSpeaker 4 Mic Array (UAC1.0), USB Audio", "respeaker-usb"),
            ("reSpeaker XVF3800 4-Mic Array, USB Audio", "xvf3800"),
            ("micArray RAW SPK, USB Audio", "uma-8"),
            ("nanoSHARC micArray16 UAC2.0, USB Audio", "uma-16"),
            ("UMA16v2 Multichannel", "uma-16"),
            ("USB Camera-B4.04.27.1, USB Audio", "ps3-eye"),
            ("USB Camera-B3.04.06.1, USB Audio", "ps3-eye"),
            ("alsa_input.usb-USB_Camera-B4.09.24.1-01.pro", "ps3-eye"),
            ("Azure Kinect Microphone Array", "azure-kinect"),
            ("Kinect USB Audio", "kinect"),
            ("Microphone Array (Realtek Audio)", ""),
            ("Internal Mic Array", ""),
        ] {
            let found = Array::recognise(device).map_or("", |array| &array.name);
            assert_eq!(found, preset, "{device}");
        }
    }

    #[test]
    fn positions_follow_the_chosen_channels() {
        let array = Array::named("ReSpeaker_USB").unwrap();
        let expected = vec![[0.032, 0.0], [-0.032, 0.0]];
        assert_eq!(array.positions_m(&[3, 1]), Some(expected));
        assert_eq!(array.positions_m(&[0, 1]), None);
    }

    #[test]
    fn a_near_miss_gets_the_nearest_name() {
        let error = Array::named("respeeker").unwrap_err().to_string();
        assert!(error.contains("did you mean `respeaker-usb`"), "{error}");
    }
}
