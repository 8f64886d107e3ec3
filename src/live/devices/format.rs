//! The channels, rate, samples and block that a device is opened with.

use cpal::traits::DeviceTrait;
use cpal::{BufferSize, SampleFormat, SupportedBufferSize, SupportedStreamConfigRange};

use super::device::Device;
use super::entry::{Direction, Entry};
use crate::config::{Array, Config};
use crate::live::{Error, Port};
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

impl Format {
    /// The id of the ALSA card behind the device, if there is one.
    pub fn card_id(&self) -> Option<&str> {
        Some(&self.device.entry.card.as_ref()?.id)
    }

    /// Goes by the config, then by the preset, then by what the device prefers. It turns to another way
    /// into the same card where this one would lose channels or has no usable samples.
    pub(super) fn choose(
        device: &Device,
        array: Option<&Array>,
        config: &Config,
    ) -> Result<Self, Error> {
        let (entry, is_input) = (&device.entry, device.direction == Direction::Input);
        let unsuitable =
            |why: String| Error::Unsuitable(format!("{:?} ({}) {why}", entry.name, entry.id));
        // ALSA's converter offers any channels and rate, whatever the card has.
        let converted = entry.card.as_ref().filter(|_| entry.is_converted_card());
        let native = converted.and_then(|card| card.native(is_input));
        let mut ranges = ranges(device)?;
        if let Some(native) = native.as_ref().filter(|_| is_input) {
            ranges.retain(|range| native.channels.contains(&range.channels().into()));
        }
        let counts = ranges.iter().map(|range| usize::from(range.channels()));
        let Some(most) = counts.clone().max() else {
            // Such as a card with only packed 24-bit samples.
            let converted = device.through("plughw");
            let converted =
                converted.ok_or_else(|| unsuitable("has no usable sample format".into()))?;
            return Self::choose(&converted, array, config);
        };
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
        let usual_hz = native
            .as_ref()
            .map_or(usual.sample_rate(), |native| native.rate_hz);

        let channels = channels.or(array.map(|array| array.channels));
        let last_mic = config.mics.iter().flatten().max().filter(|_| is_input);
        let needed = channels.or(last_mic.map(|mic| mic + 1));
        if is_input && entry.host() == "pipewire" && (entry.drops_channels() || needed > Some(most))
        {
            // PipeWire lets go of a card that nobody records from, so its profile can stay as it is.
            match device
                .through("hw")
                .map(|card| Self::choose(&card, array, config))
            {
                Some(Err(Error::Unavailable(why))) => {
                    let fix = too_few_channels(entry, most, needed, array);
                    return Err(Error::Unavailable(format!("{why}, and {} {fix}", entry.id)));
                }
                Some(direct) => return direct,
                None => {}
            }
        }
        // JACK and ALSA's plugins offer any number of channels, whatever is behind them.
        let counts_are_real = !matches!(entry.host(), "jack" | "alsa") || entry.card.is_some();
        // Outputs are stereo where they can be: a Raspberry Pi's jack and HDMI claim 8 channels and play 2.
        let wanted = match (channels, &native) {
            (Some(channels), _) => channels,
            _ if is_input && counts_are_real => most,
            (_, Some(native)) => 2.clamp(*native.channels.start(), *native.channels.end()),
            _ => usize::from(usual.channels()).max(needed.unwrap_or(0)),
        };
        let Some(channels) = counts.filter(|&count| count >= wanted).min() else {
            return Err(unsuitable(too_few_channels(
                entry,
                most,
                Some(wanted),
                array,
            )));
        };

        // PipeWire resamples to any rate.
        let takes = |range: &SupportedStreamConfigRange, rate_hz: u32| {
            let in_range = (range.min_sample_rate()..=range.max_sample_rate()).contains(&rate_hz);
            usize::from(range.channels()) == channels && (in_range || entry.host() == "pipewire")
        };
        let preferred = array.map(|array| array.rate_hz).into_iter();
        let preferred = preferred.chain([usual_hz, 48_000, 44_100, 16_000]);
        let mut rates_hz = rate_hz.map_or_else(|| preferred.collect(), |rate_hz| vec![rate_hz]);
        rates_hz.retain(|rate_hz| !is_input || RATES_HZ.contains(rate_hz));
        let best = rates_hz.iter().find_map(|&rate_hz| {
            let with = |samples| {
                (ranges.iter()).find(|r| takes(r, rate_hz) && r.sample_format() == samples)
            };
            Some((SAMPLES.into_iter().find_map(with)?, rate_hz))
        });
        let Some((range, rate_hz)) = best else {
            let why = format!("runs at {usual_hz} Hz, not at {} Hz", rates_hz[0]);
            return Err(unsuitable(why));
        };

        let frames = config.buffer_ms.unwrap_or(USUAL_BUFFER_MS) * rate_hz as f32 / 1e3;
        let name = if is_input {
            entry.card_name()
        } else {
            &entry.name
        };
        Ok(Self {
            port: Port {
                id: entry.id.clone(),
                name: name.into(),
                channels,
                rate_hz,
            },
            channels_are_a_guess: !counts_are_real && needed.is_none(),
            device: device.clone(),
            samples: range.sample_format(),
            buffer: buffer(entry.host(), range.buffer_size(), frames.round() as u32),
        })
    }
}

