//! Holds a recording's audio until its filters are known.

use crate::separator::plan::Plan;

/// Each piece is worked out this far beyond both of its ends, and faded into the next over half of that.
const MARGIN_SECONDS: f32 = 0.016;

pub struct ChunkBuffer {
    pub plan: Plan,
    /// In the learner's frames, as are all lengths here.
    pub margin: usize,
    room: usize,
    /// Each mic at the learner's rate, from a longest window and a margin before the first frame.
    pub low: Vec<Vec<f32>>,
    /// The same at the input's rate, if that is higher.
    pub full: Vec<Vec<f32>>,
}

impl ChunkBuffer {
    /// An empty buffer, with room for this many frames.
    pub fn new(plan: &Plan, room: usize) -> Self {
        let (margin, mics) = (plan.rate.frames(MARGIN_SECONDS), plan.mics.len());
        let (low, full) = (
            vec![Vec::new(); mics],
            vec![Vec::new(); mics * usize::from(plan.factor > 1)],
        );
        let mut this = Self {
            plan: plan.clone(),
            margin,
            room,
            low,
            full,
        };
        for (mic, factor) in this.mics() {
            mic.reserve_exact((room + 2 * (plan.window + margin)) * factor);
            mic.resize((plan.window + margin) * factor, 0.0);
        }
        this
    }

    /// A copy with as much room that starts this many frames later.
    pub fn after(&mut self, frames: usize) -> Self {
        let mut rest = Self::new(&self.plan, self.room);
        for ((rest, factor), (mic, _)) in rest.mics().zip(self.mics()) {
            mic[frames * factor..].clone_into(rest);
        }
        rest
    }

    /// Adds the silence after the end of a recording that it takes to synthesise this many frames.
    pub fn pad(&mut self, frames: usize) {
        let needed = frames + 2 * (self.margin + self.plan.window);
        for (mic, factor) in self.mics() {
            mic.resize(mic.len().max(needed * factor), 0.0);
        }
    }

    /// Each signal, with its rate against the learner's.
    fn mics(&mut self) -> impl Iterator<Item = (&mut Vec<f32>, usize)> {
        let full = self.full.iter_mut().map(|mic| (mic, self.plan.factor));
        self.low.iter_mut().map(|mic| (mic, 1)).chain(full)
    }
}
