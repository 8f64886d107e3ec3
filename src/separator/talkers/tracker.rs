//! Gathers onsets into talkers: counts them, gives them ids and slots, and follows them about.
//!
//! Times are in the learner's frames.

use super::onsets::Onset;
use super::tdoa::Tdoa;
use crate::separator::plan::Plan;

/// The least difference in delays that tells two places apart: about 15 degrees on a palm-sized array.
const RESOLUTION_SECONDS: f32 = 19e-6;
/// The time over which the evidence for a talker fades. Strays are kept for twice as long.
const FADE_SECONDS: f32 = 5.0;
/// The strength of onsets that makes a talker: when one is expected, is welcome, or must displace another.
const SUPPORT_EXPECTED: f32 = 1.2;
const SUPPORT_WELCOME: f32 = 1.6;
const SUPPORT_DISPLACING: f32 = 4.0;
/// A source whose onsets have not reached this strength within this time was a cough, a chair or chance.
const PROBATION_SUPPORT: f32 = 4.0;
const PROBATION_SECONDS: f32 = 20.0;
/// Onsets closer together than this are one sound, and one that is weaker than this may be chance.
const SOUND_SECONDS: f32 = 0.09;
const CLEAR_STRENGTH: f32 = 0.48;
/// Someone who has spoken within this time keeps their slot.
const SAFE_SECONDS: f32 = 3.0;
/// How long a talker who is known to be there is waited for, before they are looked for blindly.
const PATIENCE_SECONDS: f32 = 4.0;

/// Someone, or something, that has made speech-like sound at one place.
#[derive(Clone, Debug)]
pub struct Source {
    pub id: u32,
    /// None for a source that is kept out of the outputs.
    pub slot: Option<usize>,
    pub tdoa: Tdoa,
    /// False for a talker who is known to be there but has shown no place of their own.
    pub is_located: bool,
    /// When they began to speak, and their last onset.
    pub since: u64,
    pub heard_at: u64,
    /// Where they were over the last few seconds of their speech.
    seat: Tdoa,
    /// The evidence behind `tdoa`, which fades quickly.
    certainty: f32,
    /// The strength of their recent onsets, summed, as of the last.
    support: f32,
    /// The same without fading.
    total_support: f32,
    /// The typical power of their onsets.
    power: f32,
}

/// The sources that can be unmixed: no more than there are mics, and those with slots first.
pub fn unmixable(sources: &[Source], mics: usize) -> Vec<Source> {
    let mut sources = sources.to_vec();
    sources.sort_by_key(|source| source.slot.is_none());
    sources.truncate(mics);
    sources
}

/// Stray onsets from one place.
struct Cluster {
    tdoa: Tdoa,
    since: u64,
    /// The separate, clear sounds that they came from.
    sounds: usize,
    support: f32,
    /// The part of the support that lies below about 1.2 kHz.
    low_support: f32,
    power: f32,
}

pub struct Tracker {
    pub sources: Vec<Source>,
    /// Recent onsets that belong to nobody, with their times.
    strays: Vec<(u64, Onset)>,
    slots: usize,
    /// Whether there is known to be a talker for every slot.
    is_counted: bool,
    rate_hz: f32,
    last_id: u32,
}

impl Tracker {
    pub fn new(plan: &Plan, is_counted: bool) -> Self {
        Self {
            sources: Vec::new(),
            strays: Vec::new(),
            slots: plan.slots,
            is_counted,
            rate_hz: plan.rate_hz,
            last_id: 0,
        }
    }

    /// The distance within which two places are one. A wide array has wide delays, and errors to match.
    pub fn gate(&self) -> f32 {
        let widest = self
            .located()
            .map(|source| source.tdoa.spread())
            .fold(0.0, f32::max);
        (RESOLUTION_SECONDS * self.rate_hz).max(0.15 * widest)
    }

    pub fn located(&self) -> impl Iterator<Item = &Source> {
        self.sources.iter().filter(|source| source.is_located)
    }

    /// The id of the latest source to have been found.
    pub fn last_id(&self) -> u32 {
        self.last_id
    }

    /// Takes a source's slot away.
    pub fn dismiss(&mut self, id: u32) {
        self.sources
            .iter_mut()
            .filter(|source| source.id == id)
            .for_each(|source| source.slot = None);
        // Too many sources could not be unmixed anyway.
        if self.sources.len() > 2 * self.slots
            && let Some(oldest) = self.sources.iter().position(|source| source.slot.is_none())
        {
            self.sources.remove(oldest);
        }
    }

