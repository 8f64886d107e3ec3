//! Separates a recording half a minute at a time, learning from what comes after as well as before.

use std::collections::{BTreeMap, VecDeque};

use super::effort::Budget;
use super::listener::Listener;
use super::meter::Meters;
use super::offline::Stretch;
use super::report::{Mic, Report};
use super::settings::{Error, Settings, whole_frames};
use super::solution::Solution;
use super::tape::Tape;
use super::tracker::{Source, unmixable};
use crate::dsp::lanes::dot;

/// The learner's frames between notes of who is where.
const STEP: usize = 4096;
/// Steps in a stretch, and heard beyond it before it is separated.
const STRETCH_STEPS: usize = 120;
const AHEAD_STEPS: usize = 40;
/// The most talkers at a time, unless their number is given.
const USUAL_TALKERS: usize = 6;
/// How far a talker moves, in gates, before the filters are learnt again.
const MOVED: f32 = 0.3;

/// How things stood at the end of a step.
struct Note {
    sources: Vec<Source>,
    mics: Vec<usize>,
    report: Vec<Mic>,
}

pub struct Recording {
    listener: Listener,
    budget: Budget,
    tape: Tape,
    /// One for each step from the first that is not yet separated.
    notes: VecDeque<Note>,
    /// Input frames separated.
    done: u64,
    solution: Option<Solution>,
    meters: Meters,
}

