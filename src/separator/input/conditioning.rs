//! Turns input frames into the audio that the learner hears.

use crate::dsp::condition::Conditioner;
use crate::dsp::multirate::Decimator;
use crate::separator::plan::Plan;
use crate::separator::report::Mic;
use crate::separator::settings::{Error, Settings, whole_frames};

/// The learner's frames that the mics' levels are measured over.
const LEVEL_FRAMES: usize = 2048;

pub struct Intake {
    plan: Plan,
    conditioner: Conditioner,
    decimators: Vec<Decimator>,
    /// Input frames taken.
    pub frames: u64,
    /// The latest input as it came, for the mics' levels.
    raw: Vec<f32>,
}

impl Intake {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        settings.validate()?;
        let plan = Plan::new(settings);
        Ok(Self {
            conditioner: Conditioner::new(plan.channels, settings.rate_hz),
            decimators: vec![Decimator::new(plan.factor); plan.mics.len()],
            frames: 0,
            raw: Vec::new(),
            plan,
        })
    }

    /// Adds to the audio of each of the plan's mics: `low` at the learner's rate, and `full`, unless it
    /// has no rows, at the input's.
    pub fn take(
        &mut self,
        frames: &[f32],
        low: &mut [Vec<f32>],
        full: &mut [Vec<f32>],
    ) -> Result<(), Error> {
        let (channels, kept) = (self.plan.channels, self.level_samples());
        self.frames += whole_frames(frames, channels)? as u64;
        self.raw
            .extend_from_slice(&frames[frames.len().saturating_sub(kept)..]);
        if self.raw.len() > 4 * kept {
            self.raw.drain(..self.raw.len() - kept);
        }
        let mut conditioned = Vec::with_capacity(Conditioner::FRAMES);
        for chunk in frames.chunks(Conditioner::FRAMES * channels) {
            self.conditioner.process(chunk);
            for (mic, &channel) in self.plan.mics.iter().enumerate() {
                conditioned.clear();
                conditioned.extend(self.conditioner.channel(channel));
                self.decimators[mic].process(&conditioned, &mut low[mic]);
                if let Some(full) = full.get_mut(mic) {
                    full.extend_from_slice(&conditioned);
                }
            }
        }
        Ok(())
    }

    /// What the latest frames say of every input channel by itself.
    pub fn measure(&self) -> Vec<Mic> {
        let latest = &self.raw[self.raw.len().saturating_sub(self.level_samples())..];
        Mic::measure(latest, self.plan.channels).collect()
    }

    fn level_samples(&self) -> usize {
        LEVEL_FRAMES * self.plan.factor * self.plan.channels
    }
}
