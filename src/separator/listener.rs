//! The learner's cheap, steady part: it hears every frame, follows the talkers and remembers the audio.

use super::health::{self, Health};
use super::memory::Memory;

use super::onsets::{self, OnsetFinder};
use super::plan::Plan;
use super::report::Mic;
use super::settings::{Error, Settings, whole_frames};
use super::tape::Tape;
use super::tracker::Tracker;
use crate::dsp::condition::Conditioner;
use crate::dsp::multirate::Decimator;

/// The input frames that are taken at a time, and that levels are measured over.
const CHUNK_FRAMES: usize = 1024;
/// For how much speech after an interruption a stranger is taken as a sign that the mics have changed.
const DOUBT_ONSETS: usize = 20;

pub struct Listener {
    pub plan: Plan,
    conditioner: Conditioner,
    decimators: Vec<Decimator>,
    /// Each mic's audio, at the learner's rate, that does not yet make a hop.
    waiting: Vec<Vec<f32>>,
    health: Health,
    onsets: OnsetFinder,
    pub tracker: Tracker,
    pub memory: Memory,
    /// The mics in use.
    pub mics: Vec<usize>,
    /// Input frames heard.
    pub frames: u64,
    /// The latest input as it came, for the mics' levels.
    raw: Vec<f32>,
    /// When input was last interrupted, and how many more onsets must fit the old talkers.
    doubt: (u64, usize),
}

impl Listener {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        settings.validate()?;
        let plan = Plan::new(settings);
        let mics = plan.mics.len();
        Ok(Self {
            conditioner: Conditioner::new(plan.channels, settings.rate_hz),
            decimators: vec![Decimator::new(plan.factor); mics],
            waiting: vec![Vec::new(); mics],
            health: Health::new(mics),
            onsets: OnsetFinder::new(),
            tracker: Tracker::new(&plan, settings.talkers.is_some()),
            memory: Memory::new(mics, plan.window),
            mics: (0..mics).collect(),
            frames: 0,
            raw: Vec::new(),
            doubt: (0, 0),
            plan,
        })
    }

    /// Takes input frames, and copies them to a tape if there is one.
    pub fn hear(&mut self, frames: &[f32], mut tape: Option<&mut Tape>) -> Result<(), Error> {
        let channels = self.plan.channels;
        self.frames += whole_frames(frames, channels)? as u64;
        let kept = 2 * CHUNK_FRAMES * self.plan.factor * channels;
        self.raw
            .extend_from_slice(&frames[frames.len().saturating_sub(kept)..]);
        if self.raw.len() > 2 * kept {
            self.raw.drain(..self.raw.len() - kept);
        }
        let mut conditioned = Vec::with_capacity(Conditioner::FRAMES);
        for chunk in frames.chunks(Conditioner::FRAMES * channels) {
            self.conditioner.process(chunk);
            for (mic, &channel) in self.plan.mics.iter().enumerate() {
                conditioned.clear();
                conditioned.extend(self.conditioner.channel(channel));
                let before = self.waiting[mic].len();
                self.decimators[mic].process(&conditioned, &mut self.waiting[mic]);
                if let Some(tape) = &mut tape {
                    tape.record(mic, &self.waiting[mic][before..], &conditioned);
                }
            }
            let hops = self.waiting[0].len() / onsets::HOP;
            (0..hops).for_each(|hop| self.take_hop(hop * onsets::HOP));
            self.waiting
                .iter_mut()
                .for_each(|audio| drop(audio.drain(..hops * onsets::HOP)));
        }
        Ok(())
    }

    pub fn interrupt(&mut self) {
        self.doubt = (self.memory.now, DOUBT_ONSETS);
    }

    pub fn forget(&mut self) {
        self.tracker.forget();
        self.memory.forget(self.memory.now);
    }

    /// Every input channel as it is now.
    pub fn report(&self) -> Vec<Mic> {
        let channels = self.plan.channels;
        let latest = &self.raw[self
            .raw
            .len()
            .saturating_sub(2 * CHUNK_FRAMES * self.plan.factor * channels)..];
        let mut mics: Vec<Mic> = Mic::measure(latest, channels).collect();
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
        self.memory.push(hop, &self.tracker.sources);
        if self.memory.now.is_multiple_of(health::HOP as u64) {
            let nothing_to_lose = self.tracker.sources.is_empty() || self.mics.len() < 2;
            self.health.look(self.memory.recent(), nothing_to_lose);
            self.memory.note_faults(self.health.faults());
            self.tracker.lapse(self.memory.now);
            let mics = self.health.usable();
            if self.mics.iter().any(|mic| !mics.contains(mic)) {
                self.tracker.take_back();
            }
            self.mics = mics;
        }
        let places: Vec<_> = self.tracker.located().map(|source| &source.place).collect();
        for onset in self.onsets.push(self.memory.recent(), &self.mics, &places) {
            let known = self.tracker.last_id();
            let Some(source) = self.tracker.observe(self.memory.now, onset) else {
                continue;
            };
            let id = source.id;
            self.memory.note(
                id,
                if id > known {
                    source.since
                } else {
                    source.heard_at
                },
            );
            if self.doubt.1 > 0 && id > known {
                self.tracker.keep_only(id);
                self.memory.forget(self.doubt.0);
                self.doubt.1 = 0;
            }
            self.doubt.1 = self.doubt.1.saturating_sub(1);
        }
    }
}
