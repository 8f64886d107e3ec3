//! Gathers onsets into tracks, and follows their TDOAs. A track is a place, and says nothing of who is there.
//!
//! Times are in the learner's frames. The *gate* is the distance within which two TDOAs are one.

use super::onsets::Onset;
use super::strays::{Cluster, FADE_SECONDS, Strays};
use super::tdoa::Tdoa;
use crate::dsp::rate::Rate;

/// The least gate: about 15 degrees on a palm-sized array. A wide array's errors are this share of its TDOAs.
const RESOLUTION_SECONDS: f32 = 19e-6;
const RESOLUTION_SHARE: f32 = 0.15;
/// A new track is this many gates from all others.
const APART_GATES: f32 = 1.3;
/// The least support of a new track in the low band and above it. High bins alone can be a cycle out, and
/// low bins alone are pulled towards the middle by echoes.
const BAND_SUPPORT: [f32; 2] = [0.1, 0.7];
/// Echoes and chance put a share of each track's support elsewhere: anywhere, more at two gates or nearer,
/// and more in onsets that have `FAINT_RATIO` (-17 dB) of its power or less.
const SPILL_ANYWHERE: f32 = 0.01;
const SPILL_NEAR: f32 = 0.04;
const SPILL_FAINT: f32 = 0.1;
const FAINT_RATIO: f32 = 0.02;
/// A track whose onsets have not reached this strength within this time was a cough, a chair or chance.
const PROBATION_SUPPORT: f32 = 4.0;
const PROBATION_SECONDS: f32 = 20.0;
/// The time constants of a track's TDOA and of its seat. No pause counts for more than the last.
const FOLLOW_SECONDS: f32 = 0.4;
const SEAT_SECONDS: f32 = 1.5;
const LONGEST_PAUSE_SECONDS: f32 = 1.0;

/// Never given to another track.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TrackId(pub u32);

/// A place that speech-like sound has come from.
#[derive(Clone, Default)]
pub struct Track {
    pub id: TrackId,
    pub tdoa: Tdoa,
    /// When the sound began, and its last onset.
    pub since: u64,
    pub heard_at: u64,
    /// Where it was over the last few seconds of sound.
    seat: Tdoa,
    /// The evidence behind `tdoa`, which fades quickly.
    certainty: f32,
    /// The strength of its recent onsets, summed, as of the last. Then the same without fading.
    support: f32,
    total_support: f32,
    /// The typical power of its onsets.
    power: f32,
}

pub struct Tracker {
    pub tracks: Vec<Track>,
    strays: Strays,
    rate: Rate,
    last_id: u32,
}

impl Tracker {
    pub fn new(rate: Rate) -> Self {
        Self {
            tracks: Vec::new(),
            strays: Strays::default(),
            rate,
            last_id: 0,
        }
    }

    pub fn gate(&self) -> f32 {
        let spreads = self.tracks.iter().map(|track| track.tdoa.spread());
        (RESOLUTION_SECONDS * self.rate.0).max(RESOLUTION_SHARE * spreads.fold(0.0, f32::max))
    }

    /// Takes back the latest movements, after a mic has failed: they were wrong.
    pub fn take_back(&mut self) {
        for track in &mut self.tracks {
            track.tdoa.clone_from(&track.seat);
        }
    }

    /// Drops the tracks that have not borne out their first onsets.
    pub fn lapse(&mut self, now: u64) {
        let ended = now.saturating_sub(self.rate.frames(PROBATION_SECONDS) as u64);
        self.tracks
            .retain(|track| track.since >= ended || track.total_support >= PROBATION_SUPPORT);
    }

    pub fn forget(&mut self) {
        (self.tracks, self.strays) = Default::default();
    }

    /// Takes an onset, and gives its track if it has one. Strays with the `needed` support start a new track.
    pub fn observe(&mut self, now: u64, onset: Onset, needed: f32) -> Option<&Track> {
        let (gate, rate) = (self.gate(), self.rate);
        let distances = self.tracks.iter().map(|track| track.distance(&onset, gate));
        let nearest = distances.enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
        if let Some((index, _)) = nearest.filter(|(_, distance)| *distance < 1.0) {
            let track = &mut self.tracks[index];
            track.follow(rate.seconds(now - track.heard_at), &onset, gate);
            track.heard_at = now;
            return Some(track);
        }
        let cluster = self.strays.add(now, onset, gate, rate);
        if !self.is_track(&cluster, now, gate, needed) {
            return None;
        }
        self.strays.remove(&cluster.tdoa, gate);
        self.last_id += 1;
        self.tracks.push(Track {
            id: TrackId(self.last_id),
            seat: cluster.tdoa.clone(),
            tdoa: cluster.tdoa,
            since: cluster.since,
            heard_at: now,
            certainty: cluster.support,
            support: cluster.support,
            total_support: cluster.support,
            power: cluster.power,
        });
        self.tracks.last()
    }

    fn is_track(&self, cluster: &Cluster, now: u64, gate: f32, needed: f32) -> bool {
        let distance = |track: &Track| track.tdoa.distance(&cluster.tdoa);
        let spill = |track: &Track| {
            let nearness = (2.0 * gate / distance(track)).powi(2);
            let faintness = (FAINT_RATIO * track.power / cluster.power).min(1.0);
            let fading = (-self.rate.seconds(now - track.heard_at) / FADE_SECONDS).exp();
            let share = SPILL_ANYWHERE + SPILL_NEAR * nearness + SPILL_FAINT * faintness;
            track.support * fading * share
        };
        cluster.sounds >= 2
            && cluster.low_support > BAND_SUPPORT[0]
            && cluster.support - cluster.low_support > BAND_SUPPORT[1]
            && self.tracks.iter().all(|t| distance(t) > APART_GATES * gate)
            && cluster.support > needed + self.tracks.iter().map(spill).sum::<f32>()
    }
}

impl Track {
    /// Under 1 for an onset within reach. What is on the move may be further from where it was last heard.
    fn distance(&self, onset: &Onset, gate: f32) -> f32 {
        let moving = (self.tdoa.distance(&self.seat) - 0.3 * gate).max(0.0);
        self.tdoa.distance(&onset.tdoa) / (gate + onset.error + moving)
    }

    /// Takes an onset of its own, `pause` seconds after the last.
    fn follow(&mut self, pause: f32, onset: &Onset, gate: f32) {
        self.support = self.support * (-pause / FADE_SECONDS).exp() + onset.strength;
        self.total_support += onset.strength;
        self.power += 0.1 * onset.strength * (onset.power - self.power);
        let pause = pause.min(LONGEST_PAUSE_SECONDS);
        let weight = onset.strength / (1.0 + (onset.error / (0.3 * gate)).powi(2));
        self.certainty = self.certainty * (-pause / FOLLOW_SECONDS).exp() + weight;
        let share = weight / (self.certainty + 0.4);
        self.tdoa.approach(&onset.tdoa, share);
        self.seat.approach(&self.tdoa, pause / SEAT_SECONDS);
    }
}
