//! Separates a recording half a minute at a time, learning from what comes after as well as before.
//!
//! Three things go on at once: the caller takes in the latest frames, a listener follows the talkers a few
//! seconds behind, and an editor separates the passage before.

use super::background::Background;
use super::segments::{Editor, Note, Passage, STEP};
use super::stretch::Stretch;
use super::synthesis::Tape;
use crate::dsp::pool;
use crate::separator::input::conditioning::Intake;
use crate::separator::learner::listener::Listener;
use crate::separator::plan::Plan;
use crate::separator::report::Mic;
use crate::separator::settings::{Error, Settings, whole_frames};

/// Steps in a passage, and heard beyond it before it is separated.
const PASSAGE_STEPS: usize = 120;
const AHEAD_STEPS: usize = 40;
/// The steps that the listener is handed at a time. It divides both of those.
const HANDED_STEPS: usize = 8;
/// The most talkers at a time, unless their number is given.
const USUAL_TALKERS: usize = 6;

/// A step of each mic's audio at the learner's rate, and the levels at its end.
type Step = (Vec<Vec<f32>>, Vec<Mic>);

pub struct Recording {
    plan: Plan,
    intake: Intake,
    /// From the first frame that the editor has not been given.
    tape: Tape,
    /// Input frames before that.
    edited: u64,
    /// The learner's frames on the tape that have gone into steps.
    stepped: usize,
    steps: Vec<Step>,
    scout: Background<Scout, Option<Passage>>,
    editor: Background<Editor, Vec<Stretch>>,
}

/// A listener that takes notes.
struct Scout {
    listener: Listener,
    /// One for each step from the first of the next passage.
    notes: Vec<Note>,
}

impl Recording {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let settings = Settings {
            slots: Some(settings.mics.min(USUAL_TALKERS)),
            ..settings.clone()
        };
        let (intake, mut listener) = (Intake::new(&settings)?, Listener::new(&settings));
        listener
            .memory
            .set_capacity((PASSAGE_STEPS + 2 * AHEAD_STEPS) * STEP);
        let (plan, notes) = (listener.plan.clone(), Vec::new());
        let tape = Tape::new(&plan, (PASSAGE_STEPS + AHEAD_STEPS + HANDED_STEPS) * STEP);
        Ok(Self {
            intake,
            edited: 0,
            stepped: tape.low[0].len(),
            tape,
            steps: Vec::new(),
            scout: Background::new(Scout { listener, notes }),
            editor: Background::new(Editor::new(&settings)),
            plan,
        })
    }

    pub fn push(&mut self, mut mics: &[f32]) -> Result<Vec<Stretch>, Error> {
        let (channels, step) = (self.plan.channels, STEP * self.plan.factor);
        whole_frames(mics, channels)?;
        let mut stretches = Vec::new();
        while !mics.is_empty() {
            let frames =
                (mics.len() / channels).min(step - (self.intake.frames % step as u64) as usize);
            let heard;
            (heard, mics) = mics.split_at(frames * channels);
            self.intake
                .take(heard, &mut self.tape.low, &mut self.tape.full)?;
            if self.intake.frames.is_multiple_of(step as u64) {
                self.end_step();
            }
            if self.steps.len() == HANDED_STEPS {
                let steps = std::mem::take(&mut self.steps);
                let passage = self.scout.start(|scout| scout.hear(steps));
                stretches.extend(self.edit(passage));
            }
        }
        Ok(stretches)
    }

    pub fn finish(mut self) -> Vec<Stretch> {
        self.end_step();
        let steps = std::mem::take(&mut self.steps);
        let passage = self.scout.start(|scout| Some(scout.hear_the_last(steps)));
        let mut stretches = self.edit(passage);
        let frames = (self.intake.frames - self.edited) as usize;
        if let Some(passage) = self.scout.wait() {
            let job = move |editor: &mut Editor| {
                pool::enter(|| editor.separate(passage, self.tape, frames))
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
        self.steps.push((audio.collect(), self.intake.measure()));
        self.stepped = self.tape.low[0].len();
    }

    /// Starts on the next passage, if it has been heard. Gives the stretches of the one before once they are done.
    fn edit(&mut self, passage: Option<Passage>) -> Vec<Stretch> {
        let Some(passage) = passage else {
            return self.editor.poll();
        };
        let frames = PASSAGE_STEPS * STEP * self.plan.factor;
        let rest = self.tape.after(PASSAGE_STEPS * STEP);
        let tape = std::mem::replace(&mut self.tape, rest);
        self.stepped -= PASSAGE_STEPS * STEP;
        self.edited += frames as u64;
        self.editor
            .start(move |editor| pool::enter(|| editor.separate(passage, tape, frames)))
    }
}

impl Scout {
    /// Gives the next passage once it has heard enough beyond it.
    fn hear(&mut self, steps: Vec<Step>) -> Option<Passage> {
        self.take_notes(steps);
        (self.notes.len() == PASSAGE_STEPS + AHEAD_STEPS).then(|| {
            let passage = self.passage();
            self.notes.drain(..PASSAGE_STEPS);
            passage
        })
    }

    fn hear_the_last(&mut self, steps: Vec<Step>) -> Passage {
        self.take_notes(steps);
        self.listener.tracker.fill_slots();
        if let Some(note) = self.notes.last_mut() {
            note.sources.clone_from(&self.listener.tracker.sources);
        }
        self.passage()
    }

    fn take_notes(&mut self, steps: Vec<Step>) {
        for (audio, levels) in steps {
            self.listener.hear(&audio);
            self.notes.push(Note {
                sources: self.listener.tracker.sources.clone(),
                mics: self.listener.mics.clone(),
                report: self.listener.judge(levels),
            });
        }
    }

    fn passage(&self) -> Passage {
        Passage {
            notes: self.notes.clone(),
            memory: self.listener.memory.clone(),
            gate: self.listener.tracker.gate(),
        }
    }
}
