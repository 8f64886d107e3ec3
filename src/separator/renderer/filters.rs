//! The filters that the renderer applies.

use std::sync::Arc;

use crate::dsp::convolver::Kernel;
use crate::separator::plan::Plan;

/// What the learner hands to the renderer. Cloning is cheap. Dropping the last clone frees memory: do that
/// off the audio thread.
#[derive(Clone, Debug)]
pub struct Filters(Arc<Kernel>);

impl Filters {
    pub(super) fn kernel(&self) -> &Kernel {
        &self.0
    }

    /// One slot carries one mic, and the others are silent.
    pub(crate) fn plain(plan: &Plan, mic: usize, slot: usize) -> Self {
        let mut delay = vec![0.0; plan.lookahead_frames];
        delay.push(1.0);
        Self::new(plan, &[mic], [(slot, vec![delay])])
    }

    /// From slots and their filters for `mics`, at the input's rate.
    pub(crate) fn new(
        plan: &Plan,
        mics: &[usize],
        rows: impl IntoIterator<Item = (usize, Vec<Vec<f32>>)>,
    ) -> Self {
        let spread = |(slot, row): (usize, Vec<Vec<f32>>)| {
            let mut all = vec![Vec::new(); plan.mics.len()];
            mics.iter()
                .zip(row)
                .for_each(|(&mic, filter)| all[mic] = filter);
            (slot, all)
        };
        Self(Arc::new(Kernel::new(
            plan.layout(),
            &rows.into_iter().map(spread).collect::<Vec<_>>(),
        )))
    }
}
