//! Leads a listener through the live party: the mixture, and then each voice alone.

use crate::cli::{Failure, say};
use crate::demo::Stage;
use crate::live::{Command, Handle};

/// The mixture plays at least this long, while the learner finds the voices.
const MIXTURE_S: f32 = 10.0;
const VOICE_S: f32 = 6.0;

/// `wait` lets some seconds pass, and says whether the tour is to go on.
pub fn lead(
    handle: &Handle,
    room: &Stage,
    mut wait: impl FnMut(f32) -> bool,
) -> Result<(), Failure> {
    if !wait(0.0) {
        return Ok(());
    }
    say("Playing the mixture")?;
    handle.send(Command::Mixture { on: true })?;
    let mut going = wait(MIXTURE_S);
    handle.send(Command::Mixture { on: false })?;
    let mut chosen = None;
    for index in 0..room.truth().voices.len() {
        let voice = &room.truth().voices[index];
        if going {
            say(format_args!(
                "Playing voice {} alone: {}",
                index + 1,
                voice.topic
            ))?;
            chosen = voice.slot;
            handle.send(Command::Solo { slot: chosen })?;
            going = wait(VOICE_S);
        }
    }
    // Whoever cut the tour short may have made a choice of their own.
    if handle.status().mix.solo == chosen {
        handle.send(Command::Solo { slot: None })?;
    }
    Ok(())
}
