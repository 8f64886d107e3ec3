//! When an update is due: once someone has said enough that is new, against what is known of them.

use std::collections::BTreeMap;

use super::budget::Budget;
use crate::separator::history::{BlockWeights, History};
use crate::separator::talkers::Source;

/// Someone is taken to be speaking for this long after an onset.
const SPEAKING_SECONDS: f32 = 0.7;
/// The most new speech that an update waits for.
const LONGEST_REST_SECONDS: f32 = 20.0;
/// With less than this share of the history to their name, a talker is new or has moved.
const SETTLED_SHARE: f32 = 0.3;

/// For each source's id, their seconds of speech since the last update, and since they last moved.
#[derive(Default)]
pub struct Schedule(BTreeMap<u32, (f32, f32)>);

impl Schedule {
    /// Takes the latest `seconds` of the history.
    pub fn count(&mut self, sources: &[Source], history: &History, seconds: f32) {
        let reach = history.rate.frames(SPEAKING_SECONDS + seconds) as u64;
        self.0.retain(|id, _| sources.iter().any(|s| s.id == *id));
        for source in sources {
            let (fresh, settled) = self.0.entry(source.id).or_default();
            if source.heard_at + reach >= history.now() {
                (*fresh, *settled) = (*fresh + seconds, *settled + seconds);
            }
        }
    }

    /// Whether it is worth working out the weights to ask [`Self::take_turn`].
    pub fn may_be_due(&self, budget: &Budget) -> bool {
        (self.0.values()).any(|(fresh, _)| *fresh >= budget.least_seconds)
    }

    /// Whether to update now, as it must if `is_forced`. If so, the count starts again.
    pub fn take_turn(&mut self, weights: &BlockWeights, budget: &Budget, is_forced: bool) -> bool {
        // An update costs more with more mics and talkers, and adds no more.
        let size = (weights.sources.len() * weights.mics.len()) as f32 / 8.0;
        let (growth, mut is_due) = (budget.growth * size.max(1.0).powf(0.15), is_forced);
        for (source, &evidence) in weights.sources.iter().zip(&weights.evidence) {
            let (fresh, settled) = self.0.entry(source.id).or_default();
            if evidence < SETTLED_SHARE * budget.history_seconds {
                *settled = settled.min(evidence);
            }
            is_due |=
                *fresh >= (growth * *settled).clamp(budget.least_seconds, LONGEST_REST_SECONDS);
        }
        if is_due {
            self.0.values_mut().for_each(|(fresh, _)| *fresh = 0.0);
        }
        is_due
    }
}
