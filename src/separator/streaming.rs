//! A live separation without the clock.

use std::collections::VecDeque;

use super::input::stage::BLOCK_FRAMES;
use super::learner::Learner;
use super::plan::Plan;
use super::renderer::{Filters, Renderer};
use super::report::Report;
use super::settings::{Error, Settings, expect_frames, whole_frames};

/// A renderer and a learner on one thread, scheduled by audio time: repeatable, and what a live run would give.
///
/// Filters take effect a fixed time after the audio that they were learnt from, which stands for the time
/// that learning takes.
pub struct Separator {
    renderer: Renderer,
    learner: Learner,
    channels: (usize, usize),
    now: u64,
    learning_frames: u64,
    /// Filters that are not yet in effect, with the frame at which they will be.
    coming: VecDeque<(u64, Filters)>,
}

impl Separator {
    /// A separator that knows nobody.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let (renderer, learner) = (Renderer::new(settings)?, Learner::new(settings)?);
        let learning_seconds = (0.025 * Plan::new(settings).mics.len() as f32).max(0.1);
        Ok(Self {
            renderer,
            learner,
            channels: (settings.mics, settings.slot_count()),
            now: 0,
            learning_frames: (learning_seconds * settings.rate_hz as f32).ceil() as u64,
            coming: VecDeque::new(),
        })
    }

    /// Takes any number of frames and writes as many, `delay_frames` late.
    pub fn process(&mut self, mut mics: &[f32], mut slots: &mut [f32]) -> Result<(), Error> {
        let (inputs, outputs) = self.channels;
        expect_frames(slots, outputs, whole_frames(mics, inputs)?)?;
        while !mics.is_empty() {
            let until_filters = self
                .coming
                .front()
                .map_or(usize::MAX, |(then, _)| (then - self.now) as usize);
            let frames = (mics.len() / inputs)
                .min(self.learner.frames_until_due())
                .min(until_filters)
                .min(BLOCK_FRAMES);
            let (heard, rendered);
            (heard, mics) = mics.split_at(frames * inputs);
            (rendered, slots) = slots.split_at_mut(frames * outputs);
            let (input, output) = self.renderer.render(heard);
            rendered.copy_from_slice(output.slots);
            self.learner.hear_block(input);
            self.now += frames as u64;
            if let Some((_, filters)) = self.coming.pop_front_if(|(then, _)| *then == self.now) {
                self.renderer.install(filters);
            }
            if self.learner.frames_until_due() == 0 {
                self.coming.extend(
                    self.learner
                        .learn()
                        .map(|filters| (self.now + self.learning_frames, filters)),
                );
            }
        }
        Ok(())
    }

    /// How late the output is.
    pub fn delay_frames(&self) -> usize {
        self.renderer.delay_frames()
    }

    /// The talkers and mics as of the last update.
    pub fn report(&self) -> Report {
        self.learner.report()
    }
}
