//! The second pass over a chunk: separates it with new filters for each segment in which nothing changes.

use std::ops::Range;

use super::chunk_buffer::ChunkBuffer;
use super::splice::Splicer;
use super::stretch::Stretch;
use super::synthesis::{Voices, synthesise};
use super::tracking::{ActiveSet, Chunk};
use crate::dsp::lanes::mean_square;
use crate::dsp::pool;
use crate::separator::history::{BlockWeights, SpectrumCache};
use crate::separator::iva::{Problem, Solution, window_for};
use crate::separator::learner::budget::Budget;
use crate::separator::plan::Plan;
use crate::separator::renderer::PostFilter;
use crate::separator::report::Report;
use crate::separator::settings::Settings;
use crate::separator::talkers::ActivityDetector;

/// How far a talker moves before the filters are learnt again.
const MOVED_GATES: f32 = 0.3;
/// A segment gets a round of learning for each so long of it, within limits.
const ROUND_SECONDS: f32 = 2.0;
/// A segment this long is learnt from nothing if someone has moved by a gate, or after more than so many
/// rounds: each fits a little more of what is only chance.
const LONG_SECONDS: f32 = 5.1;
const STALE_ROUNDS: usize = 4;
/// The most that is synthesised in one piece. Each piece costs a window more than its length.
const PIECE_SECONDS: f32 = 8.2;

pub struct SegmentSeparator {
    plan: Plan,
    settings: Settings,
    /// With the ids that it is for. It takes many seconds to find their noise, so it goes on from piece to piece.
    post_filter: Option<(Vec<u32>, PostFilter)>,
    /// Input frames separated.
    done: u64,
    cache: SpectrumCache,
    solution: Option<Solution>,
    /// Who was where when it was last started from nothing, and the rounds since.
    started: ActiveSet,
    rounds: usize,
    splicer: Splicer,
    activity: ActivityDetector,
}

impl SegmentSeparator {
    pub fn new(settings: &Settings) -> Self {
        Self {
            plan: Plan::new(settings),
            settings: settings.clone(),
            post_filter: None,
            done: 0,
            cache: SpectrumCache::default(),
            solution: None,
            started: ActiveSet::default(),
            rounds: 0,
            splicer: Splicer::default(),
            activity: ActivityDetector::default(),
        }
    }

    /// A chunk up to the input frame `end`.
    pub fn separate(&mut self, chunk: Chunk, mut buffer: ChunkBuffer, end: u64) -> Vec<Stretch> {
        let (block, factor) = (self.plan.block(), self.plan.factor);
        let steps = ((end - self.done) as usize).div_ceil(block * factor);
        let sets = Vec::from_iter((0..steps).map(|step| chunk.active_at(step)));
        buffer.pad(steps * block);
        let (mut stretches, mut first, reach) = (Vec::new(), 0, MOVED_GATES * chunk.gate);
        while first < steps {
            let differs = |step: &usize| !sets[*step].is_like(&sets[first], reach);
            let length = (first + 1..steps).find(differs).unwrap_or(steps) - first;
            let active @ ActiveSet { sources, mics } = &sets[first + length / 2];
            self.learn(&chunk, active, length);
            let count = length
                .div_ceil(self.steps(PIECE_SECONDS))
                .next_power_of_two();
            let (edge, solution) = (|n| first + length * n / count, self.solution.as_ref());
            let pieces = pool::map((0..count).map(|n| edge(n)..edge(n + 1)), |piece| {
                let frames = piece.start * block..piece.end * block;
                (piece, synthesise(&buffer, frames, solution, sources, mics))
            });
            for (piece, mut voices) in pieces {
                if self.settings.suppress {
                    self.suppress(&mut voices);
                }
                let voices = self.splicer.splice(voices, buffer.margin * factor);
                stretches.push(self.deliver(voices, &chunk, &sets, piece, end));
            }
            first += length;
        }
        self.cache = SpectrumCache::default();
        stretches
    }

    fn steps(&self, seconds: f32) -> usize {
        self.plan.rate.hops(seconds, self.plan.block())
    }

    /// Learns the filters for talkers who stay in their places for so many steps: the more, the more thoroughly.
    fn learn(&mut self, chunk: &Chunk, active: &ActiveSet, length: usize) {
        let (ActiveSet { sources, mics }, history) = (active, &chunk.history);
        if sources.is_empty() || mics.len() < 2 {
            self.solution = None;
            return;
        }
        let steps = Budget::of(self.settings.effort).steps;
        let weights = BlockWeights::new(history, sources, chunk.gate, mics);
        let window = window_for(weights.speech, self.plan.rate, self.plan.window);
        let has_moved = !active.is_like(&self.started, chunk.gate);
        let mut rounds = (length / self.steps(ROUND_SECONDS)).clamp(1 + usize::from(has_moved), 4);
        // A start may put talkers without a track in another order.
        let is_stale = self.rounds > STALE_ROUNDS && sources.iter().all(|s| s.track.is_some());
        let is_worth_a_start = length >= self.steps(LONG_SECONDS) && (is_stale || has_moved);
        let is_known = |last: &Solution| {
            last.mics == *mics && sources.iter().all(|source| last.ids.contains(&source.id))
        };
        if is_worth_a_start || !self.solution.as_ref().is_some_and(is_known) {
            self.solution = Solution::start(&mut self.cache, history, &weights, window, steps);
            (self.started, self.rounds, rounds) = (active.clone(), 0, rounds.max(3));
        }
        self.rounds += rounds;
        let problem = Problem::new(self.cache.spectra(history, &weights, window));
        for _ in 0..rounds {
            let last = self.solution.as_ref();
            self.solution = Some(Solution::improve(last, &problem, &weights, steps));
        }
    }

    fn suppress(&mut self, voices: &mut Voices) {
        let (ids, mut audio): (Vec<u32>, Vec<_>) =
            voices.iter_mut().map(|(id, voice)| (*id, voice)).unzip();
        self.post_filter.take_if(|(last, _)| *last != ids);
        let fresh = || {
            (
                ids,
                PostFilter::new(audio.len(), self.settings.rate_hz, true),
            )
        };
        let (_, filter) = self.post_filter.get_or_insert_with(fresh);
        filter.apply(&mut audio);
    }

    /// The next stretch, from the voices over some steps. It ends no later than the input frame `end`.
    fn deliver(
        &mut self,
        mut talkers: Voices,
        chunk: &Chunk,
        sets: &[ActiveSet],
        steps: Range<usize>,
        end: u64,
    ) -> Stretch {
        let (plan, first_frame) = (&self.plan, self.done);
        let length = plan.block() * plan.factor;
        let seconds = plan.rate.seconds(plan.block() as u64);
        let report = |(n, step): (usize, usize)| {
            let power = |(_, voice): &(u32, Vec<f32>)| mean_square(&voice[n * length..][..length]);
            let sources = &sets[step].sources;
            let powers = Vec::from_iter(talkers.iter().take(sources.len()).map(power));
            self.done = end.min(self.done + length as u64);
            let now = self.done / plan.factor as u64;
            Report {
                frame: self.done,
                talkers: self.activity.read(plan, sources, &powers, now, seconds),
                mics: chunk.steps[step].1.clone(),
            }
        };
        let reports = steps.enumerate().map(report).collect();
        let frames = (self.done - first_frame) as usize;
        talkers.sort_by_key(|(id, _)| *id);
        talkers.iter_mut().for_each(|(_, x)| x.truncate(frames));
        Stretch {
            frames,
            talkers,
            reports,
        }
    }
}
