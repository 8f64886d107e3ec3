//! Changes the rate of a stream with under 2 ms of delay. After `new`, it never allocates.

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Adjustable, Async, FixedAsync, Resampler as _, Resizable};
use rubato::{SincInterpolationParameters, SincInterpolationType, WindowFunction};

use super::drift::MAX_CORRECTION;
use crate::live::error::Error;

/// The most frames that it gives at a time.
pub const CHUNK_FRAMES: usize = 256;
/// The delay is half of this.
const LONGEST_SINC_S: f64 = 0.0036;

pub struct Resampler {
    sinc: Async<f32>,
    channels: usize,
    input: Vec<f32>,
    output: Vec<f32>,
    pub delay_s: f64,
}

impl Resampler {
    pub fn new(channels: usize, from_hz: u32, to_hz: u32) -> Result<Self, Error> {
        let refusal = || Error::OutputFormat(channels, to_hz);
        if channels == 0 || !(4_000..=768_000).contains(&to_hz) {
            return Err(refusal());
        }
        let ratio = f64::from(to_hz) / f64::from(from_hz);
        // At equal rates nothing can alias, so a short filter that cuts nothing will do.
        let (taps, cutoff) = match from_hz == to_hz {
            true => (32.0, 1.0),
            false => (64.0 / ratio.min(1.0), 0.95),
        };
        let taps = taps.min(LONGEST_SINC_S * f64::from(from_hz)) as usize / 8 * 8;
        let filter = SincInterpolationParameters::new(taps, WindowFunction::Blackman)
            .f_cutoff(cutoff)
            .oversampling_factor(256)
            .interpolation(SincInterpolationType::Linear);
        let range = 1.0 + 2.0 * MAX_CORRECTION;
        let sinc = Async::new_sinc(
            ratio,
            range,
            &filter,
            CHUNK_FRAMES,
            channels,
            FixedAsync::Output,
        )
        .map_err(|_| refusal())?;
        Ok(Self {
            input: vec![0.0; sinc.input_frames_max() * channels],
            output: vec![0.0; CHUNK_FRAMES * channels],
            delay_s: taps as f64 / 2.0 / f64::from(from_hz),
            sinc,
            channels,
        })
    }

    /// The most samples that `pull` asks for.
    pub fn appetite(&self) -> usize {
        self.input.len()
    }

    /// Gives `frames` frames, played at `speed`, of what `fill` puts into a silent buffer.
    /// `None` for more than [`CHUNK_FRAMES`] or a speed beyond the drift follower's range.
    pub fn pull(
        &mut self,
        frames: usize,
        speed: f64,
        fill: impl FnOnce(&mut [f32]),
    ) -> Option<&[f32]> {
        self.sinc
            .set_resample_ratio_relative(1.0 / speed, false)
            .ok()?;
        self.sinc.set_chunk_size(frames).ok()?;
        let needed = self.sinc.input_frames_next();
        let input = &mut self.input[..needed * self.channels];
        input.fill(0.0);
        fill(input);
        let input = InterleavedSlice::new(input, self.channels, needed).ok()?;
        let mut output = InterleavedSlice::new_mut(&mut self.output, self.channels, frames).ok()?;
        self.sinc
            .process_into_buffer(&input, &mut output, None)
            .ok()?;
        Some(&self.output[..frames * self.channels])
    }
}
