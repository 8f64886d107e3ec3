//! Plays one passage as the mixture, and then as each separated voice.

use super::SECOND;
use crate::cli::{Failure, say};
use crate::config::{Config, Endpoint};
use crate::demo::{Heard, MICS, RATE_HZ};
use crate::live::{Clip, Command, Handle, Options, Pace, Pipeline, devices};
use crate::room::{Score, VOICE_TOPICS};
use crate::separator::Settings;

/// Each playing of the passage, with the pause in which the sound is switched.
const TURN_FRAMES: usize = 6 * SECOND;
const PAUSE_FRAMES: usize = SECOND / 2;
const FADE_FRAMES: usize = SECOND / 50;
/// Brings the talkers from a microphone's level to a listener's.
const GAIN_DB: f32 = 6.0;
/// Nobody waits for this sound, so it can afford to ride out a busy machine.
const MARGIN_MS: f32 = 100.0;

/// Plays on `device`, or else on the system's if there is one.
///
/// The tour is a clip in a pipeline that hears silence, which matches the loudness and the device's format.
pub fn play(heard: &Heard, scores: &[Score], device: Option<String>) -> Result<(), Failure> {
    let voices = scores
        .iter()
        .zip(VOICE_TOPICS)
        .zip(1..)
        .filter_map(|((score, topic), number)| {
            Some((
                format!("voice {number} alone: {topic}"),
                Some(score.output?),
            ))
        });
    let turns: Vec<_> = [("the mixture".to_owned(), None)]
        .into_iter()
        .chain(voices)
        .collect();

    let handle = Handle::default();
    let pipeline = Pipeline::start(&Settings::new(MICS, RATE_HZ), &handle, Options::default())?;
    let mut capture = pipeline.capture(MICS, &Vec::from_iter(0..MICS))?;
    let config = Config {
        output: device.map(|device| vec![Endpoint::Device(device)]),
        margin_ms: Some(MARGIN_MS),
        feedback_guard: Some(false),
        ..Config::default()
    };
    let speaker = match devices::play(&pipeline, &config) {
        Ok(speaker) => speaker,
        Err(_) if config.output.is_none() => return say("There is no speaker to play them on."),
        Err(error) => {
            return Err(Failure::device(format!(
                "the speaker is not ready: {error}"
            )));
        }
    };
    handle.send(Command::Gain {
        slot: None,
        db: GAIN_DB,
    })?;
    handle.play(Clip {
        mixture: passage(&heard.mixture(), 1).repeat(turns.len()),
        slots: passage(&heard.output, heard.slots).repeat(turns.len()),
    })?;
    say("")?;
    for (title, slot) in turns {
        say(format_args!("Playing {title}"))?;
        handle.send(Command::Mixture { on: slot.is_none() })?;
        handle.send(Command::Solo { slot })?;
        capture.feed(&vec![0.0; TURN_FRAMES * MICS], Pace::RealTime);
        if let Some(fault) = speaker.fault() {
            return Err(Failure::device(format!("lost the speaker: {fault}")));
        }
    }
    Ok(pipeline.finish()?)
}

/// The last turn's worth of interleaved audio, faded into a pause at each end.
fn passage(samples: &[f32], channels: usize) -> Vec<f32> {
    let last = &samples[samples.len() - TURN_FRAMES * channels..];
    let faded = |(index, sample): (usize, &f32)| {
        let frame = index / channels;
        let inside = frame
            .min(TURN_FRAMES - frame)
            .saturating_sub(PAUSE_FRAMES / 2);
        sample * (inside as f32 / FADE_FRAMES as f32).min(1.0)
    };
    last.iter().enumerate().map(faded).collect()
}