    /// Forgets every source but one, which moves to the first slot.
    pub fn keep_only(&mut self, id: u32) {
        self.sources.retain(|source| source.id == id);
        self.sources
            .iter_mut()
            .for_each(|source| source.slot = Some(0));
    }

    /// Takes back the latest changes of place, after a mic has failed: they were wrong.
    pub fn take_back(&mut self) {
        self.sources
            .iter_mut()
            .for_each(|source| source.tdoa.clone_from(&source.seat));
    }

    /// Drops the sources that have not borne out their first onsets.
    pub fn lapse(&mut self, now: u64) {
        let ended = now.saturating_sub((PROBATION_SECONDS * self.rate_hz) as u64);
        self.sources.retain(|source| {
            self.is_counted || source.since >= ended || source.total_support >= PROBATION_SUPPORT
        });
    }

    pub fn forget(&mut self) {
        self.sources.clear();
        self.strays.clear();
    }

    /// Takes an onset, and gives the source that made it, if that is known.
    pub fn observe(&mut self, now: u64, onset: Onset) -> Option<&Source> {
        let gate = self.gate();
        let first = self.sources.first().map_or(now, |source| source.since);
        if self.seconds(now - first) > PATIENCE_SECONDS {
            self.fill_slots();
        }
        // Someone who is on the move may be further from where they were last heard.
        let reach = |source: &Source| {
            gate + onset.error + (source.tdoa.distance(&source.seat) - 0.3 * gate).max(0.0)
        };
        let located = self
            .sources
            .iter()
            .enumerate()
            .filter(|(_, source)| source.is_located);
        let distances = located
            .map(|(index, source)| (index, source.tdoa.distance(&onset.tdoa) / reach(source)));
        let index = match distances.min_by(|a, b| a.1.total_cmp(&b.1)) {
            Some((index, distance)) if distance < 1.0 => {
                let pause = self.seconds(now - self.sources[index].heard_at);
                self.sources[index].follow(pause, &onset, gate);
                index
            }
            _ => self.consider(now, onset, gate)?,
        };
        self.sources[index].heard_at = now;
        Some(&self.sources[index])
    }

    /// Where the number of talkers is known, gives the slots that are still empty to talkers without a place.
    ///
    /// Mics at one point hear no delays, yet the update rules can separate what they hear.
    pub fn fill_slots(&mut self) {
        while let Some((slot, first)) = self
            .free_slot()
            .zip(self.sources.first())
            .filter(|_| self.is_counted && self.sources.len() < self.slots)
        {
            let nowhere = Tdoa::nowhere(first.tdoa.0.len(), slot);
            self.last_id += 1;
            self.sources.push(Source {
                id: self.last_id,
                slot: Some(slot),
                is_located: false,
                heard_at: 0,
                seat: nowhere.clone(),
                tdoa: nowhere,
                ..*first
            });
        }
    }

    fn seconds(&self, frames: u64) -> f32 {
        frames as f32 / self.rate_hz
    }

    fn free_slot(&self) -> Option<usize> {
        (0..self.slots).find(|&slot| self.sources.iter().all(|source| source.slot != Some(slot)))
    }

    /// Makes a talker of an onset that belongs to nobody, if enough others have come from there.
    fn consider(&mut self, now: u64, onset: Onset, gate: f32) -> Option<usize> {
        let oldest = now.saturating_sub((2.0 * FADE_SECONDS * self.rate_hz) as u64);
        self.strays.retain(|(then, _)| *then >= oldest);
        let centre = onset.tdoa.clone();
        self.strays.push((now, onset));
        let cluster = self.cluster(now, &centre, gate);
        if !self.is_talker(&cluster, now, gate) {
            return None;
        }
        let seated = self
            .sources
            .iter()
            .enumerate()
            .filter(|(_, source)| source.slot.is_some());
        let longest_silent = seated.min_by_key(|(_, source)| source.heard_at);
        let (index, slot) = match (self.free_slot(), longest_silent) {
            (None, Some((index, silent)))
                if !silent.is_located || self.seconds(now - silent.heard_at) > SAFE_SECONDS =>
            {
                (index, silent.slot)
            }
            (free, _) => (self.sources.len(), Some(free?)),
        };
        // Where the number is known, a stranger is one of them in another seat.
        let id = match self.sources.get(index).filter(|_| self.is_counted) {
            Some(moved) => moved.id,
            None => self.last_id + 1,
        };
        self.last_id = self.last_id.max(id);
        self.strays
            .retain(|(_, stray)| !stray.is_from(&cluster.tdoa, gate));
        let Cluster {
            tdoa,
            since,
            support,
            power,
            ..
        } = cluster;
        let source = Source {
            id,
            slot,
            seat: tdoa.clone(),
            tdoa,
            is_located: true,
            since,
            heard_at: now,
            certainty: support,
            support,
            total_support: support,
            power,
        };
        self.sources
            .splice(index..(index + 1).min(self.sources.len()), [source]);
        Some(index)
    }

