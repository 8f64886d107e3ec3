//! Levels for the report.

use std::collections::BTreeMap;

use super::tracker::Source;
use crate::dsp::levels::{LOWEST_DB, decibels};
use crate::separator::plan::Plan;
use crate::separator::report::Talker;

/// A talker who is speaking is this far above their output's noise floor.
const OVER_FLOOR_DB: f32 = 9.0;
/// What leaks from the loudest talker into another's output is at least this far below them.
const LEAK_DB: f32 = 14.0;
const FLOOR_RISE_DB_PER_S: f32 = 1.5;
/// Speech goes on through gaps as long as this.
const GAP_SECONDS: f32 = 0.4;

/// A talker is `learning` until they have spoken for this long.
const LEARNING_SECONDS: f32 = 3.0;
/// Someone who is speaking makes an onset at least this often.
const ONSET_SECONDS: f32 = 2.5;
/// Tells from the talkers' levels who is speaking.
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
        self.0
            .retain(|id, _| sources.iter().any(|source| source.id == *id));
        let loudest_db = decibels(powers.iter().copied().fold(0.0, f32::max));
        let mut talkers = Vec::new();
        for (source, &power) in sources.iter().zip(powers) {
            let (activity, level_db) = (self.0.entry(source.id).or_default(), decibels(power));
            // Without this, what leaks from someone not yet learnt would count as speech.
            let is_heard = !source.is_located
                || source.heard_at.abs_diff(now) < plan.frames(ONSET_SECONDS) as u64;
            activity.update(level_db, loudest_db, is_heard, seconds);
            talkers.extend(source.slot.map(|slot| Talker {
                id: source.id,
                slot,
                active: activity.is_active(),
                level_db,
                azimuth_deg: source.tdoa.azimuth_deg(plan).filter(|_| source.is_located),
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
        let risen = self.floor_db.map_or(level_db - 20.0, |floor| {
            floor + FLOOR_RISE_DB_PER_S * seconds
        });
        let floor_db = *self
            .floor_db
            .insert(risen.min(level_db).max(loudest_db - 70.0));
        let is_speaking = is_heard
            && level_db
                > (floor_db + OVER_FLOOR_DB)
                    .max(loudest_db - LEAK_DB)
                    .max(LOWEST_DB);
        self.silent_seconds = if is_speaking {
            0.0
        } else {
            self.silent_seconds + seconds
        };
        self.spoken_seconds += seconds * f32::from(self.is_active());
    }
}
