//! Voice activity detection: tells from the talkers' levels who is speaking.

use std::collections::BTreeMap;

use super::roster::Source;
use crate::dsp::levels::{LOWEST_DB, decibels};
use crate::separator::plan::Plan;
use crate::separator::report::Talker;

/// A talker who is speaking is this far above their output's noise floor.
const OVER_FLOOR_DB: f32 = 9.0;
/// What leaks from the loudest talker into another's output is at least this far below them.
const LEAK_DB: f32 = 14.0;
/// A floor starts this far below the first level, stays within this of the loudest talker, and rises slowly.
const FIRST_FLOOR_DB: f32 = 20.0;
const RANGE_DB: f32 = 70.0;
const FLOOR_RISE_DB_PER_S: f32 = 1.5;
/// Speech goes on through gaps as long as this.
const GAP_SECONDS: f32 = 0.4;
/// A talker is `learning` until they have spoken for this long.
const LEARNING_SECONDS: f32 = 3.0;
/// Someone who is speaking makes an onset at least this often.
const ONSET_SECONDS: f32 = 2.5;
/// Each source's activity, by id.
#[derive(Default)]
pub struct ActivityDetector(BTreeMap<u32, Activity>);

/// Whether one talker is speaking.
#[derive(Clone, Default)]
pub struct Activity {
    floor_db: Option<f32>,
    silent_seconds: f32,
    spoken_seconds: f32,
}

impl ActivityDetector {
    /// Takes each source's power over the `seconds` before the learner's frame `now`.
    pub fn read(
        &mut self,
        plan: &Plan,
        sources: &[Source],
        powers: &[f32],
        now: u64,
        seconds: f32,
    ) -> Vec<Talker> {
        self.0.retain(|id, _| sources.iter().any(|s| s.id == *id));
        let loudest_db = decibels(powers.iter().copied().fold(0.0, f32::max));
        let mut talkers = Vec::new();
        for (source, &power) in sources.iter().zip(powers) {
            let (activity, level_db) = (self.0.entry(source.id).or_default(), decibels(power));
            // Without this, what leaks from someone not yet learnt would count as speech.
            let is_heard = source.track.is_none()
                || source.heard_at.abs_diff(now) < plan.rate.frames(ONSET_SECONDS) as u64;
            activity.update(level_db, loudest_db, is_heard, seconds);
            talkers.extend(source.slot.map(|slot| Talker {
                id: source.id,
                slot,
                active: activity.is_active(),
                level_db,
                azimuth_deg: source.track.and_then(|_| source.tdoa.azimuth_deg(plan)),
                learning: activity.spoken_seconds < LEARNING_SECONDS,
            }));
        }
        talkers.sort_by_key(|talker| talker.slot);
        talkers
    }
}

impl Activity {
    pub fn is_active(&self) -> bool {
        self.silent_seconds < GAP_SECONDS
    }

    /// Takes their level and the loudest talker's over the next `seconds`, and whether they may be speaking.
    pub fn update(&mut self, level_db: f32, loudest_db: f32, is_heard: bool, seconds: f32) {
        let risen = |floor_db| floor_db + FLOOR_RISE_DB_PER_S * seconds;
        let floor_db = self.floor_db.map_or(level_db - FIRST_FLOOR_DB, risen);
        let floor_db = floor_db.min(level_db).max(loudest_db - RANGE_DB);
        self.floor_db = Some(floor_db);
        let least_db = (floor_db + OVER_FLOOR_DB).max(loudest_db - LEAK_DB);
        self.silent_seconds += seconds;
        if is_heard && level_db > least_db.max(LOWEST_DB) {
            self.silent_seconds = 0.0;
        }
        self.spoken_seconds += seconds * f32::from(self.is_active());
    }
}
