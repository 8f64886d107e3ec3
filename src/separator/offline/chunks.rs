//! Separates a recording half a minute at a time, learning from what comes after as well as before.
//!
//! Three things go on at once: the caller takes in the latest frames, the tracking pass follows the talkers a
//! batch behind, and the chunk before is separated.

use super::background::Background;
use super::chunk_buffer::ChunkBuffer;
use super::segments::SegmentSeparator;
use super::stretch::Stretch;
use super::tracking::{Chunk, Step, TrackingPass};
use crate::dsp::pool;
use crate::separator::input::downsampling::Downsampler;
use crate::separator::input::stage::{BLOCK_FRAMES, InputStage};
use crate::separator::learner::listener::Listener;
use crate::separator::settings::{Error, Settings, whole_frames};

/// What the tracking pass is handed at a time. Then the least length of a chunk, and of what is heard beyond
/// it before it is separated: both are whole batches.
const BATCH_SECONDS: f32 = 2.0;
const CHUNK_SECONDS: f32 = 30.0;
const AHEAD_SECONDS: f32 = 10.0;
/// The most talkers at a time, unless their number is given.
const USUAL_TALKERS: usize = 6;

pub struct Chunks {
    /// The steps in a batch, in a chunk, and ahead of it.
    lengths: [usize; 3],
    input: InputStage,
    downsampler: Downsampler,
    /// From the input frame `first`, which starts the next chunk.
    buffer: ChunkBuffer,
    first: u64,
    /// The learner's frames in the buffer that have gone into steps.
    stepped: usize,
    batch: Vec<Step>,
    tracking: Background<TrackingPass, Option<Chunk>>,
    separating: Background<SegmentSeparator, Vec<Stretch>>,
}

impl Chunks {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let mut settings = settings.clone();
        settings.slots = Some(settings.mics.min(USUAL_TALKERS));
        settings.validate()?;
        let (mut listener, steps) = (Listener::new(&settings), Vec::new());
        let (plan, block) = (&listener.plan, listener.plan.block());
        let batch = plan.rate.hops(BATCH_SECONDS, block);
        let [chunk, ahead] = [CHUNK_SECONDS, AHEAD_SECONDS]
            .map(|seconds| plan.rate.hops(seconds, block).next_multiple_of(batch));
        listener.history.capacity = (chunk + 2 * ahead) * block;
        let buffer = ChunkBuffer::new(plan, (batch + chunk + ahead) * block);
        Ok(Self {
            lengths: [batch, chunk, ahead],
            input: InputStage::new(plan, settings.rate_hz),
            downsampler: Downsampler::new(plan),
            stepped: buffer.low[0].len(),
            buffer,
            first: 0,
            batch: Vec::new(),
            tracking: Background::new(TrackingPass { listener, steps }),
            separating: Background::new(SegmentSeparator::new(&settings)),
        })
    }

    pub fn push(&mut self, mut mics: &[f32]) -> Result<Vec<Stretch>, Error> {
        let (plan, [batch, length, ahead]) = (&self.buffer.plan, self.lengths);
        let (channels, step) = (plan.channels, (plan.block() * plan.factor) as u64);
        whole_frames(mics, channels)?;
        let mut stretches = Vec::new();
        while !mics.is_empty() {
            let frames = BLOCK_FRAMES.min((step - self.downsampler.frames % step) as usize);
            let heard;
            (heard, mics) = mics.split_at(mics.len().min(frames * channels));
            let ChunkBuffer { low, full, .. } = &mut self.buffer;
            self.downsampler.take(self.input.process(heard), low, full);
            if self.downsampler.frames.is_multiple_of(step) {
                self.end_step();
            }
            if self.batch.len() == batch {
                let steps = std::mem::take(&mut self.batch);
                let chunk = self.tracking.start(move |pass| {
                    pass.hear(steps);
                    (pass.steps.len() == length + ahead).then(|| pass.take_chunk(length))
                });
                stretches.extend(self.separate(chunk));
            }
        }
        Ok(stretches)
    }

    pub fn finish(mut self) -> Vec<Stretch> {
        self.end_step();
        let steps = std::mem::take(&mut self.batch);
        let chunk = self.tracking.start(|pass| {
            pass.hear(steps);
            Some(pass.finish())
        });
        let mut stretches = self.separate(chunk);
        if let Some(chunk) = self.tracking.wait() {
            let (buffer, end) = (self.buffer, self.downsampler.frames);
            let job = move |pass: &mut SegmentSeparator| {
                pool::enter(|| pass.separate(chunk, buffer, end))
            };
            stretches.extend(self.separating.start(job));
        }
        stretches.extend(self.separating.wait());
        stretches
    }

    fn end_step(&mut self) {
        let latest = |audio: &Vec<f32>| audio[self.stepped..].to_vec();
        let audio = self.buffer.low.iter().map(latest).collect();
        self.batch.push((audio, self.downsampler.measure()));
        self.stepped = self.buffer.low[0].len();
    }

    /// Starts on the next chunk, if it has been heard. Gives the stretches of the one before once they are done.
    fn separate(&mut self, chunk: Option<Chunk>) -> Vec<Stretch> {
        let Some(chunk) = chunk else {
            return self.separating.poll();
        };
        let frames = self.lengths[1] * self.buffer.plan.block();
        let rest = self.buffer.after(frames);
        let buffer = std::mem::replace(&mut self.buffer, rest);
        self.stepped -= frames;
        self.first += (frames * buffer.plan.factor) as u64;
        let end = self.first;
        self.separating
            .start(move |pass| pool::enter(|| pass.separate(chunk, buffer, end)))
    }
}
