//! Onsets that belong to no track, and the clusters that they form.

use super::onsets::Onset;
use super::tdoa::Tdoa;
use crate::dsp::rate::Rate;

/// The time constant of the evidence for a track. Strays are kept for twice as long.
pub const FADE_SECONDS: f32 = 5.0;
/// Onsets closer together than this are one sound, whose later onsets count by the share.
const SOUND_SECONDS: f32 = 0.09;
const REPEAT_SHARE: f32 = 0.4;
/// An onset that is weaker than this may be chance.
const CLEAR_STRENGTH: f32 = 0.48;
/// What follows a longer pause is a new utterance.
const PAUSE_SECONDS: f32 = 1.0;

/// Stray onsets from one place.
#[derive(Default)]
pub struct Cluster {
    pub tdoa: Tdoa,
    /// The start of the latest utterance.
    pub since: u64,
    /// The separate, clear sounds that they came from.
    pub sounds: usize,
    /// Their faded strengths, summed, and the part of that in the low band.
    pub support: f32,
    pub low_support: f32,
    pub power: f32,
}

/// With their times.
#[derive(Default)]
pub struct Strays(Vec<(u64, Onset)>);

impl Strays {
    /// Adds an onset, and gives the cluster around it.
    pub fn add(&mut self, now: u64, onset: Onset, gate: f32, rate: Rate) -> Cluster {
        let oldest = now.saturating_sub(rate.frames(2.0 * FADE_SECONDS) as u64);
        self.0.retain(|(then, _)| *then >= oldest);
        let (centre, mut cluster) = (onset.tdoa.clone(), Cluster::default());
        cluster.tdoa = centre.clone();
        self.0.push((now, onset));
        let (mut precision, mut previous, mut last_clear) = (0.0, None, None);
        let near = self.0.iter().filter(|(_, s)| s.is_from(&centre, gate));
        for (then, stray) in near {
            let weight = stray.strength / (stray.error.powi(2) + (0.2 * gate).powi(2));
            precision += weight;
            cluster.tdoa.approach(&stray.tdoa, weight / precision);
            let after = |last: Option<u64>| last.map_or(f32::MAX, |last| rate.seconds(then - last));
            let gap = after(previous.replace(*then));
            if gap > PAUSE_SECONDS {
                cluster.since = *then;
            }
            if stray.strength > CLEAR_STRENGTH {
                cluster.sounds += usize::from(after(last_clear.replace(*then)) > SOUND_SECONDS);
            }
            let is_new = gap > SOUND_SECONDS;
            let share = if is_new { 1.0 } else { REPEAT_SHARE };
            let worth = stray.strength * share * (-rate.seconds(now - then) / FADE_SECONDS).exp();
            cluster.support += worth;
            cluster.low_support += worth * stray.low_share;
            cluster.power += (stray.power - cluster.power) * worth / cluster.support;
        }
        cluster
    }

    /// Drops those that came from a place.
    pub fn remove(&mut self, tdoa: &Tdoa, gate: f32) {
        self.0.retain(|(_, stray)| !stray.is_from(tdoa, gate));
    }
}
