//! AMICA with several mixings that take turns: which holds when, and each one's fit to its frames.

use super::amica::{Density, refine};
use super::fastica::FastIca;
use crate::dsp::lanes::LANES;
use crate::ica::kernels::{Projection, RUN_FRAMES, Run, mask};
use crate::ica::real::{Matrix, log_determinant};
use crate::ica::report::{Convergence, Stop};
use crate::ica::signals::Signals;

/// Frames that share a label.
const CELL_FRAMES: usize = LANES;
/// What a change of mixing costs in log likelihood, for each source.
const SWITCH_COST: f64 = 15.0;
/// Rounds of labelling and fitting, at most.
const ROUNDS: usize = 20;
/// Enough to tell a mixing from the others.
const ROUGH: Stop = Stop {
    iterations: 15,
    tolerance: 0.01,
};

/// One mixing, and the densities of its sources.
#[derive(Clone, Debug)]
pub struct Regime {
    /// Unmixes the white signals.
    pub w: Matrix,
    densities: Vec<Density>,
    /// The outputs' means while it holds.
    means: Matrix,
}

impl Regime {
    /// Fitted from nothing to some frames.
    fn new(white: &Signals, frames: &[usize], seed: u64) -> Self {
        let mut part = white.select(frames);
        part.centre();
        let whitener = part.whiten_again();
        let mut regime = Self {
            w: FastIca::rough(&part, seed) * whitener,
            densities: vec![Density::new(); white.rows],
            means: Matrix::zeros(white.rows, 1),
        };
        regime.refit(white, frames, ROUGH);
        regime
    }

    fn refit(&mut self, white: &Signals, frames: &[usize], stop: Stop) -> Convergence {
        let mut part = white.select(frames);
        let mean = part.centre();
        let convergence = refine(&part, &mut self.w, &mut self.densities, stop);
        self.means = &self.w * mean;
        convergence
    }

    /// The log likelihood of each cell.
    fn likelihoods(&self, white: &Signals) -> Vec<f32> {
        let mut biased = self.w.clone().insert_column(white.rows, 0.0);
        biased.columns_mut(white.rows, 1).copy_from(&-&self.means);
        let projection = Projection::new(&biased, white.rows);
        let mut outputs = vec![Run::ZERO; white.rows];
        let volume = log_determinant(&self.w) as f32;
        let cell = |first: usize| volume * CELL_FRAMES.min(white.frames - first) as f32;
        let mut cells: Vec<f32> = (0..white.frames).step_by(CELL_FRAMES).map(cell).collect();
        for (block, cells) in white
            .blocks()
            .zip(cells.chunks_mut(RUN_FRAMES / CELL_FRAMES))
        {
            projection.apply(block.runs, &mut outputs);
            for (density, run) in self.densities.iter().zip(&outputs) {
                density.add_log_densities(run, mask(block.frames), cells);
            }
        }
        cells
    }
}

/// The fewest frames that one mixing can be fitted to.
pub fn fewest_frames(sources: usize) -> usize {
    20 * sources
}

/// The mixings in the order in which they first hold.
pub fn fit(white: &Signals, models: usize, stop: Stop, seed: u64) -> (Vec<Regime>, Convergence) {
    let mut regimes = best_candidates(white, models, seed);
    let mut labels = label(&regimes, white);
    let mut convergence = Convergence::EXACT;
    let mut settled = false;
    for round in 1..=ROUNDS {
        let last = settled || round == ROUNDS;
        convergence = Convergence::EXACT;
        for (n, regime) in regimes.iter_mut().enumerate() {
            let frames: Vec<usize> = (0..white.frames)
                .filter(|&frame| usize::from(labels[frame]) == n)
                .collect();
            if frames.len() >= fewest_frames(white.rows) {
                let stop = if last { stop } else { ROUGH };
                convergence = convergence.worst(regime.refit(white, &frames, stop));
            }
        }
        let before = std::mem::replace(&mut labels, label(&regimes, white));
        let moved =
            before.iter().zip(&labels).filter(|(a, b)| a != b).count() as f64 / white.frames as f64;
        if last {
            convergence.converged &= moved < 0.01;
            break;
        }
        settled = moved < 0.002;
    }
    let mut numbered: Vec<_> = regimes.into_iter().zip(0u8..).collect();
    numbered.sort_by_cached_key(|(_, n)| labels.iter().take_while(|&label| label != n).count());
    let regimes = numbered.into_iter().map(|(regime, _)| regime);
    (regimes.collect(), convergence)
}

/// Fits many stretches alone, and picks those that explain the whole recording best together.
fn best_candidates(white: &Signals, models: usize, seed: u64) -> Vec<Regime> {
    let count = 4 * models;
    let long = (white.frames / count).max(fewest_frames(white.rows));
    let short = (long / 8).max(10 * fewest_frames(white.rows)).min(long);
    let candidate = |n: usize| {
        let length = if n < count { long } else { short };
        let first = (white.frames - length) * (n % count) / (count - 1);
        let regime = Regime::new(white, &(first..first + length).collect::<Vec<_>>(), seed);
        (regime.likelihoods(white), regime)
    };
    let candidates: Vec<_> = (0..2 * count).map(candidate).collect();
    let mut chosen: Vec<usize> = Vec::new();
    // The second time round, each choice is made again in the light of the others.
    for _ in 0..2 * models {
        if chosen.len() == models {
            chosen.remove(0);
        }
        let total = |n: usize| {
            let together: Vec<&[f32]> = chosen
                .iter()
                .chain([&n])
                .map(|&n| &candidates[n].0[..])
                .collect();
            (best_path(&together, white.rows).1.max(f64::MIN), n)
        };
        let totals = (0..candidates.len())
            .filter(|n| !chosen.contains(n))
            .map(total);
        let best = totals.max_by(|a, b| a.0.total_cmp(&b.0));
        chosen.extend(best.map(|(_, n)| n));
    }
    chosen.iter().map(|&n| candidates[n].1.clone()).collect()
}

/// The regime that holds at each frame.
pub fn label(regimes: &[Regime], white: &Signals) -> Vec<u8> {
    let likelihoods: Vec<_> = regimes
        .iter()
        .map(|regime| regime.likelihoods(white))
        .collect();
    let (cells, _) = best_path(&likelihoods, white.rows);
    (0..white.frames)
        .map(|frame| cells[frame / CELL_FRAMES])
        .collect()
}

/// The likeliest label of each cell (Viterbi), and the log likelihood of them all.
fn best_path(likelihoods: &[impl AsRef<[f32]>], sources: usize) -> (Vec<u8>, f64) {
    let leader = |totals: &[f64]| {
        (0..totals.len()).fold(0, |best, n| if totals[n] > totals[best] { n } else { best })
    };
    let (models, cells) = (likelihoods.len(), likelihoods[0].as_ref().len());
    let (mut totals, mut origins) = (vec![0.0; models], Vec::with_capacity(cells * models));
    for cell in 0..cells {
        let best = leader(&totals);
        let switched = totals[best] - SWITCH_COST * sources as f64;
        for (n, total) in totals.iter_mut().enumerate() {
            origins.push(if *total >= switched { n } else { best } as u8);
            *total = total.max(switched) + f64::from(likelihoods[n].as_ref()[cell]);
        }
    }
    let mut label = leader(&totals) as u8;
    let (total, mut path) = (totals[usize::from(label)], vec![0; cells]);
    for (place, origins) in path.iter_mut().zip(origins.chunks(models)).rev() {
        *place = label;
        label = origins[usize::from(label)];
    }
    (path, total)
}
