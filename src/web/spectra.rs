//! Spectrograms small enough to send to a phone.

use std::ops::Range;

use num_complex::Complex32;
use serde_json::{Value, json};

use crate::dsp::hann::HannFft;

const COLUMNS_PER_S: usize = 64;
const BANDS: usize = 128;
/// Long enough to show a voice's harmonics.
const WINDOW_S: f32 = 0.04;
const TOP_HZ: f32 = 8000.0;
/// The corner of the mel scale.
const CORNER_HZ: f32 = 700.0;
/// A byte counts half decibels up from here.
const FLOOR_DB: f32 = -127.5;

pub(super) struct Analyser {
    rate_hz: u32,
    tracks: usize,
    fft: HannFft,
    bin_hz: f64,
    /// The bins of each band.
    bands: Vec<Range<usize>>,
    /// Interleaved frames that windows have yet to pass over.
    pending: Vec<f32>,
}

impl Analyser {
    pub fn new(rate_hz: u32, tracks: usize) -> Self {
        let length = (WINDOW_S * rate_hz as f32) as usize;
        let size = (2 * length).next_power_of_two();
        let top = 1.0 + TOP_HZ.min(rate_hz as f32 / 2.0) / CORNER_HZ;
        let edge = |band: usize| {
            let hz = CORNER_HZ * (top.powf(band as f32 / BANDS as f32) - 1.0);
            (hz * size as f32 / rate_hz as f32).round() as usize
        };
        Self {
            rate_hz,
            tracks,
            fft: HannFft::new(length, size),
            bin_hz: f64::from(rate_hz) / size as f64,
            bands: (0..BANDS)
                .map(|band| edge(band)..edge(band + 1).max(edge(band) + 1))
                .collect(),
            pending: Vec::new(),
        }
    }

    fn hop(&self) -> usize {
        self.rate_hz as usize / COLUMNS_PER_S
    }

    pub fn format(&self) -> Value {
        let centre =
            |bins: &Range<usize>| (self.bin_hz * (bins.start + bins.end - 1) as f64 / 2.0) as u32;
        json!({
            "type": "format",
            "tracks": self.tracks,
            "columns_per_s": f64::from(self.rate_hz) / self.hop() as f64,
            "bands_hz": Vec::from_iter(self.bands.iter().map(centre)),
        })
    }

    /// Takes interleaved frames. Gives, for each column that they complete and each track in it, a byte
    /// for the level and a byte for each band.
    pub fn process(&mut self, frames: &[f32]) -> Vec<u8> {
        self.pending.extend(frames);
        let (length, mut bytes, mut start) = (self.fft.length(), Vec::new(), 0);
        // So that a full-scale sine reads 0 dB.
        let scale = (4.0 / length as f32).powi(2);
        while let Some(block) = self.pending.get(start..start + length * self.tracks) {
            for track in 0..self.tracks {
                let samples = block[track..].iter().step_by(self.tracks);
                let energy: f32 = samples.clone().map(|x| x * x).sum();
                bytes.push(byte(energy / length as f32));
                let bins = self.fft.spectrum(samples);
                bytes.extend(self.bands.iter().map(|band| {
                    let powers = bins[band.clone()].iter().map(Complex32::norm_sqr);
                    byte(scale * powers.fold(0.0, f32::max))
                }));
            }
            start += self.hop() * self.tracks;
        }
        self.pending.drain(..start);
        bytes
    }
}

fn byte(power: f32) -> u8 {
    (2.0 * (10.0 * power.log10() - FLOOR_DB)).round() as u8
}
