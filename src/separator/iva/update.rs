//! The learner's present answer, and the steps that carry it from one update to the next.

use super::steps::{Problem, resize};
use crate::dsp::stack::Stack;
use crate::separator::history::buffer::History;
use crate::separator::history::weights::{BlockWeights, SHORTEST_WINDOW};
use crate::separator::talkers::tdoa::{Tdoa, steering};
use crate::separator::talkers::tracker::Source;

/// Someone who has moved this many gates is learnt anew.
const RESTART: f32 = 1.5;
const FIXED_POINT_STEPS: usize = 3;
/// The share of the way to its neighbours that a bin is moved between live updates.
const RELAXATION: f32 = 0.15;

/// Who has been unmixed from which mics, and by what.
pub struct Solution {
    pub ids: Vec<u32>,
    pub mics: Vec<usize>,
    /// Sources by mics: gives each source as the first mic hears it.
    pub filters: Stack,
    /// Where each source was when its row was last started from a beam.
    starts: Vec<Tdoa>,
}

impl Solution {
    /// A start for a long window where there is none. Short windows have many spectra to put the bins in order by.
    pub fn start(
        history: &mut History,
        weights: &BlockWeights,
        window: usize,
        mics: &[usize],
        steps: usize,
    ) -> Option<Self> {
        let weights = weights.for_a_fresh_start();
        let shorter = [window / 4, window / 2]
            .into_iter()
            .filter(|&window| window >= SHORTEST_WINDOW);
        shorter.fold(None, |last, window| {
            Some(Self::improve(
                last.as_ref(),
                &Problem::new(history.spectra(&weights, window, mics)),
                &weights,
                mics,
                steps,
            ))
        })
    }

    /// Moves each bin's filters a little towards those of its neighbours. The next steps put back what the
    /// audio bears out, so what it does not cannot pile up over many updates.
    pub fn relax(&mut self) {
        self.filters = self
            .filters
            .affine(1.0 - RELAXATION, 0.0)
            .plus(RELAXATION, &self.filters.smoothed(1));
    }

    /// Goes on from the last solution for these mics, if there is one, with `steps` natural-gradient steps.
    pub fn improve(
        last: Option<&Self>,
        problem: &Problem,
        weights: &BlockWeights,
        mics: &[usize],
        steps: usize,
    ) -> Self {
        let (sources, layers) = (&weights.sources, problem.layers());
        let tdoas: Vec<&Tdoa> = sources.iter().map(|source| &source.tdoa).collect();
        let steering = steering(&tdoas, mics, layers, 1);

        let carried = |source: &Source| {
            let row = last?.ids.iter().position(|&id| id == source.id)?;
            (last?.starts[row].distance(&source.tdoa) < RESTART * weights.gate).then_some(row)
        };
        let rows: Vec<Option<usize>> = sources.iter().map(carried).collect();

        let known = last.map(|last| resize(&last.filters.select(&rows), layers));
        let mut w = problem.start(&steering, known.as_ref());
        if rows.contains(&None) {
            w = problem.fixed_point(&w, FIXED_POINT_STEPS);
        }
        w = problem.natural_gradient(w, steps / 2);
        if sources.len() > 1 {
            w = problem.reorder(&w, &steering);
        }
        if weights.is_unsettled {
            w = problem.re_estimate(&w);
        }
        w = problem.natural_gradient(w, steps - steps / 2);

        let start = |(tdoa, row): (&Tdoa, Option<usize>)| {
            last.zip(row)
                .map_or(tdoa, |(last, row)| &last.starts[row])
                .clone()
        };
        Self {
            ids: sources.iter().map(|source| source.id).collect(),
            mics: mics.to_vec(),
            filters: problem.filters(&w),
            starts: tdoas.into_iter().zip(rows).map(start).collect(),
        }
    }
}
