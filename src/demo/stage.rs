//! The party in real time, in a room that can be changed from any thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crossbeam_channel::{Sender, bounded};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::party::{Collector, Heard, Party, RATE_HZ, SEATS};
use crate::live::{Error, Pace};
use crate::room::{Scene, VOICE_TOPICS};
use crate::web::Simulation;

const STEP_FRAMES: usize = RATE_HZ as usize / 50;
/// Rendered ahead, for working out the echoes of a new seat takes longer than a step.
const STEPS_AHEAD: usize = 8;
const STEPS_PER_SCORE: usize = 10;
/// A stroll: 30 degrees a second round the array, or a metre a second towards it.
const STEPS_PER_STRIDE: usize = 10;
const STRIDE_DEG: f32 = 6.0;
const STRIDE_M: f32 = 0.2;
/// The gain is measured over this much of the latest audio.
const SCORED_FRAMES: usize = 3 * RATE_HZ as usize;
/// From the edge of the array to near the wall.
const DISTANCES_M: std::ops::RangeInclusive<f32> = 0.4..=2.0;
const FAN: Seat = Seat {
    azimuth_deg: 325.0,
    distance_m: 1.5,
};

/// A change to the room. Voices count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs)]
pub enum Cue {
    /// Has someone walk to another seat.
    Move {
        voice: usize,
        azimuth_deg: f32,
        distance_m: f32,
    },
    /// Has someone stop talking, or go on.
    Silence { voice: usize, on: bool },
    /// Switches a fan that is as loud as a talker.
    Noise { on: bool },
    /// Puts the room back as it was at first.
    Reset {},
}

/// A place as seen from the array.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Seat {
    /// Anticlockwise from the x axis.
    pub azimuth_deg: f32,
    /// Along the floor.
    pub distance_m: f32,
}

impl Seat {
    /// One stride nearer. People walk to a new seat: a voice that jumped there would be a stranger's.
    fn stride_to(self, goal: Self) -> Self {
        let turn_deg = (goal.azimuth_deg - self.azimuth_deg + 180.0).rem_euclid(360.0) - 180.0;
        let out_m = goal.distance_m - self.distance_m;
        let strides = (turn_deg.abs() / STRIDE_DEG).max(out_m.abs() / STRIDE_M);
        if strides <= 1.0 {
            return goal;
        }
        Self {
            azimuth_deg: self.azimuth_deg + turn_deg / strides,
            distance_m: self.distance_m + out_m / strides,
        }
    }
}

/// A simulated person.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Voice {
    /// What they talk about.
    pub topic: &'static str,
    /// Where they really are, or are walking to.
    #[serde(flatten)]
    pub seat: Seat,
    /// Whether they have been silenced.
    pub silent: bool,
    /// The slot that sounded most like them when they last spoke.
    pub slot: Option<usize>,
    /// Their gain over the last 3 s, unless they are silent.
    pub gain_db: Option<f32>,
}

/// The room as it really is, which the separator never sees.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Truth {
    /// Everyone in it.
    pub voices: Vec<Voice>,
    /// Where the fan is.
    pub fan: Seat,
    /// Whether it is on.
    pub noise: bool,
}

impl Default for Truth {
    fn default() -> Self {
        let voice = |((azimuth_deg, distance_m), topic)| Voice {
            topic,
            seat: Seat {
                azimuth_deg,
                distance_m,
            },
            silent: false,
            slot: None,
            gain_db: None,
        };
        Self {
            voices: SEATS.into_iter().zip(VOICE_TOPICS).map(voice).collect(),
            fan: FAN,
            noise: false,
        }
    }
}

impl Truth {
    fn voice(&mut self, voice: usize) -> Result<&mut Voice, Error> {
        let count = self.voices.len();
        self.voices.get_mut(voice).ok_or_else(|| {
            Error::Refused(format!(
                "there are {count} voices, counted from 0, so no voice {voice}"
            ))
        })
    }
}

/// A cheap, cloneable handle on the room of a party that [runs](Party::perform) in real time.
#[derive(Clone, Default)]
pub struct Stage {
    room: Arc<Mutex<Truth>>,
    closed: Arc<AtomicBool>,
}

impl Stage {
    /// The room now.
    pub fn truth(&self) -> Truth {
        self.room.lock().clone()
    }

