//! Where audio leaves a pipeline for a device that has its own rate and clock.

use std::sync::Arc;
use std::time::Duration;

use super::drift::{Follower, Plan, Sight};
use super::resample::{CHUNK_FRAMES, Resampler};
use crate::live::error::Error;
use crate::live::metrics::{Metrics, Server, Stamp, Totals};
use crate::live::sync::now_s;
use crate::live::sync::{Reader, Writer, ring};

/// A break in the audio is smoothed over this time.
const SMOOTH_S: f32 = 0.003;
/// Playback that keeps step with capture stops this far short of a block's end: the resampler reads ahead.
const SPARE_FRAMES: f64 = 4.0;

/// The largest sample that every integer format can hold.
const FULL_SCALE: f32 = 1.0 - 1.0 / (1 << 23) as f32;

/// A sample that no conversion can wrap round.
pub fn within_full_scale(sample: f32) -> f32 {
    match sample.is_nan() {
        true => 0.0,
        false => sample.clamp(-1.0, FULL_SCALE),
    }
}

/// What a playback device takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PlaybackFormat {
    /// Samples in each frame.
    pub channels: usize,
    /// Frames per second.
    pub rate_hz: u32,
    /// Time allowed for rendering and late callbacks. By default half a block, and at least 2 ms.
    pub margin: Option<Duration>,
}

/// The renderer's end of a [`Playback`].
pub struct Outlet {
    queue: Writer,
    stamp: Arc<Stamp>,
    written: u64,
    rate_hz: f64,
}

impl Outlet {
    /// Queues frames. They are lost if the device has stopped taking any.
    pub fn write(&mut self, samples: &[f32]) {
        self.written += self.queue.write(samples) as u64;
    }

    /// Says when the last frame written was captured, and how many more came with it.
    pub fn stamp(&self, captured_at_s: f64, rest: u64) {
        let origin_s = captured_at_s - self.written as f64 / self.rate_hz;
        self.stamp.end.set(self.written + rest);
        self.stamp.origin_s.set(origin_s);
    }

    pub fn is_closed(&self) -> bool {
        self.queue.is_closed()
    }
}

/// Gives a playback device what the listener has chosen, a fixed time after it was captured.
pub struct Playback {
    queue: Reader,
    stamp: Arc<Stamp>,
    server: Option<Server>,
    metrics: Arc<Metrics>,
    totals: Arc<Totals>,
    format: PlaybackFormat,
    input_rate_hz: f64,
    read: u64,
    follower: Follower,
    playing: bool,
    resampler: Resampler,
    /// The last frame played, and the last one before the latest break.
    last: Vec<f32>,
    held: Vec<f32>,
    held_share: f32,
}

impl Playback {
    pub(in crate::live) fn new(
        format: PlaybackFormat,
        lanes: usize,
        input_rate_hz: u32,
        queue_frames: usize,
        metrics: Arc<Metrics>,
        totals: Arc<Totals>,
    ) -> Result<(Self, Outlet), Error> {
        let resampler = Resampler::new(lanes.min(format.channels), input_rate_hz, format.rate_hz)?;
        metrics.output.resampler_s.set(resampler.delay_s);
        let input_rate_hz = f64::from(input_rate_hz);
        let (writer, queue) = ring(lanes, queue_frames);
        let stamp = Arc::<Stamp>::default();
        stamp.origin_s.set(f64::INFINITY);
        let outlet = Outlet {
            queue: writer,
            stamp: Arc::clone(&stamp),
            written: 0,
            rate_hz: input_rate_hz,
        };
        let playback = Self {
            queue,
            stamp,
            server: None,
            metrics,
            totals,
            format,
            input_rate_hz,
            read: 0,
            follower: Follower::new(format.margin.map(|margin| margin.as_secs_f64())),
            playing: false,
            resampler,
            last: vec![0.0; lanes],
            held: vec![0.0; lanes],
            held_share: 0.0,
        };
        Ok((playback, outlet))
    }

    /// Fills a block that the device is about to play, always within full scale.
    /// It never allocates, locks or waits: what has not arrived is silence, and counted as a drop-out.
    pub fn pull<S>(&mut self, samples: &mut [S], from_f32: impl Fn(f32) -> S) {
        self.pull_at(now_s(), samples, from_f32);
    }

