//! The first pass over a recording: who is where at each step, which is a block of the history.

use crate::separator::history::History;
use crate::separator::input::mic_health::DETECTION_SECONDS;
use crate::separator::learner::listener::Listener;
use crate::separator::report::Mic;
use crate::separator::talkers::{Source, unmixable};

/// A step of each mic's audio at the learner's rate, and the levels at its end.
pub type Step = (Vec<Vec<f32>>, Vec<Mic>);

/// Who is to be unmixed, and from which mics.
#[derive(Clone, Default)]
pub struct ActiveSet {
    pub sources: Vec<Source>,
    pub mics: Vec<usize>,
}

/// What was made of the steps to separate, and of those that follow them.
pub struct Chunk {
    /// How things stood at the end of each step.
    pub steps: Vec<(ActiveSet, Vec<Mic>)>,
    pub history: History,
    /// The distance within which two TDOAs are one.
    pub gate: f32,
}

pub struct TrackingPass {
    pub listener: Listener,
    /// From the first of the next chunk.
    pub steps: Vec<(ActiveSet, Vec<Mic>)>,
}

impl TrackingPass {
    pub fn hear(&mut self, steps: Vec<Step>) {
        for (audio, levels) in steps {
            self.listener.hear(&audio);
            let Listener { roster, mics, .. } = &self.listener;
            let (sources, mics) = (roster.sources.clone(), mics.clone());
            let report = self.listener.judge(levels);
            self.steps.push((ActiveSet { sources, mics }, report));
        }
    }

    /// Gives all that it has heard, and moves on by so many steps.
    pub fn take_chunk(&mut self, steps: usize) -> Chunk {
        let rest = self.steps[steps..].to_vec();
        Chunk {
            steps: std::mem::replace(&mut self.steps, rest),
            history: self.listener.history.clone(),
            gate: self.listener.tracker.gate(),
        }
    }

    /// The last chunk. Talkers who are known to be there are waited for no longer.
    pub fn finish(&mut self) -> Chunk {
        self.listener.roster.fill_slots(u64::MAX);
        if let Some((last, _)) = self.steps.last_mut() {
            last.sources.clone_from(&self.listener.roster.sources);
        }
        self.take_chunk(self.steps.len())
    }
}

impl Chunk {
    /// With hindsight.
    pub fn active_at(&self, step: usize) -> ActiveSet {
        // The windows that make up a step reach into two more.
        let reach = 3 + self
            .history
            .rate
            .hops(DETECTION_SECONDS, self.history.length);
        let soon = self.steps[step..].iter().take(reach);
        let is_good = |mic: &usize| soon.clone().all(|(set, _)| set.mics.contains(mic));
        let own = &self.steps[step].0.mics;
        let good: Vec<usize> = own.iter().copied().filter(is_good).collect();
        let mics = if good.is_empty() { own.clone() } else { good };
        // The tracker lags by about a step. Those who are only found later are where they are first found.
        let later = &self.steps[(step + 1).min(self.steps.len() - 1)..];
        let mut sources: Vec<Source> = Vec::new();
        for source in later.iter().flat_map(|(set, _)| &set.sources) {
            match sources.iter_mut().find(|known| known.id == source.id) {
                Some(known) if known.track.is_none() => *known = source.clone(),
                Some(_) => {}
                None => sources.push(source.clone()),
            }
        }
        let sources = unmixable(&sources, mics.len());
        ActiveSet { sources, mics }
    }
}

impl ActiveSet {
    /// Whether it is the same people and mics, with nobody as far as `reach` from where they are in the other.
    pub fn is_like(&self, other: &Self, reach: f32) -> bool {
        let stays = |(a, b): (&Source, &Source)| a.id == b.id && a.tdoa.distance(&b.tdoa) < reach;
        self.mics == other.mics
            && self.sources.len() == other.sources.len()
            && self.sources.iter().zip(&other.sources).all(stays)
    }
}
