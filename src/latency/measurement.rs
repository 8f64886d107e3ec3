//! What both ways of measuring share: the result, the errors and the timing.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::correlate::RoundTrip;
use crate::live::{self, BlockTimes, Dropouts, Port, Status};
use crate::separator::Settings;

/// How long a measurement can last.
pub const SECONDS: RangeInclusive<f32> = 1.0..=120.0;
/// Streams settle for this long before anything counts.
pub(super) const SETTLING_S: f32 = 1.0;
/// The longest delay that is looked for, beyond what `delay` holds back.
pub(super) const SEARCH_S: f32 = 1.5;

/// Why there is no measurement.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The pipeline or a device failed.
    #[error(transparent)]
    Live(#[from] live::Error),
    /// A duration outside [`SECONDS`].
    #[error("a measurement lasts {least} to {most} seconds, not {0}", least = SECONDS.start(), most = SECONDS.end())]
    Seconds(f32),
    /// Audio flowed without a break, and the test signal was not in it.
    #[error(
        "the test signal did not come back on input channel {0}. Connect the output to it, and check \
         that neither is muted; to use another channel, make it the first mic"
    )]
    NoSignal(usize),
}

/// One run at one buffer size.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Measurement {
    /// The input device, or `None` if it was simulated.
    pub input: Option<Port>,
    /// The playback device, or `None` if it was simulated.
    pub output: Option<Port>,
    /// Microphones separated.
    pub mics: usize,
    /// Their frames per second.
    pub rate_hz: u32,
    /// How long it listened.
    pub seconds: f32,
    /// The block that was asked for. `block_times.deadline_ms` is the one that was given.
    pub buffer_ms: f32,
    /// What correlation found: `None` if the audio was too broken for that.
    pub round_trip: Option<RoundTrip>,
    /// What the pipeline and the devices say of themselves.
    pub parts: Parts,
    /// The renderer's time for each block, while two talkers are being learnt.
    pub block_times: BlockTimes,
    /// Breaks in the audio once the streams had settled.
    pub dropouts: Dropouts,
    /// Whether the renderer had real-time priority.
    pub realtime: bool,
}

/// Where the delay comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Parts {
    /// In the two devices' own buffers.
    pub devices_ms: f64,
    /// From capture to the playback callback: a block of each and, unless they keep step, the margin.
    pub rings_ms: f64,
    /// In the resampler.
    pub resampler_ms: f64,
    /// In the separator, with its post-filter and `delay`.
    pub look_ahead_ms: f64,
}

impl Parts {
    /// Each part with its name.
    pub fn named(&self) -> [(&'static str, f64); 4] {
        [
            ("look-ahead", self.look_ahead_ms),
            ("resampler", self.resampler_ms),
            ("rings", self.rings_ms),
            ("device buffers", self.devices_ms),
        ]
    }

    /// Their sum.
    pub fn total_ms(&self) -> f64 {
        self.named().iter().map(|(_, ms)| ms).sum()
    }
}

impl Measurement {
    /// From the status once the streams had settled, and at the end.
    pub(super) fn new(
        settings: &Settings,
        (seconds, buffer_ms): (f32, f32),
        [settled, last]: [Status; 2],
        round_trip: Option<RoundTrip>,
    ) -> Self {
        Self {
            input: last.input,
            output: last.output,
            mics: settings.mics,
            rate_hz: settings.rate_hz,
            seconds,
            buffer_ms,
            round_trip,
            parts: Parts {
                devices_ms: last.delay.input_device_ms + last.delay.output_device_ms,
                rings_ms: last.delay.buffers_ms,
                resampler_ms: last.delay.resampler_ms,
                look_ahead_ms: last.delay.separator_ms,
            },
            block_times: last.block_times,
            dropouts: Dropouts {
                input: last.dropouts.input - settled.dropouts.input,
                output: last.dropouts.output - settled.dropouts.output,
                consumers: 0,
            },
            realtime: last.realtime,
        }
    }

    /// Whether the signal came through, and never broke.
    pub fn is_clean(&self) -> bool {
        self.round_trip.is_some() && self.dropouts.total() == 0
    }
}

/// The clean run with the smallest buffer.
pub fn recommend(runs: &[Measurement]) -> Option<&Measurement> {
    let clean = runs.iter().filter(|run| run.is_clean());
    clean.min_by(|a, b| a.buffer_ms.total_cmp(&b.buffer_ms))
}

pub(super) fn check_seconds(seconds: f32) -> Result<(), Error> {
    match SECONDS.contains(&seconds) {
        true => Ok(()),
        false => Err(Error::Seconds(seconds)),
    }
}

/// The sum of each frame's channels. The slots add up to what the first mic heard.
pub(super) fn downmix(samples: &[f32], channels: usize) -> impl Iterator<Item = f32> {
    samples
        .chunks_exact(channels)
        .map(|frame| frame.iter().sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_buffer_that_carried_the_signal_unbroken_is_recommended() {
        let run = |buffer_ms, found: bool, dropouts| {
            let mut last = Status::default();
            last.dropouts.output = dropouts;
            let (settings, statuses) = (Settings::new(2, 8000), [Status::default(), last]);
            let found = found.then(RoundTrip::default);
            Measurement::new(&settings, (1.0, buffer_ms), statuses, found)
        };
        let runs = [
            run(1.0, false, 0),
            run(2.0, true, 1),
            run(8.0, true, 0),
            run(4.0, true, 0),
        ];
        assert_eq!(recommend(&runs), Some(&runs[3]));
        assert_eq!(recommend(&runs[..2]), None);
    }
}
