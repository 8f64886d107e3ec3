//! Changes the rate of an output that is a file or a pipe.

use std::collections::VecDeque;

use crate::live::error::Error;
use crate::live::playback::resample::{CHUNK_FRAMES, Resampler};

/// Resamples a stream that comes in pieces of any length.
pub struct Converter {
    resampler: Resampler,
    channels: usize,
    rates_hz: (u64, u64),
    waiting: VecDeque<f32>,
    taken: u64,
    given: u64,
}

impl Converter {
    pub fn new(channels: usize, from_hz: u32, to_hz: u32) -> Result<Self, Error> {
        Ok(Self {
            resampler: Resampler::new(channels, from_hz, to_hz)?,
            channels,
            rates_hz: (from_hz.into(), to_hz.into()),
            waiting: VecDeque::new(),
            taken: 0,
            given: 0,
        })
    }

    pub fn convert(&mut self, samples: &[f32], last: bool) -> Vec<f32> {
        self.waiting.extend(samples);
        self.taken += (samples.len() / self.channels) as u64;
        let due = self.taken * self.rates_hz.1 / self.rates_hz.0;
        let mut converted = Vec::new();
        while self.given < due && (last || self.waiting.len() >= self.resampler.appetite()) {
            let frames = CHUNK_FRAMES.min((due - self.given) as usize);
            let fill =
                |input: &mut [f32]| input.fill_with(|| self.waiting.pop_front().unwrap_or(0.0));
            converted.extend(self.resampler.pull(frames, 1.0, fill).unwrap_or_default());
            self.given += frames as u64;
        }
        converted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_in_pieces_keeps_its_length_and_its_tone() {
        let tone = |at: usize, rate_hz: f64| {
            (std::f64::consts::TAU * 440.0 * at as f64 / rate_hz).sin() as f32
        };
        let input: Vec<f32> = (0..48_000).map(|at| tone(at, 48e3)).collect();
        let mut converter = Converter::new(1, 48_000, 16_000).unwrap();
        let mut output: Vec<f32> = input
            .chunks(77)
            .flat_map(|piece| converter.convert(piece, false))
            .collect();
        output.extend(converter.convert(&[], true));
        assert_eq!(output.len(), 16_000);
        let is_late_by =
            |late: usize| (100..16_000).all(|at| (output[at] - tone(at - late, 16e3)).abs() < 0.1);
        assert!((0..=32).any(is_late_by));
    }
}
