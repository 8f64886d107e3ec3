//! The filters that the renderer applies, and whose they are.

use std::sync::Arc;

use crate::dsp::convolver::Kernel;
use crate::separator::plan::Plan;
use crate::separator::settings::MICS;

/// What the learner hands to the renderer. Cloning is cheap. Dropping the last clone frees memory: do that
/// off the audio thread.
#[derive(Clone, Debug)]
pub struct Filters(Arc<(Kernel, Assignment)>);

/// What the slots carry.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Assignment {
    /// The id of each slot's talker. A slot without one is silent, or carries the plain mic.
    pub talkers: [Option<u32>; *MICS.end()],
    /// The input channel that the talkers are projected back to.
    pub reference: usize,
}

impl Filters {
    pub(super) fn kernel(&self) -> &Kernel {
        &self.0.0
    }

    pub(super) fn assignment(&self) -> &Assignment {
        &self.0.1
    }

    /// One slot carries one mic, and the others are silent.
    pub(crate) fn plain(plan: &Plan, mic: usize, slot: usize) -> Self {
        let mut delay = vec![0.0; plan.lookahead_frames];
        delay.push(1.0);
        Self::new(plan, &[mic], [(slot, None, vec![delay])])
    }

    /// From slots, their talkers and their filters for `mics`, at the input's rate.
    pub(crate) fn new(
        plan: &Plan,
        mics: &[usize],
        rows: impl IntoIterator<Item = (usize, Option<u32>, Vec<Vec<f32>>)>,
    ) -> Self {
        let mut assignment = Assignment {
            reference: plan.mics[mics[0]],
            ..Assignment::default()
        };
        let mut spread = Vec::new();
        for (slot, talker, row) in rows {
            assignment.talkers[slot] = talker;
            let mut all = vec![Vec::new(); plan.mics.len()];
            (mics.iter().zip(row)).for_each(|(&mic, filter)| all[mic] = filter);
            spread.push((slot, all));
        }
        Self(Arc::new((Kernel::new(plan.layout(), &spread), assignment)))
    }
}
