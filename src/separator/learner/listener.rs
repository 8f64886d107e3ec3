//! The learner's cheap, steady part: it hears every frame, follows the talkers and remembers the audio.

use crate::separator::history::buffer::History;
use crate::separator::input::mic_health::{self, MicHealth};
use crate::separator::plan::Plan;
use crate::separator::report::Mic;
use crate::separator::settings::Settings;
use crate::separator::talkers::onsets::{self, OnsetDetector};
use crate::separator::talkers::tracker::Tracker;

/// For how much speech after an interruption a stranger is taken as a sign that the mics have changed.
const DOUBT_ONSETS: usize = 20;

pub struct Listener {
    pub plan: Plan,
    /// Each mic's audio, at the learner's rate, that does not yet make a hop.
    waiting: Vec<Vec<f32>>,
    health: MicHealth,
    onsets: OnsetDetector,
    pub tracker: Tracker,
    pub history: History,
    /// The mics in use.
    pub mics: Vec<usize>,
    /// When input was last interrupted, and how many more onsets must fit the old talkers.
    doubt: (u64, usize),
}

impl Listener {
    /// The settings must be valid.
    pub fn new(settings: &Settings) -> Self {
        let plan = Plan::new(settings);
        let mics = plan.mics.len();
        Self {
            waiting: vec![Vec::new(); mics],
            health: MicHealth::new(mics),
            onsets: OnsetDetector::new(),
            tracker: Tracker::new(&plan, settings.talkers.is_some()),
            history: History::new(mics, plan.window),
            mics: (0..mics).collect(),
            doubt: (0, 0),
            plan,
        }
    }

    /// Takes more of each mic's audio, at the learner's rate.
    pub fn hear(&mut self, audio: &[Vec<f32>]) {
        for (waiting, audio) in self.waiting.iter_mut().zip(audio) {
            waiting.extend_from_slice(audio);
        }
        let hops = self.waiting[0].len() / onsets::HOP;
        (0..hops).for_each(|hop| self.take_hop(hop * onsets::HOP));
        self.waiting
            .iter_mut()
            .for_each(|audio| drop(audio.drain(..hops * onsets::HOP)));
    }

    pub fn interrupt(&mut self) {
        self.doubt = (self.history.now, DOUBT_ONSETS);
    }

    pub fn forget(&mut self) {
        self.tracker.forget();
        self.history.forget(self.history.now);
    }

    /// The input channels as measured, with the states of those that it hears.
    pub fn judge(&self, mut mics: Vec<Mic>) -> Vec<Mic> {
        for (&channel, &state) in self.plan.mics.iter().zip(&self.health.states) {
            mics[channel].state = state;
        }
        mics
    }

    fn take_hop(&mut self, first: usize) {
        let hop = self
            .waiting
            .iter()
            .map(|audio| &audio[first..first + onsets::HOP]);
        self.history.push(hop, &self.tracker.sources);
        if self.history.now.is_multiple_of(mic_health::HOP as u64) {
            let nothing_to_lose = self.tracker.sources.is_empty() || self.mics.len() < 2;
            self.health.look(self.history.recent(), nothing_to_lose);
            self.history.note_faults(self.health.faults());
            self.tracker.lapse(self.history.now);
            let mics = self.health.usable();
            if self.mics.iter().any(|mic| !mics.contains(mic)) {
                self.tracker.take_back();
            }
            self.mics = mics;
        }
        let tdoas: Vec<_> = self.tracker.located().map(|source| &source.tdoa).collect();
        for onset in self.onsets.push(self.history.recent(), &self.mics, &tdoas) {
            let known = self.tracker.last_id();
            let Some(source) = self.tracker.observe(self.history.now, onset) else {
                continue;
            };
            let id = source.id;
            self.history.note(
                id,
                if id > known {
                    source.since
                } else {
                    source.heard_at
                },
            );
            if self.doubt.1 > 0 && id > known {
                self.tracker.keep_only(id);
                self.history.forget(self.doubt.0);
                self.doubt.1 = 0;
            }
            self.doubt.1 = self.doubt.1.saturating_sub(1);
        }
    }
}
