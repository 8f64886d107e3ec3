//! Brings the mics down to the learner's rate, and measures their levels.

use super::stage::InputBlock;
use crate::dsp::multirate::Decimator;
use crate::separator::plan::Plan;
use crate::separator::report::Mic;

/// The time that the mics' levels are measured over.
const LEVEL_SECONDS: f32 = 0.128;

pub struct Downsampler {
    channels: usize,
    decimators: Vec<Decimator>,
    /// Input frames taken.
    pub frames: u64,
    /// The latest input as it came: `level_samples` of it, or more.
    raw: Vec<f32>,
    level_samples: usize,
    mic: Vec<f32>,
}

impl Downsampler {
    pub fn new(plan: &Plan) -> Self {
        Self {
            channels: plan.channels,
            decimators: vec![Decimator::new(plan.factor); plan.mics.len()],
            frames: 0,
            raw: Vec::new(),
            level_samples: plan.rate.frames(LEVEL_SECONDS) * plan.factor * plan.channels,
            mic: Vec::new(),
        }
    }

    /// Adds to the audio of each of the plan's mics: `low` at the learner's rate, and `full`, unless it
    /// has no rows, at the input's.
    pub fn take(&mut self, block: InputBlock, low: &mut [Vec<f32>], full: &mut [Vec<f32>]) {
        self.frames += (block.raw.len() / self.channels) as u64;
        self.raw.extend_from_slice(block.raw);
        if self.raw.len() > 4 * self.level_samples {
            self.raw.drain(..self.raw.len() - self.level_samples);
        }
        let frames = block.conditioned.chunks_exact(self.decimators.len());
        for (mic, decimator) in self.decimators.iter_mut().enumerate() {
            self.mic.clear();
            self.mic.extend(frames.clone().map(|frame| frame[mic]));
            decimator.process(&self.mic, &mut low[mic]);
            if let Some(full) = full.get_mut(mic) {
                full.extend_from_slice(&self.mic);
            }
        }
    }

    /// What the latest frames say of every input channel by itself.
    pub fn measure(&self) -> Vec<Mic> {
        let latest = &self.raw[self.raw.len().saturating_sub(self.level_samples)..];
        Mic::measure(latest, self.channels).collect()
    }
}
