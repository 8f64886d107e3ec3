//! Keeps each talker's id from one chunk to the next.
//!
//! A few seconds of everyone's speech are separated again along with each chunk. The voice that
//! takes up a talker's excerpts is that talker, however long they have been silent.

use super::counting;
use super::permutation::best_matching;
use crate::dsp::lanes::{LANES, TINY, dot};

/// Excerpts for each talker.
const KEPT: usize = 4;
/// An old excerpt must be this much clearer than a new one to stay, so that a change of seat is followed.
const AGE_HANDICAP: f32 = 4.0;
/// A voice that matches a talker's excerpts less than this, where 1 is exactly, would rather have an unused id.
const LEAST_MATCH: f32 = 0.3;

struct Excerpt {
    slot: usize,
    mics: Vec<Vec<f32>>,
    /// What the talker was taken to have said.
    voice: Vec<f32>,
}

pub struct Identities {
    slots: usize,
    excerpt_frames: usize,
    excerpts: Vec<Excerpt>,
}

impl Identities {
    pub fn new(slots: usize, excerpt_frames: usize) -> Self {
        Self {
            slots,
            excerpt_frames: excerpt_frames.next_multiple_of(LANES),
            excerpts: Vec::new(),
        }
    }

    /// Adds the excerpts to the end of a chunk.
    pub fn append_to(&self, mics: &mut [Vec<f32>]) {
        for excerpt in &self.excerpts {
            mics.iter_mut()
                .zip(&excerpt.mics)
                .for_each(|(mic, more)| mic.extend(more));
        }
    }

    /// Takes a chunk with its excerpts, and the voices in it. Gives each voice's slot.
    pub fn identify(&mut self, mics: &[Vec<f32>], voices: &[&[f32]]) -> Vec<usize> {
        let length = self.excerpt_frames;
        let frames = mics[0].len() - self.excerpts.len() * length;
        let old_starts = |slot: usize| {
            let all = (frames..).step_by(length).zip(&self.excerpts);
            all.filter(move |(_, excerpt)| excerpt.slot == slot)
        };
        let arrivals = Vec::from_iter(voices.iter().map(|voice| arrival(&voice[..frames])));
        let fit = |slot: usize, voice: usize| {
            let Some(audio) = voices.get(voice) else {
                return 0.0;
            };
            let taken = |(start, excerpt): (usize, &Excerpt)| {
                let (now, then) = (&audio[start..][..length], &excerpt.voice);
                2.0 * dot(now, then) / (dot(now, now) + dot(then, then) + TINY)
            };
            match old_starts(slot).count() {
                // Newcomers take the lowest unused slots, in the order in which they speak.
                0 => LEAST_MATCH - 0.01 * slot as f32 * (2.0 - arrivals[voice]),
                count => old_starts(slot).map(taken).sum::<f32>() / count as f32,
            }
        };
        let mut slots = best_matching(self.slots, fit);
        slots.truncate(voices.len());

        let mut kept = Vec::new();
        for (voice, &slot) in voices.iter().zip(&slots) {
            let power =
                |voice: &[f32], start: usize| dot(&voice[start..][..length], &voice[start..]);
            let clarity = |start: usize| {
                let total: f32 = voices.iter().map(|voice| power(voice, start)).sum();
                counting::clarity(power(voice, start), total)
            };
            let new = (0..frames / length).map(|n| (n * length, clarity(n * length)));
            let old = old_starts(slot).map(|(start, _)| (start, clarity(start) / AGE_HANDICAP));
            let mut starts: Vec<(usize, f32)> =
                new.chain(old).filter(|start| start.1 > 0.0).collect();
            starts.sort_by(|a, b| b.1.total_cmp(&a.1));
            kept.extend(starts.iter().take(KEPT).map(|&(start, _)| Excerpt {
                slot,
                mics: Vec::from_iter(mics.iter().map(|mic| mic[start..][..length].to_vec())),
                voice: voice[start..][..length].to_vec(),
            }));
        }
        self.excerpts
            .retain(|excerpt| !slots.contains(&excerpt.slot));
        self.excerpts.extend(kept);
        slots
    }
}

/// When a voice has spent a twentieth of its energy, as a share of its length.
fn arrival(voice: &[f32]) -> f32 {
    let mut left = voice.iter().map(|x| x * x).sum::<f32>() / 20.0;
    let spent = |x: &f32| {
        left -= x * x;
        left < 0.0
    };
    let frame = voice.iter().position(spent);
    frame.map_or(1.0, |frame| frame as f32 / voice.len() as f32)
}
