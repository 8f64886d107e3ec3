//! The learner's present answer, and how it is carried from one update to the next.

use super::knob;
use super::listener::Listener;
use super::moments::VoiceModel;
use super::place::{Place, steering};
use super::tracker::Source;
use super::unmixing::{Problem, resize};
use crate::dsp::stack::Stack;

/// Who has been unmixed from which mics, and by what.
pub struct Solution {
    pub ids: Vec<u32>,
    pub mics: Vec<usize>,
    /// Sources by mics: gives each source as the first mic hears it.
    pub filters: Stack,
}

/// The sources that can be unmixed: no more than there are mics, and those with slots first.
pub fn unmixable(listener: &Listener) -> Vec<Source> {
    let mut sources = listener.tracker.sources.clone();
    sources.sort_by_key(|source| source.slot.is_none());
    sources.truncate(listener.mics.len());
    sources
}

impl Solution {
    /// Goes on from the last solution, if there is one. `steps` scales the work.
    pub fn improve(
        last: Option<&Self>,
        problem: &Problem,
        sources: &[Source],
        mics: &[usize],
        afresh: bool,
        steps: usize,
    ) -> Self {
        let layers = problem.spectra[0].mics.layers;
        let places: Vec<&Place> = sources.iter().map(|source| &source.place).collect();
        let beams = problem.beams(&steering(&places, mics, layers, 1));
        let ids: Vec<u32> = sources.iter().map(|source| source.id).collect();
        let last = last.filter(|_| !afresh);
        // The beams fill the rows of newcomers, and the bins that were silent.
        let mut w = match last {
            Some(last) => {
                let known = resize(
                    &last
                        .filters
                        .select(&positions(&ids, &last.ids), &positions(mics, &last.mics)),
                    32 * layers,
                );
                problem.whiten(&known).plus(1e-3, &beams)
            }
            None => beams,
        };
        let fine = VoiceModel {
            local: 1.0,
            band: knob!("band", 0.3),
            broad: knob!("broad", 0.05),
            laplace: false,
        };
        if last.is_none_or(|last| ids.iter().any(|id| !last.ids.contains(id))) {
            w = problem.fixed_point(&w, knob!("fp", 4.0) as usize);
            let coarse = VoiceModel {
                local: 0.0,
                band: knob!("cband", 0.5),
                broad: 0.5,
                laplace: false,
            };
            w = problem.natural_gradient(w, knob!("coarse", 3.0) as usize, coarse);
        }
        w = problem.natural_gradient(w, steps, fine);
        Self {
            ids,
            mics: mics.to_vec(),
            filters: problem.filters(&w),
        }
    }
}

/// Where each of `wanted` is in `list`, or past its end.
pub fn positions<T: PartialEq>(wanted: &[T], list: &[T]) -> Vec<usize> {
    wanted
        .iter()
        .map(|item| {
            list.iter()
                .position(|other| other == item)
                .unwrap_or(list.len())
        })
        .collect()
}