    /// Says how long a block's first frame will wait in the device, for the status.
    pub fn set_device_delay(&self, delay: Duration) {
        self.metrics.output.device_s.set(delay.as_secs_f64());
    }

    pub(in crate::live) fn set_server(&mut self, server: Server) {
        self.server = Some(server);
    }

    fn pull_at<S>(&mut self, now_s: f64, samples: &mut [S], from_f32: impl Fn(f32) -> S) {
        let channels = self.format.channels;
        if samples.len() < channels {
            return;
        }
        self.steer(now_s, samples.len() / channels);
        let smoothing_step = 1.0 / (SMOOTH_S * self.format.rate_hz as f32);
        for block in samples.chunks_mut(CHUNK_FRAMES * channels) {
            let read = |input: &mut [f32]| self.read += self.queue.read(input) as u64;
            let (frames, speed) = (block.len() / channels, self.follower.speed());
            let resampled = self
                .playing
                .then(|| self.resampler.pull(frames, speed, read));
            let mut resampled = resampled.flatten().unwrap_or_default().iter();
            for frame in block.chunks_exact_mut(channels) {
                for (last, held) in self.last.iter_mut().zip(&self.held) {
                    let new = resampled.next().unwrap_or(&0.0);
                    *last = within_full_scale(new + self.held_share * (held - new));
                }
                self.held_share = (self.held_share - smoothing_step).max(0.0);
                for (channel, sample) in frame.iter_mut().enumerate() {
                    *sample = from_f32(self.last.get(channel).copied().unwrap_or(0.0));
                }
            }
        }
    }

