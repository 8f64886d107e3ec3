//! The learner's present answer, and the steps that carry it from one update to the next.

use super::steps::Problem;
use crate::dsp::rate::Rate;
use crate::dsp::stack::Stack;
use crate::dsp::stft::resize;
use crate::separator::history::{BlockWeights, History, SpectrumCache};
use crate::separator::talkers::{Source, Tdoa, steering};

/// Long windows cancel more of a room's echo, but need more speech: this many times their length.
const SPEECH_WINDOWS: f32 = 12.0;
const SHORTEST_WINDOW_SECONDS: f32 = 0.064;
/// Someone who has moved this far is learnt anew.
const RESTART_GATES: f32 = 1.5;
const FIXED_POINT_STEPS: usize = 3;
/// The share of the way to its neighbours that a bin is moved between live updates.
const RELAXATION: f32 = 0.15;

/// The longest window, up to `longest` frames, that so many seconds of speech can settle.
pub fn window_for(speech: f32, rate: Rate, longest: usize) -> usize {
    let shortest = rate
        .window(SHORTEST_WINDOW_SECONDS)
        .max(Problem::SHORTEST_WINDOW);
    longest.min(1 << rate.frames(speech / SPEECH_WINDOWS).max(shortest).ilog2())
}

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
    /// A start for a long window where there is none. Short windows have many spectra to align the bins by.
    pub fn start(
        cache: &mut SpectrumCache,
        history: &History,
        weights: &BlockWeights,
        window: usize,
        steps: usize,
    ) -> Option<Self> {
        let (weights, mut last) = (weights.clone().for_a_fresh_start(), None);
        for shorter in [window / 4, window / 2] {
            if shorter >= window_for(0.0, history.rate, window) {
                let problem = Problem::new(cache.spectra(history, &weights, shorter));
                last = Some(Self::improve(last.as_ref(), &problem, &weights, steps));
            }
        }
        last
    }

    /// The row of the source with this id.
    pub fn row_of(&self, id: u32) -> Option<usize> {
        self.ids.iter().position(|&own| own == id)
    }

    /// Moves each bin's filters a little towards those of its neighbours. The next steps put back what the
    /// audio bears out, so what it does not cannot pile up over many updates.
    pub fn relax(&mut self) {
        let kept = self.filters.affine(1.0 - RELAXATION, 0.0);
        self.filters = kept.plus(RELAXATION, &self.filters.smoothed(1));
    }

    /// Goes on from the last solution for these mics, if there is one, with `steps` natural-gradient steps.
    pub fn improve(
        last: Option<&Self>,
        problem: &Problem,
        weights: &BlockWeights,
        steps: usize,
    ) -> Self {
        let BlockWeights { sources, mics, .. } = weights;
        let tdoas: Vec<&Tdoa> = sources.iter().map(|source| &source.tdoa).collect();
        let steering = steering(&tdoas, mics, problem.window(), 1);

        let carried = |source: &Source| {
            let row = last?.row_of(source.id)?;
            (last?.starts[row].distance(&source.tdoa) < RESTART_GATES * weights.gate).then_some(row)
        };
        let rows: Vec<Option<usize>> = sources.iter().map(carried).collect();

        let known = last.map(|last| resize(&last.filters.select(&rows), problem.window()));
        let mut w = problem.start(&steering, known.as_ref());
        if rows.contains(&None) {
            w = problem.fixed_point(&w, FIXED_POINT_STEPS);
        }
        w = problem.natural_gradient(w, steps / 2);
        if sources.len() > 1 {
            w = problem.align(&w, &steering);
        }
        if weights.is_unsettled {
            w = problem.re_estimate(&w);
        }
        w = problem.natural_gradient(w, steps - steps / 2);

        let start = |n: usize| {
            last.zip(rows[n])
                .map_or(tdoas[n], |(last, row)| &last.starts[row])
        };
        Self {
            ids: sources.iter().map(|source| source.id).collect(),
            mics: mics.clone(),
            filters: problem.filters(&w),
            starts: (0..rows.len()).map(start).cloned().collect(),
        }
    }
}