fn ranges(device: &Device) -> Result<Vec<SupportedStreamConfigRange>, Error> {
    let ranges: Result<Vec<_>, _> = match device.direction {
        Direction::Input => (device.device.supported_input_configs()).map(Iterator::collect),
        Direction::Output => (device.device.supported_output_configs()).map(Iterator::collect),
    };
    let mut ranges = ranges.map_err(|error| device.unavailable(&error))?;
    ranges.retain(|range| SAMPLES.contains(&range.sample_format()));
    Ok(ranges)
}

/// Says so, with each fix that may apply.
fn too_few_channels(
    entry: &Entry,
    most: usize,
    wanted: Option<usize>,
    array: Option<&Array>,
) -> String {
    let array = array.filter(|array| most < array.channels);
    let fault = match (array, wanted.filter(|&wanted| wanted > most)) {
        (Some(array), _) => format!(
            "has only {most} of the {} channels of a {}",
            array.channels, array.title
        ),
        (_, Some(wanted)) => format!("has {most} channels, not {wanted}"),
        _ => format!("has only {most} of its card's channels"),
    };
    let firmware = array.and_then(|array| array.firmware.as_ref().filter(|_| most <= 2));
    let firmware =
        firmware.map(|firmware| format!(". Flash its {firmware}, or it gives no raw microphones"));
    let setting = match entry.pro_audio_command() {
        Some(command) => format!(". To get all channels from PipeWire, run `{command}`"),
        None if array.is_none() || entry.host() == "alsa" => String::new(),
        None => ". In the sound settings, choose the profile or format with all channels".into(),
    };
    fault + &firmware.unwrap_or_default() + &setting
}

fn buffer(host: &str, supported: &SupportedBufferSize, frames: u32) -> BufferSize {
    match *supported {
        // It reports only its period, and takes any larger buffer.
        SupportedBufferSize::Range { min, max } if host == "wasapi" && min == max => {
            BufferSize::Fixed(frames.max(min))
        }
        SupportedBufferSize::Range { min, max } if max > 0 => {
            BufferSize::Fixed(frames.max(min).min(max))
        }
        _ => BufferSize::Default,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_wasapi_gets_a_larger_buffer_than_it_reports() {
        let period = SupportedBufferSize::Range { min: 480, max: 480 };
        assert_eq!(buffer("wasapi", &period, 1920), BufferSize::Fixed(1920));
        assert_eq!(buffer("wasapi", &period, 96), BufferSize::Fixed(480));
        assert_eq!(buffer("jack", &period, 1920), BufferSize::Fixed(480));
    }
}
