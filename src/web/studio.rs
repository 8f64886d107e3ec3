//! What all clients share, and the commands that change it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::replay::{self, Tape};
use super::streams::Stream;
use crate::demo::{Cue, Stage, Truth};
use crate::live::{Clip, Command, Error, Handle, Status};

const NAME_CHARACTERS: usize = 40;

/// The commands that are the server's own.
#[derive(Deserialize)]
#[serde(tag = "command", rename_all = "snake_case", deny_unknown_fields)]
enum Action {
    Rename { id: u32, name: String },
    Replay { on: bool },
}

/// Everything that the page shows, but for the spectrograms.
#[derive(Serialize)]
#[serde(tag = "type", rename = "state")]
pub(super) struct State {
    status: Status,
    rate_hz: Option<u32>,
    names: BTreeMap<u32, String>,
    replay: Option<Replay>,
    can_save: bool,
    room: Option<Truth>,
}

#[derive(Serialize)]
struct Replay {
    position_s: f64,
    length_s: f64,
}

pub(super) struct Studio {
    pub handle: Handle,
    stage: Option<Stage>,
    /// While there is a pipeline.
    pub tape: Mutex<Option<Tape>>,
    /// By talker id.
    names: Mutex<BTreeMap<u32, String>>,
    steered: AtomicBool,
    pub events: Stream,
    pub mix: Stream,
    pub tracks: Stream,
}

impl Studio {
    pub fn new(handle: &Handle, stage: Option<Stage>) -> Self {
        Self {
            handle: handle.clone(),
            stage,
            tape: Mutex::default(),
            names: Mutex::default(),
            steered: AtomicBool::default(),
            events: Stream::default(),
            mix: Stream::default(),
            tracks: Stream::default(),
        }
    }

    /// Starts afresh, for another pipeline gives the same ids to other people.
    pub fn begin(&self, tape: Option<Tape>) {
        *self.tape.lock() = tape;
        self.names.lock().clear();
    }

    pub fn is_attended(&self) -> bool {
        let streams = [&self.events, &self.mix, &self.tracks];
        self.steered.load(Ordering::Relaxed) || streams.into_iter().any(Stream::has_clients)
    }

    pub fn state(&self) -> State {
        let status = self.handle.status();
        let mut names = self.names.lock();
        names.retain(|id, _| status.talkers.iter().any(|talker| talker.id == *id));
        let tape = self.tape.lock();
        let progress_s = tape.as_ref().and_then(Tape::progress_s);
        State {
            status,
            rate_hz: tape.as_ref().map(Tape::rate_hz),
            names: names.clone(),
            replay: progress_s.map(|(position_s, length_s)| Replay {
                position_s,
                length_s,
            }),
            can_save: tape.as_ref().is_some_and(|tape| tape.clip.is_some()),
            room: self.stage.as_ref().map(Stage::truth),
        }
    }

    /// Tells every page the state.
    pub fn announce(&self) {
        if self.events.has_clients()
            && let Ok(state) = serde_json::to_string(&self.state())
        {
            self.events.send_text(state);
        }
    }

    /// Carries out a command in JSON. It may take a second.
    pub fn obey(&self, json: &[u8]) -> Result<(), Error> {
        let refused = |error| Error::Refused(format!("this is not a command: {error}"));
        let command: Value = serde_json::from_slice(json).map_err(refused)?;
        self.steered.store(true, Ordering::Relaxed);
        match command["command"].as_str() {
            Some("rename" | "replay") => match Action::deserialize(command).map_err(refused)? {
                Action::Rename { id, name } => self.rename(id, name.trim()),
                Action::Replay { on: true } => self.replay(),
                Action::Replay { on: false } => {
                    self.tape.lock().iter_mut().for_each(Tape::stop);
                    self.handle.play(Clip::default())
                }
            },
            Some("move" | "silence" | "noise" | "reset") => match &self.stage {
                Some(stage) => stage.cue(Cue::deserialize(command).map_err(refused)?),
                None => Err(Error::Refused(
                    "only the room of `unbabble demo` can be changed".into(),
                )),
            },
            _ => self
                .handle
                .send(Command::deserialize(command).map_err(refused)?),
        }
    }

    fn rename(&self, id: u32, name: &str) -> Result<(), Error> {
        if name.chars().count() > NAME_CHARACTERS || name.contains(char::is_control) {
            let rule = format!("a name is one line of up to {NAME_CHARACTERS} characters");
            return Err(Error::Refused(rule));
        }
        if self
            .handle
            .status()
            .talkers
            .iter()
            .all(|talker| talker.id != id)
        {
            return Err(Error::Refused(format!("no talker has the id {id}")));
        }
        match name {
            "" => self.names.lock().remove(&id),
            name => self.names.lock().insert(id, name.into()),
        };
        Ok(())
    }

    fn replay(&self) -> Result<(), Error> {
        let (settings, mics) = self.tape.lock().as_ref().ok_or(Error::NotRunning)?.copy();
        if mics.is_empty() {
            return Err(Error::Refused("nothing has been heard yet".into()));
        }
        let clip = replay::separate(settings.clone(), mics, &self.handle)?;
        self.handle.play(clip.clone())?;
        // The pipeline may have been replaced meanwhile.
        let mut tape = self.tape.lock();
        let tape = tape.as_mut().filter(|tape| tape.settings == settings);
        tape.ok_or(Error::NotRunning)?.play(clip);
        Ok(())
    }
}
