//! The learner's cheap, steady part: it hears every frame, follows the talkers and remembers the audio.

use crate::separator::history::History;
use crate::separator::input::mic_health::MicHealth;
use crate::separator::plan::Plan;
use crate::separator::report::Mic;
use crate::separator::settings::Settings;
use crate::separator::talkers::{Onset, OnsetDetector, Roster, Tracker};

/// For how much speech after an interruption a stranger is taken as a sign that the mics have changed.
const DOUBT_ONSETS: usize = 20;

pub struct Listener {
    pub plan: Plan,
    /// Each mic's audio, at the learner's rate, that does not yet make a hop.
    waiting: Vec<Vec<f32>>,
    health: MicHealth,
    onsets: OnsetDetector,
    pub tracker: Tracker,
    pub roster: Roster,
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
        let (mics, rate) = (plan.mics.len(), plan.rate);
        Self {
            waiting: vec![Vec::new(); mics],
            health: MicHealth::new(mics, rate),
            onsets: OnsetDetector::new(rate),
            tracker: Tracker::new(rate),
            roster: Roster::new(plan.slots, settings.talkers.is_some(), rate),
            history: History::new(mics, plan.block(), rate),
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
        let hop = self.onsets.hop();
        let whole = self.waiting[0].len() / hop * hop;
        for first in (0..whole).step_by(hop) {
            let audio = self.waiting.iter().map(|audio| &audio[first..][..hop]);
            self.history.push(audio, &self.roster.sources);
            if self.history.now().is_multiple_of(self.health.hop as u64) {
                self.check_mics();
            }
            let known = Vec::from_iter(self.tracker.tracks.iter().map(|track| &track.tdoa));
            for onset in self.onsets.push(&self.history.recent, &self.mics, &known) {
                self.take_onset(onset);
            }
        }
        self.waiting.iter_mut().for_each(|x| drop(x.drain(..whole)));
    }

    pub fn interrupt(&mut self) {
        self.doubt = (self.history.now(), DOUBT_ONSETS);
    }

    pub fn forget(&mut self) {
        self.tracker.forget();
        self.roster.sources.clear();
        self.history.forget(self.history.now());
    }

    pub fn dismiss(&mut self, id: u32) {
        self.roster.dismiss(id);
        self.roster.sync(&mut self.tracker.tracks);
    }

    /// The input channels as measured, with the states of those that it hears.
    pub fn judge(&self, mut mics: Vec<Mic>) -> Vec<Mic> {
        for (&channel, &state) in self.plan.mics.iter().zip(&self.health.states) {
            mics[channel].state = state;
        }
        mics
    }

    fn check_mics(&mut self) {
        let nothing_to_lose = self.roster.sources.is_empty() || self.mics.len() < 2;
        self.health.look(&self.history.recent, nothing_to_lose);
        self.history.note_faults(self.health.faults());
        if !self.roster.is_counted {
            self.tracker.lapse(self.history.now());
        }
        let before = std::mem::replace(&mut self.mics, self.health.usable());
        if before.iter().any(|mic| !self.mics.contains(mic)) {
            self.tracker.take_back();
        }
        self.roster.sync(&mut self.tracker.tracks);
    }

    fn take_onset(&mut self, onset: Onset) -> Option<()> {
        let (now, last_id) = (self.history.now(), self.roster.last_id);
        self.roster.fill_slots(now);
        let needed = self.roster.needed_support(now);
        let track = self.tracker.observe(now, onset, needed)?;
        let id = self.roster.identify(track)?;
        let is_new = id > last_id;
        let since = if is_new { track.since } else { now };
        self.history.note(id, since);
        if is_new && std::mem::take(&mut self.doubt.1) > 0 {
            self.roster.keep_only(id);
            self.history.forget(self.doubt.0);
        }
        self.doubt.1 = self.doubt.1.saturating_sub(1);
        self.roster.sync(&mut self.tracker.tracks);
        Some(())
    }
}