    /// Changes the room. The array hears it within a quarter of a second.
    pub fn cue(&self, cue: Cue) -> Result<(), Error> {
        let mut room = self.room.lock();
        match cue {
            Cue::Move {
                voice,
                azimuth_deg,
                distance_m,
            } => {
                if !azimuth_deg.is_finite() || !DISTANCES_M.contains(&distance_m) {
                    let (least, most) = DISTANCES_M.into_inner();
                    return Err(Error::Refused(format!(
                        "a seat needs a finite direction and a distance of {least} to {most} m"
                    )));
                }
                room.voice(voice)?.seat = Seat {
                    azimuth_deg: azimuth_deg.rem_euclid(360.0),
                    distance_m,
                };
            }
            Cue::Silence { voice, on } => room.voice(voice)?.silent = on,
            Cue::Noise { on } => room.noise = on,
            Cue::Reset {} => {
                room.noise = false;
                for (voice, first) in room.voices.iter_mut().zip(Truth::default().voices) {
                    (voice.seat, voice.silent) = (first.seat, false);
                }
            }
        }
        Ok(())
    }

    /// Ends [`Party::perform`].
    pub fn close(&self) {
        self.closed.store(true, Ordering::Relaxed);
    }

    /// Keeps the scene as it is wanted and scores what comes back, as fast as `mics` is read.
    fn simulate(
        &self,
        scene: &mut Scene,
        collector: &mut Collector,
        mics: Sender<Vec<f32>>,
    ) -> Result<(), Error> {
        let mut shown = Truth::default();
        // Making the fan takes too long to be done while the audio runs.
        set_fan(scene, false);
        let mut heard = collector.collect()?;
        for step in 1usize.. {
            let mut wanted = self.truth();
            for (voice, shown) in wanted.voices.iter_mut().zip(&shown.voices) {
                let is_striding = step % STEPS_PER_STRIDE == 0;
                voice.seat = if is_striding {
                    shown.seat.stride_to(voice.seat)
                } else {
                    shown.seat
                };
            }
            rearrange(scene, &shown, &wanted);
            shown = wanted;
            let take = scene.render(STEP_FRAMES);
            collector.pending.append(&take);
            if self.closed.load(Ordering::Relaxed) {
                break;
            }
            mics.send(take.mix).map_err(|_| Error::NotRunning)?;
            if step % STEPS_PER_SCORE == 0 {
                heard.append(&collector.collect()?);
                heard.keep_last(SCORED_FRAMES);
                self.score(&heard);
            }
        }
        Ok(())
    }

    fn score(&self, heard: &Heard) {
        let scores = heard.score(SCORED_FRAMES);
        for (voice, score) in self.room.lock().voices.iter_mut().zip(scores) {
            voice.gain_db = (!voice.silent).then_some(score.gain_db);
            if !voice.silent {
                voice.slot = score.output;
            }
        }
    }
}

/// `move`, `silence`, `noise` and `reset`, as docs/api.md describes them.
impl Simulation for Stage {
    fn state(&self) -> Value {
        // Through text, or an `f32` of 1.1 would be sent as 1.100000023841858.
        let text = serde_json::to_string(&*self.room.lock());
        text.and_then(|text| text.parse()).unwrap_or_default()
    }

    fn command(&self, command: Value) -> Result<(), Error> {
        let refused = |error| Error::Refused(format!("this is not a command: {error}"));
        self.cue(Cue::deserialize(command).map_err(refused)?)
    }
}

fn rearrange(scene: &mut Scene, shown: &Truth, wanted: &Truth) {
    for (index, (shown, wanted)) in shown.voices.iter().zip(&wanted.voices).enumerate() {
        if shown.seat != wanted.seat {
            let seat = (scene.room()).seat(wanted.seat.azimuth_deg, wanted.seat.distance_m);
            scene.move_talker(index, seat);
        }
        scene.set_talker_db(index, level_db(!wanted.silent));
    }
    if shown.noise != wanted.noise {
        set_fan(scene, wanted.noise);
    }
}

fn set_fan(scene: &mut Scene, on: bool) {
    let place = scene.room().seat(FAN.azimuth_deg, FAN.distance_m);
    scene.set_fan(place, level_db(on));
}

fn level_db(on: bool) -> f32 {
    if on { 0.0 } else { f32::NEG_INFINITY }
}

impl Party {
    /// Lets the party go on in real time, until the stage is closed.
    pub fn perform(mut self, stage: &Stage) -> Result<(), Error> {
        let (sender, mics) = bounded::<Vec<f32>>(STEPS_AHEAD);
        thread::scope(|scope| {
            let capture = &mut self.capture;
            scope.spawn(move || mics.iter().all(|step| capture.feed(&step, Pace::RealTime)));
            stage.simulate(&mut self.scene, &mut self.collector, sender)
        })?;
        self.pipeline.finish()
    }
}