impl Recording {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let slots = Some(settings.mics.min(USUAL_TALKERS));
        let mut listener = Listener::new(&Settings {
            slots,
            ..settings.clone()
        })?;
        listener
            .memory
            .set_capacity((STRETCH_STEPS + 2 * AHEAD_STEPS) * STEP);
        listener.memory.is_shared = true;
        Ok(Self {
            tape: Tape::new(&listener.plan, settings.suppress),
            listener,
            budget: Budget::of(settings.effort),
            notes: VecDeque::new(),
            done: 0,
            solution: None,
            meters: Meters::default(),
        })
    }

    pub fn push(&mut self, mut mics: &[f32]) -> Result<Vec<Stretch>, Error> {
        let (channels, step) = (self.listener.plan.channels, self.step_frames());
        whole_frames(mics, channels)?;
        let mut stretches = Vec::new();
        while !mics.is_empty() {
            let frames =
                (mics.len() / channels).min(step - (self.listener.frames % step as u64) as usize);
            let heard;
            (heard, mics) = mics.split_at(frames * channels);
            self.listener.hear(heard, Some(&mut self.tape))?;
            if self.listener.frames.is_multiple_of(step as u64) {
                self.take_note();
            }
            if self.notes.len() == STRETCH_STEPS + AHEAD_STEPS {
                stretches.push(self.separate(STRETCH_STEPS * step));
            }
        }
        Ok(stretches)
    }

    pub fn finish(mut self) -> Vec<Stretch> {
        self.listener.tracker.fill_slots();
        self.take_note();
        let frames = (self.listener.frames - self.done) as usize;
        (frames > 0)
            .then(|| self.separate(frames))
            .into_iter()
            .collect()
    }

    fn step_frames(&self) -> usize {
        STEP * self.listener.plan.factor
    }

    fn take_note(&mut self) {
        let Listener { tracker, mics, .. } = &self.listener;
        self.notes.push_back(Note {
            sources: tracker.sources.clone(),
            mics: mics.clone(),
            report: self.listener.report(),
        });
    }

    /// The mics that are good at a step, never none. A fault is found up to two steps late, and the
    /// windows that make up a step reach two more.
    fn mics_at(&self, step: usize) -> Vec<usize> {
        let (own, soon) = (&self.notes[step].mics, self.notes.range(step..).take(5));
        let good: Vec<usize> = own
            .iter()
            .copied()
            .filter(|mic| soon.clone().all(|note| note.mics.contains(mic)))
            .collect();
        if good.is_empty() { own.clone() } else { good }
    }

    /// Everyone at a step, and those who are only found later, where they are first found.
    fn sources_at(&self, step: usize, mics: usize) -> Vec<Source> {
        // The tracker lags by about a step.
        let later = self.notes.range((step + 1).min(self.notes.len() - 1)..);
        let mut sources: Vec<Source> = Vec::new();
        for source in later.flat_map(|note| &note.sources) {
            match sources.iter_mut().find(|known| known.id == source.id) {
                Some(known) if !known.is_located => *known = source.clone(),
                Some(_) => {}
                None => sources.push(source.clone()),
            }
        }
        unmixable(&sources, mics)
    }

    fn separate(&mut self, frames: usize) -> Stretch {
        let (step_frames, gate) = (self.step_frames(), self.listener.tracker.gate());
        let steps = frames.div_ceil(step_frames);
        let (mut talkers, mut reports) = (BTreeMap::new(), Vec::new());
        let mut first = 0;
        while first < steps {
            let mics = self.mics_at(first);
            let sources = self.sources_at(first, mics.len());
            let is_alike = |step: &usize| {
                let then = self.sources_at(*step, mics.len());
                let stays = |(a, b): (&Source, &Source)| {
                    a.id == b.id && a.place.distance(&b.place) < MOVED * gate
                };
                self.mics_at(*step) == mics
                    && then.len() == sources.len()
                    && then.iter().zip(&sources).all(stays)
            };
            let end = (first + 1..steps)
                .find(|step| !is_alike(step))
                .unwrap_or(steps);
            let sources = self.sources_at((first + end) / 2, mics.len());
            self.learn(&sources, &mics, end - first, first == 0);
            let voices = self.tape.play(
                (end - first) * STEP,
                self.solution.as_ref(),
                &sources,
                &mics,
            );
            for (step, note) in (first..end).zip(self.notes.range(first..)) {
                let power = |(_, voice): &(u32, Vec<f32>)| {
                    let latest = &voice[(step - first) * step_frames..][..step_frames];
                    dot(latest, latest) / step_frames as f32
                };
                let powers: Vec<f32> = voices.iter().take(sources.len()).map(power).collect();
                let then = self.sources_at(step, mics.len());
                let frame = self.done + frames.min((step + 1) * step_frames) as u64;
                let (plan, seconds) = (
                    &self.listener.plan,
                    STEP as f32 / self.listener.plan.rate_hz,
                );
                reports.push(Report {
                    frame,
                    talkers: self.meters.read(
                        plan,
                        &then,
                        &powers,
                        frame / plan.factor as u64,
                        seconds,
                    ),
                    mics: note.report.clone(),
                });
            }
            for (id, voice) in voices {
                let whole: &mut Vec<f32> = talkers.entry(id).or_insert_with(|| vec![0.0; frames]);
                whole[first * step_frames..]
                    .iter_mut()
                    .zip(voice)
                    .for_each(|(sample, value)| *sample = value);
            }
            first = end;
        }
        self.notes.drain(..steps);
        self.done += frames as u64;
        Stretch {
            frames,
            talkers: talkers.into_iter().collect(),
            reports,
        }
    }

    /// Learns the filters for sources that stay at these places for `steps`: the longer, the more thoroughly.
    fn learn(&mut self, sources: &[Source], mics: &[usize], steps: usize, is_first: bool) {
        let Listener {
            plan,
            memory,
            tracker,
            ..
        } = &mut self.listener;
        if sources.is_empty() || mics.len() < 2 {
            self.solution = None;
            return;
        }
        let recall = memory.recall(sources, tracker.gate(), mics);
        let window = recall.window(plan.window);
        let mut rounds = (steps / 8).clamp(1, 4);
        let is_worth_a_start = !is_first && steps >= 20;
        let steps = self.budget.steps;
        let is_known = |last: &Solution| {
            last.mics == mics && sources.iter().all(|source| last.ids.contains(&source.id))
        };
        if is_worth_a_start || !self.solution.as_ref().is_some_and(is_known) {
            self.solution = Solution::start(memory, &recall, window, mics, steps);
            rounds = rounds.max(3);
        }
        let problem = memory.problem(&recall, window, mics);
        for _ in 0..rounds {
            self.solution = Some(Solution::improve(
                self.solution.as_ref(),
                &problem,
                &recall,
                mics,
                steps,
            ));
        }
    }
}
