//! Separates one chunk of a recording, with new filters for each span in which nothing changes.

use std::ops::Range;

use super::stretch::Stretch;
use super::synthesis::{ChunkBuffer, Splicer, Voices};
use crate::dsp::lanes::dot;
use crate::dsp::pool;
use crate::separator::history::buffer::History;
use crate::separator::iva::steps::Problem;
use crate::separator::iva::update::Solution;
use crate::separator::learner::budget::Budget;
use crate::separator::plan::Plan;
use crate::separator::renderer::PostFilter;
use crate::separator::report::{Mic, Report};
use crate::separator::settings::Settings;
use crate::separator::talkers::activity::ActivityDetector;
use crate::separator::talkers::tracker::{Source, unmixable};

/// The learner's frames between notes of who is where.
pub const STEP: usize = 4096;
/// How far a talker moves, in gates, before the filters are learnt again.
const MOVED: f32 = 0.3;
/// A span of this many steps is learnt from nothing if someone has moved by a gate, or after more than so
/// many rounds: each fits a little more of what is only chance.
const LONG_STEPS: usize = 20;
const STALE_ROUNDS: usize = 4;
/// The most steps that are played in one piece. Each piece costs a window more than its length.
const PIECE_STEPS: usize = 32;

/// How things stood at the end of a step.
#[derive(Clone)]
pub struct Snapshot {
    pub sources: Vec<Source>,
    pub mics: Vec<usize>,
    pub report: Vec<Mic>,
}

/// What the listener has made of the frames to separate, and of those that follow them.
pub struct Chunk {
    /// One for each step.
    pub notes: Vec<Snapshot>,
    pub history: History,
    /// The distance within which two places are one.
    pub gate: f32,
}

/// Who is to be unmixed at a step, and from which mics.
#[derive(Clone, Default)]
struct ActiveSet {
    sources: Vec<Source>,
    mics: Vec<usize>,
}

impl Chunk {
    fn active_at(&self, step: usize) -> ActiveSet {
        // A fault is found up to two steps late, and the windows that make up a step reach two more.
        let (own, soon) = (&self.notes[step].mics, self.notes[step..].iter().take(5));
        let is_good = |mic: &usize| soon.clone().all(|note| note.mics.contains(mic));
        let good: Vec<usize> = own.iter().copied().filter(is_good).collect();
        let mics = if good.is_empty() { own.clone() } else { good };
        // The tracker lags by about a step. Those who are only found later are where they are first found.
        let later = &self.notes[(step + 1).min(self.notes.len() - 1)..];
        let mut sources: Vec<Source> = Vec::new();
        for source in later.iter().flat_map(|note| &note.sources) {
            match sources.iter_mut().find(|known| known.id == source.id) {
                Some(known) if !known.is_located => *known = source.clone(),
                Some(_) => {}
                None => sources.push(source.clone()),
            }
        }
        ActiveSet {
            sources: unmixable(&sources, mics.len()),
            mics,
        }
    }
}

impl ActiveSet {
    /// Whether it is the same people and mics, with nobody as far as `reach` from where they are in the other.
    fn is_like(&self, other: &Self, reach: f32) -> bool {
        let stays = |(a, b): (&Source, &Source)| a.id == b.id && a.tdoa.distance(&b.tdoa) < reach;
        self.mics == other.mics
            && self.sources.len() == other.sources.len()
            && self.sources.iter().zip(&other.sources).all(stays)
    }
}

