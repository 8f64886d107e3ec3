//! Live separation: the pipeline in this process, and the `unbabble run` command with pipes, files and
//! audio servers of its own.
#![cfg(target_os = "linux")]

mod allocation;
mod cards;
mod daemon;
mod devices;
mod feedback;
mod harness;
mod latency;
mod outputs;
mod pipeline;
#[cfg(feature = "rtkit")]
mod priority;
mod recipes;
mod recording;
#[cfg(feature = "pipewire")]
mod server;

use std::ops::Range;

use unbabble::room::{Room, Scene, Take, circle, voice};
use unbabble::separator::{Separator, Settings};

const RATE: usize = 16_000;
const MICS: usize = 4;

fn room() -> Room {
    Room::new(&circle(MICS, 0.032), 0.25, RATE as u32)
}

/// Two talkers.
fn conversation(seconds: usize) -> Take {
    let mut scene = Scene::new(room(), 1);
    for (index, azimuth) in [40.0, 160.0].into_iter().enumerate() {
        scene.add_talker(voice(index, RATE as u32), room().seat(azimuth, 1.1));
    }
    scene.render(seconds * RATE)
}

fn settings() -> Settings {
    Settings::new(MICS, RATE as u32)
}

/// The talkers' mean gain over these seconds, in slots that line up with the take.
fn gain_db(take: &Take, slots: &[f32], seconds: Range<usize>) -> f32 {
    let scores = take.score(slots, MICS, seconds.start * RATE..seconds.end * RATE);
    scores.iter().map(|score| score.gain_db).sum::<f32>() / scores.len() as f32
}

/// What the separator gives without threads or devices, lined up with the take.
fn separate(take: &Take) -> Vec<f32> {
    let mut separator = Separator::new(&settings()).unwrap();
    let mics = [&take.mix[..], &vec![0.0; separator.delay_frames() * MICS]].concat();
    let mut slots = vec![0.0; mics.len()];
    separator.process(&mics, &mut slots).unwrap();
    slots.split_off(separator.delay_frames() * MICS)
}

fn channel(samples: &[f32], channels: usize, index: usize) -> Vec<f32> {
    samples
        .iter()
        .copied()
        .skip(index)
        .step_by(channels)
        .collect()
}

fn level_db(samples: &[f32]) -> f32 {
    10.0 * (samples.iter().map(|x| x * x).sum::<f32>() / samples.len() as f32).log10()
}

/// The mics as a ReSpeaker gives them: between a loud processed channel and a playback channel.
fn as_respeaker(mics: &[f32]) -> Vec<f32> {
    let frame = |(at, mics): (usize, &[f32])| {
        let tone = 0.3 * (at as f32 * 0.2).sin();
        [tone, mics[0], mics[1], mics[2], mics[3], -tone]
    };
    mics.chunks_exact(MICS)
        .enumerate()
        .flat_map(frame)
        .collect()
}
