//! What the separator achieves in simulated rooms: decibels, delays and counts.

mod conversation;
mod faults;
mod recordings;
mod streaming;

use std::ops::Range;

use unbabble::room::{Room, Scene, Take, circle, voice};
use unbabble::separator::{Offline, Report, Separator, Settings};

const RATE: u32 = 16_000;
const SEATS_DEG: [f32; 3] = [25.0, 140.0, 265.0];
const SILENT_DB: f32 = -200.0;

/// Talkers who all speak at once round a small circular array.
fn party(mics: usize, talkers: usize, rate_hz: u32) -> Scene {
    let room = Room::new(&circle(mics, 0.035), 0.3, rate_hz);
    let mut scene = Scene::new(room.clone(), 1);
    for (talker, &azimuth) in SEATS_DEG.iter().enumerate().take(talkers) {
        scene.add_talker(voice(talker, rate_hz), room.seat(azimuth, 1.1));
    }
    scene
}

fn frames(seconds: f32) -> usize {
    (seconds * RATE as f32) as usize
}

fn span(seconds: Range<f32>) -> Range<usize> {
    frames(seconds.start)..frames(seconds.end)
}

fn power_db<'a>(samples: impl IntoIterator<Item = &'a f32>) -> f32 {
    let add = |(sum, count), x: &f32| (sum + f64::from(*x).powi(2), count + 1.0);
    let (sum, count) = samples.into_iter().fold((1e-30, 0.0), add);
    10.0 * f64::log10(sum / count) as f32
}

/// Separated audio, aligned with its input.
struct Separated {
    audio: Vec<f32>,
    channels: usize,
    reports: Vec<Report>,
}

impl Separated {
    fn live(mix: &[f32], settings: &Settings) -> Self {
        let mut separator = Separator::new(settings).unwrap();
        let (delay, channels) = (separator.delay_frames(), settings.slot_count());
        let padded = [mix, &vec![0.0; delay * settings.mics]].concat();
        let mut audio = vec![0.0; padded.len() / settings.mics * channels];
        let mut reports = Vec::new();
        for (mics, slots) in padded
            .chunks(1600 * settings.mics)
            .zip(audio.chunks_mut(1600 * channels))
        {
            separator.process(mics, slots).unwrap();
            reports.push(separator.report());
        }
        audio.drain(..delay * channels);
        Self {
            audio,
            channels,
            reports,
        }
    }

    /// A channel for each id.
    fn whole(mix: &[f32], settings: &Settings) -> Self {
        let mut offline = Offline::new(settings).unwrap();
        let mut stretches = offline.push(mix).unwrap();
        stretches.extend(offline.finish());
        let ids = stretches
            .iter()
            .flat_map(|stretch| &stretch.talkers)
            .map(|(id, _)| *id);
        let channels = ids.max().unwrap_or(1) as usize;
        let (mut audio, mut reports) = (Vec::new(), Vec::new());
        for stretch in stretches {
            let first = audio.len();
            audio.resize(first + stretch.frames * channels, 0.0);
            for (id, samples) in stretch.talkers {
                assert_eq!(samples.len(), stretch.frames);
                let channel = audio[first + id as usize - 1..]
                    .iter_mut()
                    .step_by(channels);
                channel.zip(samples).for_each(|(out, sample)| *out = sample);
            }
            reports.extend(stretch.reports);
        }
        Self {
            audio,
            channels,
            reports,
        }
    }

    /// The gain of the talker who gains least.
    fn worst_db(&self, take: &Take, frames: Range<usize>) -> f32 {
        let scores = take.score(&self.audio, self.channels, frames);
        scores
            .iter()
            .map(|score| score.gain_db)
            .fold(f32::MAX, f32::min)
    }

    fn channel(&self, channel: usize, frames: Range<usize>) -> Vec<f32> {
        let samples = self.audio[frames.start * self.channels..frames.end * self.channels].iter();
        samples
            .skip(channel)
            .step_by(self.channels)
            .copied()
            .collect()
    }

    /// The number of ids that were ever given.
    fn count(&self) -> u32 {
        let talkers = self.reports.iter().flat_map(|report| &report.talkers);
        talkers.map(|talker| talker.id).max().unwrap_or(0)
    }

    fn report_at(&self, seconds: f32) -> &Report {
        let is_past = |report: &&Report| report.frame <= frames(seconds) as u64;
        self.reports.iter().rfind(is_past).unwrap()
    }
}

#[track_caller]
fn at_least(value: f32, least: f32) {
    assert!(value >= least, "{value:.1} is under {least:.1}");
}
