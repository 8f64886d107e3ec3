//! Maximum likelihood by Newton-scaled steps, sped up by the curvature seen so far (L-BFGS).

use std::collections::VecDeque;

use super::algebra::Matrices;
use super::real::Matrix;
use super::report::{Convergence, Stop};
use super::rules;

/// Steps that are remembered.
const MEMORY: usize = 7;
/// Halvings of a step before its direction is given up.
const HALVINGS: i32 = 10;
/// How exactly a cost is known, from sums in single precision.
pub const COST_NOISE: f64 = 1e-6;

/// A cost to lower.
pub trait Objective {
    /// What is known of the second derivatives at a point.
    type Curvature;

    fn evaluate(&mut self, at: &Matrix) -> Point<Self::Curvature>;

    /// The gradient over the curvature.
    fn newton(&self, gradient: &Matrix, curvature: &Self::Curvature) -> Matrix;

    /// Goes against `step`, which by default is relative: in terms of the outputs.
    fn moved(&self, from: &Matrix, step: &Matrix) -> Matrix {
        from - step * from
    }

    /// What is held against the tolerance.
    fn change(&self, step: &Matrix) -> f64 {
        step.amax()
    }
}

pub struct Point<Curvature> {
    pub cost: f64,
    pub gradient: Matrix,
    pub curvature: Curvature,
}

/// The natural-gradient rule for outputs of any scale, and a Newton step on each scale too.
///
/// `gradient` is `E[g(y) y'] - I`, and `hessian[i][j]` is `E[dg/dy(y_i) y_j^2]`.
pub fn newton(gradient: &Matrix, hessian: &Matrix) -> Matrix {
    // The rule floors single entries. Rescaling each pair to equal entries makes that a floor on the block.
    let hessian = hessian.at_least(1e-20);
    let balance = hessian
        .transpose()
        .over(&hessian)
        .map(|ratio| ratio.sqrt().sqrt());
    let balanced = hessian.times(&balance).times(&balance);
    let mut step =
        rules::natural_gradient(&gradient.times(&balance), &balanced, 1.01).times(&balance);
    step.set_diagonal(
        &gradient
            .diagonal()
            .component_div(&hessian.diagonal().add_scalar(1.0)),
    );
    step
}

pub fn descend<O: Objective>(
    objective: &mut O,
    mut at: Matrix,
    stop: Stop,
) -> (Matrix, Convergence) {
    let mut here = objective.evaluate(&at);
    // Each step, and how much it lowered the gradient.
    let mut memory: VecDeque<(Matrix, Matrix)> = VecDeque::new();
    let mut iterations = 0;
    loop {
        let step = direction(objective, &here, &memory);
        let convergence = stop.judge(iterations, objective.change(&step));
        if convergence.converged {
            return (objective.moved(&at, &step), convergence);
        } else if iterations >= stop.iterations {
            return (at, convergence);
        }
        iterations += 1;
        let longest = convergence.change.recip().min(1.0);
        let better = (0..HALVINGS).find_map(|halvings| {
            let step = &step * (longest * 0.5f64.powi(halvings));
            let next = objective.moved(&at, &step);
            let there = objective.evaluate(&next);
            (there.cost < here.cost + COST_NOISE).then_some((step, next, there))
        });
        match better {
            Some((step, next, there)) => {
                let fall = &here.gradient - &there.gradient;
                if step.dot(&fall) > 0.0 {
                    memory.push_front((step, fall));
                    memory.truncate(MEMORY);
                }
                (at, here) = (next, there);
            }
            None if memory.is_empty() => return (at, convergence),
            None => memory.clear(),
        }
    }
}

/// The two-loop recursion, around the objective's own Newton step.
fn direction<O: Objective>(
    objective: &O,
    here: &Point<O::Curvature>,
    memory: &VecDeque<(Matrix, Matrix)>,
) -> Matrix {
    let mut rest = here.gradient.clone();
    let mut shares = Vec::new();
    for (step, fall) in memory {
        let share = step.dot(&rest) / step.dot(fall);
        rest -= fall * share;
        shares.push(share);
    }
    let mut direction = objective.newton(&rest, &here.curvature);
    for ((step, fall), share) in memory.iter().zip(shares).rev() {
        direction += step * (share - fall.dot(&direction) / step.dot(fall));
    }
    direction
}
