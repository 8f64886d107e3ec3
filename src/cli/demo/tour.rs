//! Plays one passage as the mixture, and then as each separated voice.

use std::path::Path;
use std::thread;
use std::time::Duration;

use super::SECOND;
use crate::cli::{Failure, say};
use crate::config::{Config, Endpoint, GAINS_DB};
use crate::demo::Heard;
use crate::live::{Clip, Command, Handle, Options, Session, Trouble};
use crate::room::{Score, VOICE_TOPICS};

/// Each playing of the passage, with the pause before it in which the sound is switched.
const TURN_FRAMES: usize = 6 * SECOND;
const PAUSE_FRAMES: usize = SECOND / 2;
const FADE_FRAMES: usize = SECOND / 50;
/// Brings the talkers from a microphone's level to a listener's.
const GAIN_DB: f32 = 6.0;
const STEP: Duration = Duration::from_millis(50);

/// Plays on `device`, or else on the system's if there is one.
///
/// The tour is a clip in a live session on the file `mics`, which has to last longer than it does.
pub fn play(
    heard: &Heard,
    scores: &[Score],
    mics: &Path,
    device: Option<String>,
) -> Result<(), Failure> {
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

    let is_required = device.is_some();
    let config = Config {
        input: Some(Endpoint::File(mics.to_owned())),
        output: Some(vec![device.map_or(Endpoint::Default, Endpoint::Device)]),
        gain_db: Some(*GAINS_DB.start()),
        ..Config::default()
    };
    let handle = Handle::default();
    let mut session = match open(config, &handle) {
        Ok(session) => session,
        Err(failure) if is_required => return Err(failure),
        Err(_) => return say("There is no speaker to play them on."),
    };
    handle.play(Clip {
        mixture: passage(&heard.mixture(), 1).repeat(turns.len()),
        slots: passage(&heard.output, heard.slots).repeat(turns.len()),
    })?;
    // The live sound has to fade out before the volume comes up.
    thread::sleep(STEP);
    handle.send(Command::Gain {
        slot: None,
        db: GAIN_DB,
    })?;
    say("")?;
    for (turn, (title, slot)) in turns.into_iter().enumerate() {
        say(format_args!("Playing {title}"))?;
        handle.send(Command::Mixture { on: slot.is_none() })?;
        handle.send(Command::Solo { slot })?;
        let end_s = ((turn + 1) * TURN_FRAMES - PAUSE_FRAMES / 2) as f64 / SECOND as f64;
        while session.step()?
            && handle
                .status()
                .clip_position_s
                .is_some_and(|at_s| at_s < end_s)
        {
            thread::sleep(STEP);
        }
    }
    Ok(session.finish()?)
}

/// A session does not fail for want of a speaker, but waits for one. This does not wait.
fn open(config: Config, handle: &Handle) -> Result<Session, Failure> {
    let options = Options {
        realtime: true,
        ..Options::default()
    };
    let session = Session::start(config, handle, options)?;
    let mut warnings = handle.status().warnings.into_iter();
    match warnings.find(|warning| warning.kind == Trouble::Output) {
        Some(warning) => Err(Failure::device(format!(
            "the speaker is not ready: {}",
            warning.message
        ))),
        None => Ok(session),
    }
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
