//! Applies the learner's filters, and owns the delay. After `new` it never allocates, frees, locks or waits.
//!
//! ```text
//! mics -> input stage -+-> delay line -> FIR filter bank -> post-filter -> slots
//!                      +-> learner
//! ```

mod delay;
mod fade;
mod filter_bank;
mod filters;
mod post_filter;

pub use filters::{Assignment, Filters};
pub(super) use post_filter::PostFilter;

use crate::separator::input::stage::{BLOCK_FRAMES, InputBlock, InputStage};
use crate::separator::plan::Plan;
use crate::separator::settings::{Error, Settings, expect_frames, whole_frames};
use delay::{Aligner, DelayLine};
use filter_bank::FilterBank;

/// Turns mics into talkers with the filters that it is given.
pub struct Renderer {
    input: InputStage,
    chain: Chain,
}

/// All that follows the input stage.
struct Chain {
    plan: Plan,
    /// The delay without the post-filter.
    linear_delay_frames: usize,
    delay_line: DelayLine,
    filter_bank: FilterBank,
    post_filter: PostFilter,
    aligner: Aligner,
    mics: Vec<f32>,
    slots: Vec<f32>,
}

/// What the renderer makes of a block.
pub struct Rendered<'a> {
    /// For a listener: as many frames as came in, [`Renderer::delay_frames`] late.
    pub slots: &'a mut [f32],
    /// The slots of the input frames that are now finished, each once and in order.
    pub aligned: &'a [f32],
    pub assignment: &'a Assignment,
    /// The mics as the filters get them, and the place of the reference mic in each frame.
    mics: std::slice::ChunksExact<'a, f32>,
    reference: usize,
}

impl Rendered<'_> {
    /// The reference mic, to listen to in place of `slots`.
    pub fn mixture(&self) -> impl Iterator<Item = f32> {
        self.mics.clone().map(|frame| frame[self.reference])
    }
}

impl Renderer {
    /// Until filters are installed, the first slot carries the first mic.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        settings.validate()?;
        let (plan, rate_hz) = (Plan::new(settings), settings.rate_hz);
        let (mics, slots) = (plan.mics.len(), plan.slots);
        let held_frames = (settings.delay_seconds * rate_hz as f32).round() as usize;
        let linear_delay_frames = held_frames + plan.lookahead_frames;
        let post_filter = PostFilter::new(slots, rate_hz, settings.suppress);
        let lag = post_filter.lag_frames() * slots;
        Ok(Self {
            input: InputStage::new(&plan, rate_hz),
            chain: Chain {
                linear_delay_frames,
                delay_line: DelayLine::new(held_frames * mics),
                filter_bank: FilterBank::new(Filters::plain(&plan, 0, 0), rate_hz),
                post_filter,
                aligner: Aligner::new(linear_delay_frames * slots, lag, BLOCK_FRAMES * slots),
                mics: Vec::with_capacity(BLOCK_FRAMES * mics),
                slots: vec![0.0; BLOCK_FRAMES * slots],
                plan,
            },
        })
    }

    /// Takes any number of frames and writes as many, `delay_frames` late. Output may pass full scale.
    pub fn process(&mut self, mics: &[f32], slots: &mut [f32]) -> Result<(), Error> {
        let (inputs, outputs) = (self.chain.plan.channels, self.chain.plan.slots);
        expect_frames(slots, outputs, whole_frames(mics, inputs)?)?;
        let blocks = mics.chunks(BLOCK_FRAMES * inputs);
        for (mics, slots) in blocks.zip(slots.chunks_mut(BLOCK_FRAMES * outputs)) {
            slots.copy_from_slice(self.render(mics).1.slots);
        }
        Ok(())
    }

    /// Takes up to [`BLOCK_FRAMES`] whole frames. The first result is for the learner.
    pub(crate) fn render<'a>(&'a mut self, mics: &'a [f32]) -> (InputBlock<'a>, Rendered<'a>) {
        let input = self.input.process(mics);
        self.chain.mics.clear();
        self.chain.mics.extend_from_slice(input.conditioned);
        (input, self.chain.render(true))
    }

    /// Pushes all the input so far through with silence, of which no `aligned` frames come.
    pub(crate) fn drain(&mut self, mut take: impl FnMut(Rendered)) {
        let chain = &mut self.chain;
        while chain.aligner.pending() > 0 {
            let frames = BLOCK_FRAMES.min(chain.aligner.pending() / chain.plan.slots);
            chain.mics.clear();
            chain.mics.resize(frames * chain.plan.mics.len(), 0.0);
            take(chain.render(false));
        }
    }

    /// Fades to new filters, and hands back a spent set, if there is one, to be freed elsewhere.
    ///
    /// Filters that were learnt under settings of another shape are handed straight back.
    pub fn install(&mut self, filters: Filters) -> Option<Filters> {
        self.chain.filter_bank.install(filters)
    }

    /// How late the output is: the look-ahead, the post-filter if it is on, and `delay_seconds`.
    pub fn delay_frames(&self) -> usize {
        self.chain.linear_delay_frames + self.chain.post_filter.delay_frames()
    }

    /// The mics in each conditioned frame.
    pub(crate) fn filtered_mics(&self) -> usize {
        self.chain.plan.mics.len()
    }

    /// The frames that must arrive before any is rendered: one, since the first taps are applied directly.
    pub fn block_frames(&self) -> usize {
        1
    }

    /// Fades the post-filter in or out, which changes `delay_frames`.
    pub fn set_suppress(&mut self, on: bool) {
        self.chain.post_filter.switch(on);
    }
}

impl Chain {
    /// Renders what is in `mics`, which is input or silence.
    fn render(&mut self, is_input: bool) -> Rendered<'_> {
        let mics = &self.plan.mics;
        let slots = &mut self.slots[..self.mics.len() / mics.len() * self.plan.slots];
        self.delay_line.process(&mut self.mics);
        self.filter_bank.process(&self.mics, slots);
        let earlier = self.aligner.push(slots, is_input);
        self.post_filter.process(slots, earlier);
        let assignment = self.filter_bank.filters().assignment();
        Rendered {
            slots,
            aligned: self.aligner.pop(self.post_filter.is_running()),
            assignment,
            mics: self.mics.chunks_exact(mics.len()),
            reference: mics.partition_point(|&mic| mic < assignment.reference),
        }
    }
}