pub struct SegmentSeparator {
    plan: Plan,
    budget: Budget,
    suppress: bool,
    rate_hz: u32,
    /// With the ids that it is for. It takes many seconds to find their noise, so it goes on from piece to piece.
    post_filter: Option<(Vec<u32>, PostFilter)>,
    /// Input frames separated.
    done: u64,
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
            budget: Budget::of(settings.effort),
            suppress: settings.suppress,
            rate_hz: settings.rate_hz,
            post_filter: None,
            done: 0,
            solution: None,
            started: ActiveSet::default(),
            rounds: 0,
            splicer: Splicer::default(),
            activity: ActivityDetector::default(),
        }
    }

    /// The first `frames` of a chunk and its tape, in input frames.
    pub fn separate(
        &mut self,
        mut chunk: Chunk,
        mut tape: ChunkBuffer,
        frames: usize,
    ) -> Vec<Stretch> {
        let (steps, last_frame) = (
            frames.div_ceil(STEP * self.plan.factor),
            self.done + frames as u64,
        );
        let actives: Vec<ActiveSet> = (0..steps).map(|step| chunk.active_at(step)).collect();
        tape.pad(steps * STEP);
        let (mut stretches, mut first) = (Vec::new(), 0);
        while first < steps {
            let differs =
                |step: &usize| !actives[*step].is_like(&actives[first], MOVED * chunk.gate);
            let end = (first + 1..steps).find(differs).unwrap_or(steps);
            let active = &actives[(first + end) / 2];
            self.learn(&mut chunk, active, first..end);
            for (piece, mut voices) in self.play(&tape, active, first..end) {
                if self.suppress {
                    self.suppress(&mut voices);
                }
                let steps = actives[piece.clone()].iter().zip(&chunk.notes[piece]);
                stretches.push(self.deliver(voices, steps, last_frame));
            }
            first = end;
        }
        stretches
    }

    fn suppress(&mut self, voices: &mut Voices) {
        let (ids, mut audio): (Vec<u32>, Vec<_>) =
            voices.iter_mut().map(|(id, voice)| (*id, voice)).unzip();
        self.post_filter.take_if(|(last, _)| *last != ids);
        let fresh = || (ids, PostFilter::new(audio.len(), self.rate_hz, true));
        self.post_filter
            .get_or_insert_with(fresh)
            .1
            .apply(&mut audio);
    }

    /// The next stretch, from the voices over its steps. It ends no later than `last_frame`.
    fn deliver<'a>(
        &mut self,
        voices: Voices,
        steps: impl Iterator<Item = (&'a ActiveSet, &'a Snapshot)>,
        last_frame: u64,
    ) -> Stretch {
        let (plan, first_frame) = (&self.plan, self.done);
        let (step_frames, seconds) = (STEP * plan.factor, STEP as f32 / plan.rate_hz);
        let mut talkers = self.splicer.splice(voices, plan.factor);
        let report = |(step, (active, note)): (usize, (&ActiveSet, &Snapshot))| {
            let power = |(_, voice): &(u32, Vec<f32>)| {
                let latest = &voice[step * step_frames..][..step_frames];
                dot(latest, latest) / step_frames as f32
            };
            let powers: Vec<f32> = talkers
                .iter()
                .take(active.sources.len())
                .map(power)
                .collect();
            self.done = last_frame.min(self.done + step_frames as u64);
            let now = self.done / plan.factor as u64;
            Report {
                frame: self.done,
                talkers: self
                    .activity
                    .read(plan, &active.sources, &powers, now, seconds),
                mics: note.report.clone(),
            }
        };
        let reports = steps.enumerate().map(report).collect();
        let frames = (self.done - first_frame) as usize;
        talkers.sort_by_key(|(id, _)| *id);
        talkers
            .iter_mut()
            .for_each(|(_, voice)| voice.truncate(frames));
        Stretch {
            frames,
            talkers,
            reports,
        }
    }

    /// Learns the filters for a cast that stays in its places for these steps: the longer, the more thoroughly.
    fn learn(&mut self, chunk: &mut Chunk, active: &ActiveSet, span: Range<usize>) {
        let ActiveSet { sources, mics } = active;
        if sources.is_empty() || mics.len() < 2 {
            self.solution = None;
            return;
        }
        let (history, steps) = (&mut chunk.history, self.budget.steps);
        let weights = history.weights(sources, chunk.gate, mics);
        let window = weights.window(self.plan.window);
        let has_moved = !active.is_like(&self.started, chunk.gate);
        let mut rounds = (span.len() / 8).clamp(if has_moved { 2 } else { 1 }, 4);
        // A start may put talkers without a place in another order.
        let is_stale = self.rounds > STALE_ROUNDS && sources.iter().all(|source| source.is_located);
        let is_worth_a_start = span.len() >= LONG_STEPS && (is_stale || has_moved);
        let is_known = |last: &Solution| {
            last.mics == *mics && sources.iter().all(|source| last.ids.contains(&source.id))
        };
        if is_worth_a_start || !self.solution.as_ref().is_some_and(is_known) {
            self.solution = Solution::start(history, &weights, window, mics, steps);
            rounds = rounds.max(3);
            (self.started, self.rounds) = (active.clone(), 0);
        }
        self.rounds += rounds;
        let problem = Problem::new(history.spectra(&weights, window, mics));
        for _ in 0..rounds {
            self.solution = Some(Solution::improve(
                self.solution.as_ref(),
                &problem,
                &weights,
                mics,
                steps,
            ));
        }
    }

    /// The voices over these steps, in pieces.
    fn play(
        &self,
        tape: &ChunkBuffer,
        active: &ActiveSet,
        span: Range<usize>,
    ) -> Vec<(Range<usize>, Voices)> {
        let count = span.len().div_ceil(PIECE_STEPS).next_power_of_two();
        let edge = |n: usize| span.start + span.len() * n / count;
        pool::map((0..count).map(|n| edge(n)..edge(n + 1)), |piece| {
            let frames = piece.start * STEP..piece.end * STEP;
            (
                piece,
                tape.play(
                    frames,
                    self.solution.as_ref(),
                    &active.sources,
                    &active.mics,
                ),
            )
        })
    }
}
