//! What all clients share, and the commands that change it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::replay::{self, ReplayBuffer};
use super::streams::Stream;
use crate::live::{Clip, Command, Error, Handle, Status};

const NAME_CHARACTERS: usize = 40;

/// A simulated room, in JSON as docs/api.md describes it.
pub trait Simulation: Send + Sync {
    /// The `room` of the state.
    fn state(&self) -> Value;
    /// Carries out `move`, `silence`, `noise` or `reset`.
    fn command(&self, command: Value) -> Result<(), Error>;
}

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
    forgets: u64,
    room: Option<Value>,
}

#[derive(Serialize)]
struct Replay {
    position_s: f64,
    length_s: f64,
}

#[derive(Default)]
pub(super) struct Shared {
    pub handle: Handle,
    pub room: Option<Box<dyn Simulation>>,
    /// While there is a pipeline.
    pub buffer: Mutex<Option<ReplayBuffer>>,
    /// By talker id.
    names: Mutex<BTreeMap<u32, String>>,
    commanded: AtomicBool,
    /// Tells pages to clear what they show.
    forgets: AtomicU64,
    /// A fair lock, which keeps commands in order.
    pub queue: tokio::sync::Mutex<()>,
    pub events: Stream,
    pub mix: Stream,
    pub tracks: Stream,
}

impl Shared {
    pub fn new(handle: &Handle, room: Option<Box<dyn Simulation>>) -> Self {
        Self {
            handle: handle.clone(),
            room,
            ..Self::default()
        }
    }

    /// Starts afresh, for another pipeline gives the same ids to other people.
    pub fn begin(&self, buffer: Option<ReplayBuffer>) {
        *self.buffer.lock() = buffer;
        self.names.lock().clear();
    }

    pub fn is_attended(&self) -> bool {
        let streams = [&self.events, &self.mix, &self.tracks];
        self.commanded.load(Ordering::Relaxed) || streams.into_iter().any(Stream::has_clients)
    }

    pub fn state(&self) -> State {
        let status = self.handle.status();
        let mut names = self.names.lock();
        names.retain(|id, _| status.talkers.iter().any(|talker| talker.id == *id));
        let buffer = self.buffer.lock();
        let progress_s = buffer.as_ref().and_then(ReplayBuffer::progress_s);
        State {
            status,
            rate_hz: buffer.as_ref().map(ReplayBuffer::rate_hz),
            names: names.clone(),
            replay: progress_s.map(|(position_s, length_s)| Replay {
                position_s,
                length_s,
            }),
            can_save: buffer.as_ref().is_some_and(|buffer| buffer.clip.is_some()),
            forgets: self.forgets.load(Ordering::Relaxed),
            room: self.room.as_ref().map(|room| room.state()),
        }
    }

    /// Tells every page the state.
    pub fn broadcast_state(&self) {
        if self.events.has_clients()
            && let Ok(state) = serde_json::to_string(&self.state())
        {
            self.events.send_text(state);
        }
    }

    /// Carries out a command in JSON. A recording that it stops is not yet complete.
    pub fn execute(&self, command: Value) -> Result<(), Error> {
        self.commanded.store(true, Ordering::Relaxed);
        match command["command"].as_str() {
            Some("rename" | "replay") => {
                match Action::deserialize(command).map_err(not_a_command)? {
                    Action::Rename { id, name } => self.rename(id, name.trim()),
                    Action::Replay { on: true } => self.replay(),
                    Action::Replay { on: false } => {
                        self.buffer.lock().iter_mut().for_each(ReplayBuffer::stop);
                        self.handle.play(Clip::default())
                    }
                }
            }
            Some("move" | "silence" | "noise" | "reset") => match &self.room {
                Some(room) => room.command(command),
                None => Err(Error::Refused("only the demo's room can be changed".into())),
            },
            _ => match Command::deserialize(command).map_err(not_a_command)? {
                Command::Forget => self.forget(),
                Command::Record { on: false } => {
                    self.handle.set_recording(false);
                    Ok(())
                }
                command => self.handle.send(command),
            },
        }
    }

    /// Erases all that has been kept of the room, here and in the pipeline.
    fn forget(&self) -> Result<(), Error> {
        self.buffer.lock().iter_mut().for_each(ReplayBuffer::erase);
        self.names.lock().clear();
        self.forgets.fetch_add(1, Ordering::Relaxed);
        self.handle.play(Clip::default())?;
        self.handle.send(Command::Forget)
    }

    fn rename(&self, id: u32, name: &str) -> Result<(), Error> {
        if name.chars().count() > NAME_CHARACTERS || name.contains(char::is_control) {
            let rule = format!("a name is one line of up to {NAME_CHARACTERS} characters");
            return Err(Error::Refused(rule));
        }
        let talkers = self.handle.status().talkers;
        if talkers.iter().all(|talker| talker.id != id) {
            return Err(Error::Refused(format!("no talker has the id {id}")));
        }
        match name {
            "" => self.names.lock().remove(&id),
            name => self.names.lock().insert(id, name.into()),
        };
        Ok(())
    }

    fn replay(&self) -> Result<(), Error> {
        let (settings, mics) = self.buffer.lock().as_ref().ok_or(Error::NotRunning)?.copy();
        if mics.is_empty() {
            return Err(Error::Refused("nothing has been heard yet".into()));
        }
        let clip = replay::separate(settings.clone(), mics, &self.handle)?;
        self.handle.play(clip.clone())?;
        // The pipeline may have been replaced meanwhile.
        let mut buffer = self.buffer.lock();
        let buffer = buffer.as_mut().filter(|buffer| buffer.settings == settings);
        buffer.ok_or(Error::NotRunning)?.play(clip);
        Ok(())
    }
}

pub(super) fn not_a_command(error: serde_json::Error) -> Error {
    Error::Refused(format!("this is not a command: {error}"))
}
