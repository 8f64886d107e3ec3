//! Separates a recording half a minute at a time, learning from what comes after as well as before.
//!
//! Three things go on at once: the caller takes in the latest frames, a listener follows the talkers a few
//! seconds behind, and an editor separates the chunk before.

use super::background::Background;
use super::segments::{Chunk, STEP, SegmentSeparator, Snapshot};
use super::stretch::Stretch;
use super::synthesis::ChunkBuffer;
use crate::dsp::pool;
use crate::separator::input::downsampling::Downsampler;
use crate::separator::input::stage::{BLOCK_FRAMES, InputStage};
use crate::separator::learner::listener::Listener;
use crate::separator::plan::Plan;
use crate::separator::report::Mic;
use crate::separator::settings::{Error, Settings, whole_frames};

/// Steps in a chunk, and heard beyond it before it is separated.
const PASSAGE_STEPS: usize = 120;
const AHEAD_STEPS: usize = 40;
/// The steps that the listener is handed at a time. It divides both of those.
const HANDED_STEPS: usize = 8;
/// The most talkers at a time, unless their number is given.
const USUAL_TALKERS: usize = 6;

/// A step of each mic's audio at the learner's rate, and the levels at its end.
type Step = (Vec<Vec<f32>>, Vec<Mic>);

pub struct Chunks {
    plan: Plan,
    input: InputStage,
    downsampler: Downsampler,
    /// From the first frame that the editor has not been given.
    tape: ChunkBuffer,
    /// Input frames before that.
    edited: u64,
    /// The learner's frames on the tape that have gone into steps.
    stepped: usize,
    steps: Vec<Step>,
    tracking: Background<TrackingPass, Option<Chunk>>,
    editor: Background<SegmentSeparator, Vec<Stretch>>,
}

/// A listener that takes notes.
struct TrackingPass {
    listener: Listener,
    /// One for each step from the first of the next chunk.
    notes: Vec<Snapshot>,
}

impl Chunks {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let settings = Settings {
            slots: Some(settings.mics.min(USUAL_TALKERS)),
            ..settings.clone()
        };
        settings.validate()?;
        let mut listener = Listener::new(&settings);
        listener
            .history
            .set_capacity((PASSAGE_STEPS + 2 * AHEAD_STEPS) * STEP);
        let (plan, notes) = (listener.plan.clone(), Vec::new());
        let tape = ChunkBuffer::new(&plan, (PASSAGE_STEPS + AHEAD_STEPS + HANDED_STEPS) * STEP);
        Ok(Self {
            input: InputStage::new(&plan, settings.rate_hz),
            downsampler: Downsampler::new(&plan),
            edited: 0,
            stepped: tape.low[0].len(),
            tape,
            steps: Vec::new(),
            tracking: Background::new(TrackingPass { listener, notes }),
            editor: Background::new(SegmentSeparator::new(&settings)),
            plan,
        })
    }

    pub fn push(&mut self, mut mics: &[f32]) -> Result<Vec<Stretch>, Error> {
        let (channels, step) = (self.plan.channels, STEP * self.plan.factor);
        whole_frames(mics, channels)?;
        let mut stretches = Vec::new();
        while !mics.is_empty() {
            let frames = (mics.len() / channels)
                .min(BLOCK_FRAMES)
                .min(step - (self.downsampler.frames % step as u64) as usize);
            let heard;
            (heard, mics) = mics.split_at(frames * channels);
            let block = self.input.process(heard);
            (self.downsampler).take(block, &mut self.tape.low, &mut self.tape.full);
            if self.downsampler.frames.is_multiple_of(step as u64) {
                self.end_step();
            }
            if self.steps.len() == HANDED_STEPS {
                let steps = std::mem::take(&mut self.steps);
                let chunk = self.tracking.start(|tracking| tracking.hear(steps));
                stretches.extend(self.edit(chunk));
            }
        }
        Ok(stretches)
    }

    pub fn finish(mut self) -> Vec<Stretch> {
        self.end_step();
        let steps = std::mem::take(&mut self.steps);
        let chunk = self
            .tracking
            .start(|tracking| Some(tracking.hear_the_last(steps)));
        let mut stretches = self.edit(chunk);
        let frames = (self.downsampler.frames - self.edited) as usize;
        if let Some(chunk) = self.tracking.wait() {
            let job = move |editor: &mut SegmentSeparator| {
                pool::enter(|| editor.separate(chunk, self.tape, frames))
            };
            stretches.extend(self.editor.start(job));
        }
        stretches.extend(self.editor.wait());
        stretches
    }

    fn end_step(&mut self) {
        let audio = self
            .tape
            .low
            .iter()
            .map(|audio| audio[self.stepped..].to_vec());
        self.steps
            .push((audio.collect(), self.downsampler.measure()));
        self.stepped = self.tape.low[0].len();
    }

    /// Starts on the next chunk, if it has been heard. Gives the stretches of the one before once they are done.
    fn edit(&mut self, chunk: Option<Chunk>) -> Vec<Stretch> {
        let Some(chunk) = chunk else {
            return self.editor.poll();
        };
        let frames = PASSAGE_STEPS * STEP * self.plan.factor;
        let rest = self.tape.after(PASSAGE_STEPS * STEP);
        let tape = std::mem::replace(&mut self.tape, rest);
        self.stepped -= PASSAGE_STEPS * STEP;
        self.edited += frames as u64;
        self.editor
            .start(move |editor| pool::enter(|| editor.separate(chunk, tape, frames)))
    }
}

impl TrackingPass {
    /// Gives the next chunk once it has heard enough beyond it.
    fn hear(&mut self, steps: Vec<Step>) -> Option<Chunk> {
        self.take_notes(steps);
        (self.notes.len() == PASSAGE_STEPS + AHEAD_STEPS).then(|| {
            let chunk = self.chunk();
            self.notes.drain(..PASSAGE_STEPS);
            chunk
        })
    }

    fn hear_the_last(&mut self, steps: Vec<Step>) -> Chunk {
        self.take_notes(steps);
        self.listener.tracker.fill_slots();
        if let Some(note) = self.notes.last_mut() {
            note.sources.clone_from(&self.listener.tracker.sources);
        }
        self.chunk()
    }

    fn take_notes(&mut self, steps: Vec<Step>) {
        for (audio, levels) in steps {
            self.listener.hear(&audio);
            self.notes.push(Snapshot {
                sources: self.listener.tracker.sources.clone(),
                mics: self.listener.mics.clone(),
                report: self.listener.judge(levels),
            });
        }
    }

    fn chunk(&self) -> Chunk {
        Chunk {
            notes: self.notes.clone(),
            history: self.listener.history.clone(),
            gate: self.listener.tracker.gate(),
        }
    }
}