    /// Decides where and how fast the next `frames` are read.
    fn steer(&mut self, now_s: f64, frames: usize) {
        let metrics = &*self.metrics;
        let shared = (self.server).filter(|&server| server as u64 == metrics.input.server.get());
        let plan = self.follower.plan(&Sight {
            now_s,
            capture_origin_s: self.stamp.origin_s.get(),
            capture_block_s: metrics.input.block_s.get(),
            block_s: frames as f64 / f64::from(self.format.rate_hz),
            read_s: self.read as f64 / self.input_rate_hz,
            written_s: (self.read + self.queue.frames() as u64) as f64 / self.input_rate_hz,
            seam_s: shared
                .map(|_| (self.stamp.end.get() as f64 - SPARE_FRAMES) / self.input_rate_hz),
        });
        if let Plan::Cut(seconds) = plan {
            self.read += self.queue.skip((seconds * self.input_rate_hz) as usize) as u64;
        }
        if plan != Plan::Play && (self.playing || plan != Plan::Wait) {
            self.held.copy_from_slice(&self.last);
            self.held_share = 1.0;
            if self.playing && !metrics.stopping.get() {
                self.totals.output_dropouts.add(1);
            }
        }
        self.playing = plan != Plan::Wait;
        metrics.output.at_s.set(now_s);
        metrics.output.queue_s.set(self.follower.delay_s);
        metrics.output.queue_target_s.set(self.follower.target_s);
        metrics.output.drift_ppm.set(self.follower.drift * 1e6);
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    struct Played {
        samples: Vec<f32>,
        dropouts: u64,
        /// What the status gives as the delay.
        reported_s: f64,
    }

    /// Plays `signal`, a function of the capture's time, through two simulated devices.
    fn play(
        rates_hz: [u32; 2],
        output_block: usize,
        drift_ppm: f64,
        seconds: f64,
        signal: impl Fn(f64) -> f64,
    ) -> Played {
        let (metrics, totals) = (Arc::<Metrics>::default(), Arc::<Totals>::default());
        let format = PlaybackFormat {
            channels: 1,
            rate_hz: rates_hz[1],
            margin: None,
        };
        let (mut playback, mut outlet) = Playback::new(
            format,
            1,
            rates_hz[0],
            96_000,
            metrics.clone(),
            totals.clone(),
        )
        .unwrap();
        let input_hz = f64::from(rates_hz[0]) * (1.0 + drift_ppm * 1e-6);
        let input_block = rates_hz[0] / 100;
        metrics.input.block_s.set(0.01);
        let mut samples = vec![0.0; (seconds * f64::from(rates_hz[1])) as usize];
        let mut captured = 0;
        for (index, block) in samples.chunks_exact_mut(output_block).enumerate() {
            let now_s = (index * output_block) as f64 / f64::from(rates_hz[1]);
            while f64::from(captured + input_block) / input_hz <= now_s {
                let times_s = (captured..captured + input_block).map(|i| f64::from(i) / input_hz);
                outlet.write(&times_s.map(|s| signal(s) as f32).collect::<Vec<_>>());
                captured += input_block;
                outlet.stamp(f64::from(captured) / input_hz, 0);
            }
            playback.pull_at(now_s, block, |sample| sample);
        }
        samples.truncate(samples.len() / output_block * output_block);
        Played {
            samples,
            dropouts: totals.output_dropouts.get(),
            reported_s: metrics.output.queue_s.get() + metrics.output.resampler_s.get(),
        }
    }

    #[test]
    fn a_tone_crosses_rates_and_clocks_without_a_click() {
        for (rates_hz, drift_ppm) in [
            ([16_000, 44_100], 500.0),
            ([16_000, 48_000], -500.0),
            ([48_000, 48_000], 100.0),
            ([48_000, 16_000], -100.0),
        ] {
            let played = play(rates_hz, 441, drift_ppm, 40.0, |s| {
                0.5 * (TAU * 440.0 * s).sin()
            });
            assert_eq!(played.dropouts, 0);
            // A pure tone obeys x[n-1] + x[n+1] = 2 cos(w) x[n]; one lost frame would break that by 0.03.
            let twice_cos = 2.0 * (TAU * 440.0 / f64::from(rates_hz[1])).cos() as f32;
            let steady = &played.samples[rates_hz[1] as usize / 10..];
            let breaks = steady.windows(3).map(|x| x[0] + x[2] - twice_cos * x[1]);
            let worst = breaks.map(f32::abs).fold(0.0, f32::max);
            assert!(worst < 1e-3, "{rates_hz:?}: {worst}");
            let peak = steady.iter().copied().fold(0.0, f32::max);
            assert!((peak - 0.5).abs() < 0.005, "{rates_hz:?}: {peak}");
        }
    }

    #[test]
    fn the_reported_delay_is_the_true_one_and_resampling_adds_under_2_ms() {
        for rates_hz in [
            [8_000, 48_000],
            [16_000, 44_100],
            [48_000, 48_000],
            [96_000, 8_000],
        ] {
            let played = play(rates_hz, 441, 0.0, 2.0, |s| {
                (-((s - 1.0) / 0.001).powi(2)).exp() / 2.0
            });
            let peak = (played.samples.iter().enumerate()).max_by(|a, b| a.1.total_cmp(b.1));
            let delay_s = peak.unwrap().0 as f64 / f64::from(rates_hz[1]) - 1.0;
            assert!(
                (delay_s - played.reported_s).abs() < 0.0004,
                "{rates_hz:?}: {delay_s}"
            );
            let block_s = 441.0 / f64::from(rates_hz[1]);
            let queue_s = 0.01 + block_s + block_s.max(0.01) / 2.0;
            assert!(delay_s - queue_s <= 0.002, "{rates_hz:?}: {delay_s}");
        }
    }

    #[test]
    fn the_size_of_the_callbacks_changes_only_the_delay() {
        let chirp =
            |s: f64| 0.5 * (TAU * 900.0 * (s - 1.0).max(0.0).powi(2)).cos() * f64::from(s >= 1.0);
        let from_onset = |block| {
            let played = play([16_000, 48_000], block, 0.0, 3.0, chirp);
            assert_eq!(played.dropouts, 0);
            let onset = played.samples.iter().position(|&x| x > 0.3).unwrap();
            played.samples[onset..][..48_000].to_vec()
        };
        let usual = from_onset(441);
        for block in [1, 32, 8192] {
            let same = from_onset(block)
                .iter()
                .zip(&usual)
                .all(|(a, b)| (a - b).abs() < 1e-3);
            assert!(same, "{block}");
        }
    }

    #[test]
    fn the_top_of_the_band_is_kept() {
        for (rates_hz, tone_hz) in [([16_000, 48_000], 6_900.0), ([48_000, 48_000], 19_000.0)] {
            let played = play(rates_hz, 441, 300.0, 5.0, |s| {
                0.5 * (TAU * tone_hz * s).sin()
            });
            let tail = &played.samples[played.samples.len() - 48_000..];
            let power = tail.iter().map(|x| x * x).sum::<f32>() / 48_000.0;
            assert!((10.0 * (power / 0.125).log10()).abs() < 0.5, "{power}");
        }
    }
}
