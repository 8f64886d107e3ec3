//! Maps tracks to talker ids and slots. All that is learnt goes by the talker's id, so it outlives a track.

use super::tdoa::Tdoa;
use super::tracker::{Track, TrackId};
use crate::dsp::rate::Rate;

/// The support that a newcomer's track needs: when one is expected, is welcome, or must displace another.
const SUPPORT_EXPECTED: f32 = 1.2;
const SUPPORT_WELCOME: f32 = 1.6;
const SUPPORT_DISPLACING: f32 = 4.0;
/// Someone who has spoken within this time keeps their slot.
const SAFE_SECONDS: f32 = 3.0;
/// How long a talker who is known to be there is waited for, before they are looked for blindly.
const PATIENCE_SECONDS: f32 = 4.0;

/// A talker, or something else that sounds like one, with what their track last said.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub id: u32,
    /// None for a source that is kept out of the outputs.
    pub slot: Option<usize>,
    /// None for a talker who is known to be there but has shown no place of their own. Their TDOA is made up.
    pub track: Option<TrackId>,
    pub tdoa: Tdoa,
    /// When they began to speak there, and their last onset.
    pub since: u64,
    pub heard_at: u64,
}

/// The sources that can be unmixed: no more than there are mics, and those with slots first.
pub fn unmixable(sources: &[Source], mics: usize) -> Vec<Source> {
    let mut sources = sources.to_vec();
    sources.sort_by_key(|source| source.slot.is_none());
    sources.truncate(mics);
    sources
}

pub struct Roster {
    pub sources: Vec<Source>,
    /// The highest id that has been given.
    pub last_id: u32,
    /// Whether there is known to be a talker for every slot.
    pub is_counted: bool,
    slots: usize,
    rate: Rate,
}

impl Roster {
    pub fn new(slots: usize, is_counted: bool, rate: Rate) -> Self {
        Self {
            sources: Vec::new(),
            last_id: 0,
            is_counted,
            slots,
            rate,
        }
    }

    /// The support that a new track needs now: infinite while there is no slot for it.
    pub fn needed_support(&self, now: u64) -> f32 {
        let located = self.sources.iter().filter_map(|source| source.track);
        match self.vacancy(now) {
            None => f32::INFINITY,
            _ if self.is_counted && located.count() < self.slots => SUPPORT_EXPECTED,
            Some((_, None)) => SUPPORT_WELCOME,
            Some(_) => SUPPORT_DISPLACING,
        }
    }

    /// The id of the talker on a track. A new track takes a vacancy, if there is one.
    pub fn identify(&mut self, track: &Track) -> Option<u32> {
        if let Some(source) = self.sources.iter().find(|s| s.track == Some(track.id)) {
            return Some(source.id);
        }
        let (slot, displaced) = self.vacancy(track.heard_at)?;
        let source = match displaced {
            // Where the number is known, a stranger is one of them in another seat.
            Some(index) if self.is_counted => &mut self.sources[index],
            _ => self.admit(slot, displaced),
        };
        source.track = Some(track.id);
        Some(source.id)
    }

    /// Brings the sources up to date with the tracks, and drops each of them whose other half has gone.
    pub fn sync(&mut self, tracks: &mut Vec<Track>) {
        tracks.retain(|track| self.sources.iter().any(|s| s.track == Some(track.id)));
        self.sources.retain_mut(|source| {
            let Some(track) = tracks.iter().find(|track| source.track == Some(track.id)) else {
                return source.track.is_none();
            };
            source.tdoa.clone_from(&track.tdoa);
            (source.since, source.heard_at) = (track.since, track.heard_at);
            true
        });
    }

    /// Takes a source's slot away.
    pub fn dismiss(&mut self, id: u32) {
        for source in self.sources.iter_mut().filter(|source| source.id == id) {
            source.slot = None;
        }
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
        self.sources.iter_mut().for_each(|s| s.slot = Some(0));
    }

    /// Where the number of talkers is known, gives the slots that stay empty to talkers without a track.
    ///
    /// Mics at one point hear no delays, yet the update rules can separate what they hear.
    pub fn fill_slots(&mut self, now: u64) {
        while let Some((slot, first)) = self.free_slot().zip(self.sources.first())
            && self.is_counted
            && self.sources.len() < self.slots
            && self.rate.seconds(now - first.since) > PATIENCE_SECONDS
        {
            let (tdoa, since) = (Tdoa::nowhere(first.tdoa.0.len(), slot), first.since);
            let source = self.admit(slot, None);
            (source.tdoa, source.since) = (tdoa, since);
        }
    }

    /// A source with a new id, at the end or in place of another.
    fn admit(&mut self, slot: usize, displaced: Option<usize>) -> &mut Source {
        let index = displaced.unwrap_or(self.sources.len());
        self.sources
            .resize(self.sources.len().max(index + 1), Source::default());
        self.last_id += 1;
        self.sources[index] = Source {
            id: self.last_id,
            slot: Some(slot),
            ..Source::default()
        };
        &mut self.sources[index]
    }

    fn free_slot(&self) -> Option<usize> {
        (0..self.slots).find(|&slot| self.sources.iter().all(|source| source.slot != Some(slot)))
    }

    /// A free slot, or else that of the longest silent, with their index.
    fn vacancy(&self, now: u64) -> Option<(usize, Option<usize>)> {
        if let Some(slot) = self.free_slot() {
            return Some((slot, None));
        }
        let seated = (self.sources.iter().enumerate()).filter(|(_, source)| source.slot.is_some());
        let (index, silent) = seated.min_by_key(|(_, source)| source.heard_at)?;
        let is_safe = self.rate.seconds(now - silent.heard_at) <= SAFE_SECONDS;
        (silent.track.is_none() || !is_safe).then_some((silent.slot?, Some(index)))
    }
}
