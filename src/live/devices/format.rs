//! The channels, rate, samples and block that a device is opened with.

use cpal::traits::{DeviceTrait, HostTrait};
use cpal::{BufferSize, SampleFormat, SupportedBufferSize, SupportedStreamConfigRange};

use super::{Device, Direction, Error, hosts};
use crate::config::{Array, Config};
use crate::live::Port;
use crate::separator::RATES_HZ;

/// PipeWire rounds down to a power of two: 512 frames at 48 kHz.
pub(crate) const USUAL_BUFFER_MS: f32 = 11.0;
/// Best first. `Stream` handles exactly these.
const SAMPLES: [SampleFormat; 6] = [
    SampleFormat::F32,
    SampleFormat::I32,
    SampleFormat::I24,
    SampleFormat::I16,
    SampleFormat::U16,
    SampleFormat::U8,
];

/// A device and a way to open it that it supports.
pub(in crate::live) struct Format {
    pub port: Port,
    /// Whether the device may have more channels than it is opened with, for all that anyone has said.
    pub channels_are_a_guess: bool,
    pub(super) device: Device,
    pub(super) samples: SampleFormat,
    pub(super) buffer: BufferSize,
}

impl Device {
    fn unavailable(&self, error: &cpal::Error) -> Error {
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

    fn ranges(&self) -> Result<Vec<SupportedStreamConfigRange>, Error> {
        let ranges: Result<Vec<_>, _> = match self.direction {
            Direction::Input => self.device.supported_input_configs().map(Iterator::collect),
            Direction::Output => self
                .device
                .supported_output_configs()
                .map(Iterator::collect),
        };
        let mut ranges = ranges.map_err(|error| self.unavailable(&error))?;
        ranges.retain(|range| SAMPLES.contains(&range.sample_format()));
        Ok(ranges)
    }

    /// The same card behind ALSA's converter, for cards that have only packed 24-bit samples.
    fn converted(&self) -> Option<Self> {
        let id = format!("alsa:plug{}", self.entry.id.strip_prefix("alsa:")?)
            .parse()
            .ok()?;
        Self::new(
            hosts(Some("alsa")).next()?.device_by_id(&id)?,
            self.direction,
        )
    }
}

impl Format {
    /// Goes by the config, then by the preset, then by what the device prefers.
    pub fn choose(device: &Device, array: Option<&Array>, config: &Config) -> Result<Self, Error> {
        let ranges = device.ranges()?;
        let id = &device.entry.id;
        let unsuitable =
            |why: String| Error::Unsuitable(format!("{:?} ({id}) {why}", device.entry.name));
        let Some(most) = ranges
            .iter()
            .map(|range| usize::from(range.channels()))
            .max()
        else {
            let converted = device
                .converted()
                .ok_or_else(|| unsuitable("has no usable sample format".into()))?;
            return Self::choose(&converted, array, config);
        };
        let is_input = device.direction == Direction::Input;
        let (usual, channels, rate_hz) = match is_input {
            true => (
                device.device.default_input_config(),
                config.channels,
                config.rate,
            ),
            false => (
                device.device.default_output_config(),
                config.output_channels,
                config.output_rate,
            ),
        };
        let usual = usual.map_err(|error| device.unavailable(&error))?;

        // JACK and ALSA's plugins offer any number of channels, whatever is behind them.
        let counts_are_real =
            !matches!(device.entry.host(), "jack" | "alsa") || device.entry.is_card();
        let last_mic = config.mics.iter().flatten().max().filter(|_| is_input);
        let own = match counts_are_real && (is_input || device.entry.is_card()) {
            true => most,
            false => usize::from(usual.channels()).max(last_mic.map_or(0, |mic| mic + 1)),
        };
        let channels_are_a_guess =
            !counts_are_real && channels.is_none() && array.is_none() && last_mic.is_none();
        let wanted = channels
            .or(array.map(|array| array.channels))
            .unwrap_or(own);
        let counts = ranges.iter().map(|range| usize::from(range.channels()));
        let Some(channels) = counts.filter(|&count| count >= wanted).min() else {
            return Err(unsuitable(match array.filter(|_| most <= 2) {
                Some(array) => format!(
                    "has only {most} of the {} channels of a {}, so it gives processed audio and no raw \
                     microphones. Flash its {}; if it has that, choose the sound server's multichannel or Pro Audio profile",
                    array.channels,
                    array.title,
                    array.firmware.as_deref().unwrap_or("raw firmware"),
                ),
                None => format!("has {most} channels, not {wanted}"),
            }));
        };

        // PipeWire resamples to any rate.
        let takes = |range: &SupportedStreamConfigRange, rate_hz: u32| {
            let in_range = (range.min_sample_rate()..=range.max_sample_rate()).contains(&rate_hz);
            usize::from(range.channels()) == channels
                && (in_range || device.entry.host() == "pipewire")
        };
        let preferred = array.map(|array| array.rate_hz).into_iter().chain([
            usual.sample_rate(),
            48_000,
            44_100,
            16_000,
        ]);
        let mut rates_hz: Vec<u32> =
            rate_hz.map_or_else(|| preferred.collect(), |rate_hz| vec![rate_hz]);
        rates_hz.retain(|rate_hz| !is_input || RATES_HZ.contains(rate_hz));
        let best = rates_hz.iter().find_map(|&rate_hz| {
            let with = |samples| {
                ranges
                    .iter()
                    .find(|r| takes(r, rate_hz) && r.sample_format() == samples)
            };
            SAMPLES
                .into_iter()
                .find_map(with)
                .map(|range| (range, rate_hz))
        });
        let Some((range, rate_hz)) = best else {
            return Err(unsuitable(format!(
                "runs at {} Hz, not at {} Hz",
                usual.sample_rate(),
                rates_hz[0]
            )));
        };

        let frames =
            (config.buffer_ms.unwrap_or(USUAL_BUFFER_MS) * rate_hz as f32 / 1e3).round() as u32;
        let buffer = match *range.buffer_size() {
            SupportedBufferSize::Range { min, max } if max > 0 => {
                BufferSize::Fixed(frames.max(min).min(max))
            }
            _ => BufferSize::Default,
        };
        let port = Port {
            id: id.clone(),
            name: device.entry.name.clone(),
            channels,
            rate_hz,
        };
        Ok(Self {
            port,
            channels_are_a_guess,
            device: device.clone(),
            samples: range.sample_format(),
            buffer,
        })
    }

    pub(super) fn unavailable(&self, error: &cpal::Error) -> Error {
        self.device.unavailable(error)
    }
}
