//! Watches and steers a live run from any thread.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use crossbeam_channel::Receiver;
use parking_lot::Mutex;
use serde::Deserialize;

use super::board::{Board, Entries};
use super::link::{LearnerCommand, RenderCommand};
use super::recording::Recording;
use super::tap::{Consumer, Tap};
use crate::dsp::levels::GAINS_DB;
use crate::live::error::Error;
use crate::live::playback::{Clip, Fader, Mix};
use crate::live::status::{Status, Trouble};
use crate::separator::{Filters, Report, Settings};

/// Something for a live run to do. On the playback device each acts without a click.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs)]
pub enum Command {
    /// Play one slot alone, or all of them.
    Solo { slot: Option<usize> },
    /// Play the plain microphone instead, as loud as the slots would be.
    Mixture { on: bool },
    /// Silence one slot, or everything.
    Mute { slot: Option<usize>, on: bool },
    /// Set the gain of one slot, or of everything, which also undoes the turning down after a howl.
    Gain { slot: Option<usize>, db: f32 },
    /// Switch the post-filter, for every output.
    Suppress { on: bool },
    /// Forget every talker.
    Forget,
    /// Start or stop recording, where `Handle::record_to` has said. Without audio it waits to start.
    Record { on: bool },
    /// Have the learner ignore what it hears. It does so by itself while a clip plays, unless it records.
    PauseLearning { on: bool },
}

/// A cheap, cloneable handle on a live run. It outlives pipelines and devices, so make it first.
#[derive(Clone, Default)]
pub struct Handle {
    pub(in crate::live) board: Board,
    /// It has a lock of its own, because starting waits for the disk.
    pub(in crate::live) recording: Arc<Mutex<Recording>>,
}

impl Handle {
    /// Everything about the run now.
    pub fn status(&self) -> Status {
        self.board.status()
    }

    /// Carries a command out, within a block of audio. Only stopping a recording takes long: it waits
    /// until all that was captured has come through the delay, and is on the disk.
    pub fn send(&self, command: Command) -> Result<(), Error> {
        match command {
            Command::Record { on: true } => return self.start_recording(),
            Command::Record { on: false } => {
                self.set_recording(false);
                return self.complete_recordings();
            }
            _ => {}
        }
        let mut board = self.board.lock();
        let Entries { link, controls, .. } = &mut *board;
        let (link, mix) = (link.as_ref().ok_or(Error::NotRunning)?, &mut controls.mix);
        match command {
            Command::Solo { slot } => {
                fader(mix, slot)?;
                mix.solo = slot;
            }
            Command::Mixture { on } => mix.mixture = on,
            Command::Mute { slot, on } => fader(mix, slot)?.muted = on,
            Command::Gain { db, .. } if !GAINS_DB.contains(&db) => {
                let (least, most) = GAINS_DB.into_inner();
                let rule = format!("the gain must be {least} to {most} dB, not {db}");
                return Err(Error::Refused(rule));
            }
            Command::Gain { slot, db } => {
                fader(mix, slot)?.gain_db = db;
                if slot.is_none() {
                    link.to_renderer(RenderCommand::TurnUp)?;
                }
            }
            Command::Suppress { on } => {
                controls.suppress = on;
                link.to_renderer(RenderCommand::Suppress(on))?;
            }
            Command::Forget => link.to_learner(LearnerCommand::Forget)?,
            Command::PauseLearning { on } => controls.learning_paused = on,
            Command::Record { .. } => {}
        }
        link.to_renderer(RenderCommand::Mix(mix.clone()))
    }

    /// Plays a clip on the playback device in place of the live sound, and pauses learning meanwhile
    /// unless it records. It replaces any clip that is playing, so an empty one goes back to the live sound.
    pub fn play(&self, clip: Clip) -> Result<(), Error> {
        let link = self.board.link()?;
        let slots = link.settings.slot_count();
        let finite = clip
            .mixture
            .iter()
            .chain(&clip.slots)
            .all(|x| x.is_finite());
        if clip.slots.len() != clip.mixture.len() * slots || !finite {
            let rule =
                format!("a clip needs {slots} finite slot samples for each of the mixture's");
            return Err(Error::Refused(rule));
        }
        link.to_renderer(RenderCommand::Clip(clip))
    }

    /// The settings that the present pipeline was started with.
    pub fn settings(&self) -> Option<Settings> {
        self.board.link().ok().map(|link| link.settings)
    }

    /// The newest filters, which fit a renderer made with [`settings`](Self::settings).
    pub fn filters(&self) -> Option<Arc<Filters>> {
        self.board.lock().filters.clone()
    }

    /// A copy of the audio from now on, with room for `seconds` (0.1 to 60) between reads. It ends with
    /// the pipeline; ask again then. A pipeline serves 32 taps, and one more would end at once.
    pub fn tap(&self, seconds: f32) -> Result<Tap, Error> {
        let seconds = if seconds > 0.1 {
            seconds.min(60.0)
        } else {
            0.1
        };
        self.board.link()?.tap(seconds, Consumer::Watcher)
    }

    /// Every report from now on, of this pipeline and later ones. A slow reader misses some.
    pub fn reports(&self) -> Receiver<Report> {
        self.board.subscribe()
    }

    fn start_recording(&self) -> Result<(), Error> {
        let mut recording = self.recording.lock();
        if !recording.is_running() {
            recording.start(&self.board)?;
        }
        self.board.lock().controls.record = true;
        Ok(())
    }

    /// Waits for the recordings that have been stopped, and says if one could not be completed.
    pub(crate) fn complete_recordings(&self) -> Result<(), Error> {
        self.await_files();
        let incomplete = self.recording.lock().incomplete.take();
        incomplete.map_or(Ok(()), |why| Err(Error::Incomplete(why)))
    }

    /// Goes on in new files, or stops, without waiting. A failure is a warning, and is tried again.
    pub(crate) fn set_recording(&self, on: bool) {
        let mut recording = self.recording.lock();
        self.board.lock().controls.record = on;
        if on {
            return recording.restart(&self.board);
        }
        recording.stop_at(self.board.captured());
        self.board.warn(Trouble::Recording, None);
    }

    /// Waits until the recordings that have been stopped are complete.
    pub(super) fn await_files(&self) {
        while self.recording.lock().is_ending() {
            thread::sleep(Duration::from_millis(5));
        }
    }
}

fn fader(mix: &mut Mix, slot: Option<usize>) -> Result<&mut Fader, Error> {
    let Some(slot) = slot else {
        return Ok(&mut mix.master);
    };
    let slots = mix.slots.len();
    let refusal = || format!("there are {slots} slots, counted from 0, so no slot {slot}");
    (mix.slots.get_mut(slot)).ok_or_else(|| Error::Refused(refusal()))
}
