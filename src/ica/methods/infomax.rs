//! Infomax (Bell and Sejnowski 1995) with bias, by natural gradient.
//!
//! Outputs are `y = w z + bias`. Both are kept in one square matrix that acts on `(z, 1)` and whose
//! last row passes the 1 on, so the bias needs no rule of its own.

use super::fastica::FastIca;
use crate::ica::descent::{COST_NOISE, Objective, Point, descend, newton};
use crate::ica::models::Shape;
use crate::ica::moments::{Sums, correlate};
use crate::ica::real::{Matrix, identity, log_determinant};
use crate::ica::report::{Convergence, Stop};
use crate::ica::signals::{Block, Signals};

/// About the deviation that both shapes want their outputs to have.
const START_GAIN: f64 = 1.6;
/// How often the shapes are chosen again. A Gaussian source would switch for ever.
const ROUNDS: usize = 4;

/// Options of the Infomax method.
#[derive(Clone, Copy, Debug)]
pub struct Infomax {
    /// Gives sub-Gaussian sources a flat model of their own (Lee et al. 1999). On by default.
    pub extended: bool,
    /// Takes plain steps on shuffled batches, as the paper does, not Newton-scaled ones on all the data.
    pub mini_batches: bool,
}

impl Default for Infomax {
    fn default() -> Self {
        Self {
            extended: true,
            mini_batches: false,
        }
    }
}

impl Infomax {
    pub(in crate::ica) fn fit(
        self,
        white: &Signals,
        stop: Stop,
        seed: u64,
    ) -> (Matrix, Convergence) {
        let size = white.rows;
        let start = if self.mini_batches {
            identity(size)
        } else {
            FastIca::rough(white, seed)
        };
        let mut w = (start * START_GAIN).resize(size + 1, size + 1, 0.0);
        w[(size, size)] = 1.0;
        let mut likelihood = Likelihood {
            white,
            shapes: vec![Shape::LogCosh; size],
            sums: Vec::new(),
        };
        let mut convergence = Convergence::EXACT;
        if self.extended {
            likelihood.evaluate(&w);
            likelihood.choose_shapes();
        }
        for _ in 0..ROUNDS {
            let spent = convergence.iterations;
            let stop = Stop {
                iterations: stop.iterations - spent,
                ..stop
            };
            (w, convergence) = match self.mini_batches {
                true => self.in_batches(&mut likelihood, w, stop, seed),
                false => descend(&mut likelihood, w, stop),
            };
            convergence.iterations += spent;
            if !(self.extended && likelihood.choose_shapes()) {
                break;
            }
        }
        (w.resize(size, size, 0.0), convergence)
    }

    /// An iteration is a pass over the data. The rate falls whenever one does not help.
    fn in_batches(
        self,
        likelihood: &mut Likelihood,
        mut w: Matrix,
        stop: Stop,
        seed: u64,
    ) -> (Matrix, Convergence) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut order: Vec<usize> = (0..likelihood.white.frames).collect();
        random.shuffle(&mut order);
        let shuffled = likelihood.white.select(&order);
        let mut batches: Vec<Block> = shuffled.blocks().collect();
        let whole = batches[0].frames as f64;
        let (mut here, mut rate, mut passes) = (likelihood.evaluate(&w), 0.3, 0);
        loop {
            let convergence = stop.judge(passes, newton(&here.gradient, &here.curvature).amax());
            if convergence.converged || passes >= stop.iterations {
                return (w, convergence);
            }
            passes += 1;
            random.shuffle(&mut batches);
            let next = batches.iter().fold(w.clone(), |w, &batch| {
                let gradient = likelihood.gradient(std::iter::once(batch), &w);
                &w - gradient * &w * (rate * batch.frames as f64 / whole)
            });
            let there = likelihood.evaluate(&next);
            if there.cost < here.cost + COST_NOISE / 100.0 {
                (w, here) = (next, there);
                if self.extended && passes < 20 && likelihood.choose_shapes() {
                    here = likelihood.evaluate(&w);
                }
            } else {
                rate *= 0.7;
            }
        }
    }
}

struct Likelihood<'a> {
    white: &'a Signals,
    shapes: Vec<Shape>,
    /// From the latest gradient.
    sums: Vec<Sums>,
}

impl Likelihood<'_> {
    /// `E[g(y) y'] - I`
    fn gradient<'a>(&mut self, blocks: impl Iterator<Item = Block<'a>>, w: &Matrix) -> Matrix {
        let size = self.white.rows;
        self.sums = vec![Sums::default(); size];
        let moment = correlate(
            blocks,
            &w.rows(0, size).into_owned(),
            size,
            |row, run, mask| {
                self.sums[row].add(self.shapes[row], run, mask);
            },
        );
        let mut moment = moment.resize(size + 1, size + 1, 0.0);
        for (row, sums) in self.sums.iter().enumerate() {
            moment[(row, size)] = sums.score / sums.frames;
        }
        let mut gradient = moment * w.transpose() - identity(size + 1);
        gradient.row_mut(size).fill(0.0);
        gradient
    }

    /// Switches the shapes under which their sources are unstable, and says whether there were any.
    fn choose_shapes(&mut self) -> bool {
        let before = self.shapes.clone();
        for (shape, sums) in self.shapes.iter_mut().zip(&self.sums) {
            if sums.stability() < 0.0 {
                *shape = if *shape == Shape::Flat {
                    Shape::LogCosh
                } else {
                    Shape::Flat
                };
            }
        }
        self.shapes != before
    }
}

impl Objective for Likelihood<'_> {
    type Curvature = Matrix;

    fn evaluate(&mut self, w: &Matrix) -> Point<Matrix> {
        let gradient = self.gradient(self.white.blocks(), w);
        let frames = self.white.frames as f64;
        let hessian = w.map_with_location(|i, j, _| match (self.sums.get(i), self.sums.get(j)) {
            // So stiff that the last row stays as it is.
            (None, _) => 1e15,
            (Some(own), None) => own.slope / frames,
            (Some(own), Some(_)) if i == j => own.bend / frames,
            (Some(own), Some(other)) => own.slope * other.power / (frames * frames),
        });
        let cost = self.sums.iter().map(|sums| sums.cost / frames).sum::<f64>();
        Point {
            cost: cost - log_determinant(w),
            gradient,
            curvature: hessian,
        }
    }

    fn newton(&self, gradient: &Matrix, hessian: &Matrix) -> Matrix {
        newton(gradient, hessian)
    }
}
