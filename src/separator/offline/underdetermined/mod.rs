//! Underdetermined separation: recordings with more talkers than mics.
//!
//! No filter can do that, so the voices are told apart at every bin and time, by how rarely they collide.
//! A recording is taken a chunk at a time: `cacgmm` makes a first guess, `full_rank` refines it, `counting`
//! checks the number of voices, and `identity` says who is who.

mod cacgmm;
mod counting;
mod full_rank;
mod grid;
mod hermitian;
mod high_band;
mod identity;
mod nmf;
mod permutation;
mod reports;
mod voices;

use super::splice::fade_in;
use super::stretch::Stretch;
use crate::dsp::condition::Conditioner;
use crate::separator::plan::Plan;
use crate::separator::report::MicState;
use crate::separator::settings::{Effort, Error, MAX_TALKERS, Settings, whole_frames};
use identity::Identities;
use reports::Reporter;

/// The usual length of a chunk. The last is from half to one and a half times as long.
const CHUNK_SECONDS: usize = 30;
/// Chunks overlap by this much, and fade into one another.
const OVERLAP_SECONDS: usize = 1;
/// A shorter recording has too few spectra of 256 ms to learn from, and gets ones of 128 ms.
const SHORT_SECONDS: usize = 14;
const EXCERPT_SECONDS: f32 = 1.0;

/// Separates a recording in bounded memory. The output is not linear.
pub struct Underdetermined {
    plan: Plan,
    rate_hz: usize,
    steps: usize,
    conditioner: Conditioner,
    /// The frames not yet given out, as they came.
    waiting: Vec<f32>,
    /// The same, conditioned, mic by mic.
    mics: Vec<Vec<f32>>,
    /// Each slot's end of the last chunk, which overlaps the start of the next.
    tails: Vec<Vec<f32>>,
    identities: Identities,
    reporter: Reporter,
}

impl Underdetermined {
    /// A separator that knows nobody. `talkers` must be more than `mics`, and [`MAX_TALKERS`] at most.
    ///
    /// `slots`, `delay_seconds` and `suppress` do not apply.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let (mics, talkers) = (settings.mics, settings.talkers.unwrap_or(0));
        let mut rest = settings.clone();
        (rest.talkers, rest.slots) = (None, None);
        rest.validate()?;
        if !(mics + 1..=MAX_TALKERS).contains(&talkers) {
            return Err(Error::Crowd { talkers, mics });
        }
        let plan = Plan::new(settings);
        Ok(Self {
            rate_hz: settings.rate_hz as usize,
            steps: match settings.effort {
                Effort::Low => 10,
                Effort::Normal => 30,
                Effort::High => 80,
            },
            conditioner: Conditioner::new(mics, settings.rate_hz),
            waiting: Vec::new(),
            mics: vec![Vec::new(); mics],
            tails: vec![Vec::new(); talkers],
            identities: Identities::new(talkers, plan.rate.frames(EXCERPT_SECONDS)),
            reporter: Reporter::new(settings),
            plan,
        })
    }

    /// Takes the next frames, and gives the stretches that are finished: most often none.
    pub fn push(&mut self, mics: &[f32]) -> Result<Vec<Stretch>, Error> {
        whole_frames(mics, self.mics.len())?;
        let (chunk, overlap) = (CHUNK_SECONDS * self.rate_hz, OVERLAP_SECONDS * self.rate_hz);
        let mut stretches = Vec::new();
        for block in mics.chunks(overlap * self.mics.len()) {
            self.waiting.extend_from_slice(block);
            for block in block.chunks(Conditioner::FRAMES * self.mics.len()) {
                let frames = self.conditioner.process(block);
                for (channel, mic) in self.mics.iter_mut().enumerate() {
                    mic.extend(frames.iter().map(|frame| frame.0[channel]));
                }
            }
            if self.mics[0].len() > chunk + chunk / 2 {
                stretches.push(self.take(chunk, overlap));
            }
        }
        Ok(stretches)
    }

    /// Gives the rest.
    pub fn finish(mut self) -> Vec<Stretch> {
        let frames = self.mics[0].len();
        Vec::from_iter((frames > 0).then(|| self.take(frames, 0)))
    }

    /// Separates and gives out the oldest `frames`. It looks `overlap` further, and keeps that for next time.
    fn take(&mut self, frames: usize, overlap: usize) -> Stretch {
        let (factor, length) = (self.plan.factor, frames + overlap);
        let lower = |mic: &Vec<f32>| high_band::lowered(&mic[..length], factor);
        let mut low: Vec<Vec<f32>> = self.mics.iter().map(lower).collect();
        let states = reports::mic_states(&low, self.plan.rate);
        let mut used = Vec::from_iter((0..low.len()).filter(|&mic| states[mic] == MicState::Good));
        if used.is_empty() {
            used.push(0);
        }

        self.identities.append_to(&mut low);
        let heard: Vec<Vec<f32>> = used.iter().map(|&mic| low[mic].clone()).collect();
        let is_short = length < SHORT_SECONDS * self.rate_hz;
        let window = self.plan.window / if is_short { 4 } else { 2 };
        let mut voices =
            voices::separate(&heard, self.tails.len(), self.steps, window, self.plan.rate);
        let talkers = Vec::from_iter(voices.talkers.iter().map(|&n| &voices.audio[n][..]));
        let slots = self.identities.identify(&low, &talkers);

        for voice in &mut voices.audio {
            voice.truncate(length.div_ceil(factor));
        }
        let mut raised = high_band::raised(voices.audio, &self.mics[used[0]][..length], &self.plan);
        let mut tracks = vec![vec![0.0; length]; self.tails.len()];
        for (voice, slot) in voices.talkers.into_iter().zip(slots) {
            tracks[slot] = std::mem::take(&mut raised[voice]);
            if let Some(covariance) = voices.covariances.get(voice) {
                self.reporter.locate(slot, covariance, &used, &self.plan);
            }
        }
        for (track, tail) in tracks.iter_mut().zip(&mut self.tails) {
            fade_in(track, tail);
            *tail = track.split_off(frames);
        }

        let given = self.waiting.drain(..frames * self.mics.len());
        let reports = self.reporter.reports(given.as_slice(), &states, &tracks);
        self.mics.iter_mut().for_each(|x| drop(x.drain(..frames)));
        Stretch {
            frames,
            talkers: (1..).zip(tracks).collect(),
            reports,
        }
    }
}

#[cfg(test)]
mod tests;
