//! The one stage that input passes before it forks to the renderer and the learner. Only `new` allocates.

use crate::dsp::condition::Conditioner;
use crate::separator::plan::Plan;

/// The most frames that the stage takes at a time.
pub const BLOCK_FRAMES: usize = Conditioner::FRAMES;

/// Interleaved frames that have passed the input stage.
#[derive(Clone, Copy)]
pub struct InputBlock<'a> {
    /// Every channel, as it came.
    pub raw: &'a [f32],
    /// The mics that are filtered: finite, bounded and free of DC.
    pub conditioned: &'a [f32],
}

pub struct InputStage {
    conditioner: Conditioner,
    mics: Vec<usize>,
    conditioned: Vec<f32>,
}

impl InputStage {
    pub fn new(plan: &Plan, rate_hz: u32) -> Self {
        Self {
            conditioner: Conditioner::new(plan.channels, rate_hz),
            mics: plan.mics.clone(),
            conditioned: Vec::with_capacity(BLOCK_FRAMES * plan.mics.len()),
        }
    }

    /// Takes up to [`BLOCK_FRAMES`] whole frames.
    pub fn process<'a>(&'a mut self, raw: &'a [f32]) -> InputBlock<'a> {
        self.conditioned.clear();
        for frame in self.conditioner.process(raw) {
            (self.conditioned).extend(self.mics.iter().map(|&channel| frame.0[channel]));
        }
        let conditioned = &self.conditioned;
        InputBlock { raw, conditioned }
    }
}