    fn cluster(&self, now: u64, centre: &Tdoa, gate: f32) -> Cluster {
        let mut cluster = Cluster {
            tdoa: centre.clone(),
            since: now,
            sounds: 0,
            support: 0.0,
            low_support: 0.0,
            power: 0.0,
        };
        let (mut precision, mut previous, mut last_clear) = (0.0, None, None);
        for (then, stray) in self
            .strays
            .iter()
            .filter(|(_, stray)| stray.is_from(centre, gate))
        {
            let weight = stray.strength / (stray.error.powi(2) + (0.2 * gate).powi(2));
            precision += weight;
            cluster.tdoa.approach(&stray.tdoa, weight / precision);
            let gap = previous
                .replace(*then)
                .map_or(f32::MAX, |previous| self.seconds(then - previous));
            if gap > 1.0 {
                cluster.since = *then;
            }
            // One bang lasts for several onsets, and must not count several times.
            let is_new = gap > SOUND_SECONDS;
            let worth = stray.strength
                * if is_new { 1.0 } else { 0.4 }
                * (-self.seconds(now - then) / FADE_SECONDS).exp();
            if stray.strength > CLEAR_STRENGTH {
                let gap = last_clear
                    .replace(*then)
                    .map_or(f32::MAX, |last| self.seconds(then - last));
                cluster.sounds += usize::from(gap > SOUND_SECONDS);
            }
            cluster.support += worth;
            cluster.low_support += worth * stray.low_share;
            cluster.power += (stray.power - cluster.power) * worth / cluster.support;
        }
        cluster
    }

    fn is_talker(&self, cluster: &Cluster, now: u64, gate: f32) -> bool {
        let is_expected = self.is_counted && self.located().count() < self.slots;
        let needed = match self.free_slot() {
            _ if is_expected => SUPPORT_EXPECTED,
            Some(_) => SUPPORT_WELCOME,
            None => SUPPORT_DISPLACING,
        };
        // Echoes and chance put a few of each talker's onsets elsewhere: mostly nearby, or quiet.
        let spill = |source: &Source| {
            let nearness = (2.0 * gate / source.tdoa.distance(&cluster.tdoa)).powi(2);
            let faintness = (0.02 * source.power / cluster.power).min(1.0);
            let support =
                source.support * (-self.seconds(now - source.heard_at) / FADE_SECONDS).exp();
            support * (0.01 + 0.04 * nearness + 0.1 * faintness)
        };
        // High bins alone can be a cycle out, and low bins alone are pulled towards the middle by echoes.
        let is_broad = cluster.low_support > 0.1 && cluster.support - cluster.low_support > 0.7;
        let is_apart = self
            .located()
            .all(|source| source.tdoa.distance(&cluster.tdoa) > 1.3 * gate);
        is_broad
            && is_apart
            && cluster.sounds >= 2
            && cluster.support > needed + self.located().map(spill).sum::<f32>()
    }
}

impl Source {
    /// Takes an onset of theirs, `pause` seconds after the last.
    fn follow(&mut self, pause: f32, onset: &Onset, gate: f32) {
        self.support = self.support * (-pause / FADE_SECONDS).exp() + onset.strength;
        self.total_support += onset.strength;
        self.power += 0.1 * onset.strength * (onset.power - self.power);
        let (pause, weight) = (
            pause.min(1.0),
            onset.strength / (1.0 + (onset.error / (0.3 * gate)).powi(2)),
        );
        self.certainty = self.certainty * (-pause / 0.4).exp() + weight;
        self.tdoa
            .approach(&onset.tdoa, weight / (self.certainty + 0.4));
        self.seat.approach(&self.tdoa, pause / 1.5);
    }
}
