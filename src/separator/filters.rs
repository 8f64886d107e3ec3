//! Turns learnt filters into those that the renderer applies, at the input's rate.
//!
//! Where the input is faster than the learner's audio, the band above the learner's is served by beams
//! that pass each talker's direct sound and cancel the others'.

use std::sync::Arc;

use super::place::{Place, steering};
use super::plan::Plan;
use super::toeplitz::Taps;
use crate::dsp::convolver::Kernel;
use crate::dsp::fourier::{Fourier, Order, sine_window};
use crate::dsp::lanes::add_scaled;
use crate::dsp::multirate::{add_interpolated, low_pass};

/// Where the learnt band gives way to the beams, as a share of the learner's rate.
const CROSSOVER: f32 = 0.45;
/// Keeps the beams tame where two talkers' direct sounds look alike.
const BEAM_RIDGE: f32 = 0.05;

/// What the learner hands to the renderer. Cloning is cheap. Dropping the last clone frees memory: do that
/// off the audio thread.
#[derive(Clone, Debug)]
pub struct Filters(Arc<Kernel>);

/// One talker's filter for each mic in use.
pub(super) type Row = Vec<Vec<f32>>;

impl Filters {
    pub(super) fn kernel(&self) -> &Kernel {
        &self.0
    }

    /// One slot carries one mic, and the others are silent.
    pub(super) fn plain(plan: &Plan, mic: usize, slot: usize) -> Self {
        let mut delay = vec![0.0; plan.lookahead_frames];
        delay.push(1.0);
        Self::new(plan, &[mic], [(slot, vec![delay])])
    }

    /// From slots and their filters for `mics`, at the input's rate.
    pub(super) fn new(
        plan: &Plan,
        mics: &[usize],
        rows: impl IntoIterator<Item = (usize, Row)>,
    ) -> Self {
        let spread = |(slot, row): (usize, Row)| {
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

/// The low-pass filter that bounds the learnt band, at the input's rate.
pub(super) fn crossover(plan: &Plan) -> Vec<f32> {
    low_pass(CROSSOVER / plan.factor as f32, plan.interpolation_reach())
}

/// Each talker's learnt filters at the input's rate, with the whole of its band.
pub(super) fn at_input_rate(
    plan: &Plan,
    mics: &[usize],
    learnt: &[Taps],
    places: &[&Place],
) -> Vec<Row> {
    let split = |taps: &Taps| {
        taps.chunks_exact(taps.len() / mics.len())
            .map(<[f32]>::to_vec)
            .collect::<Row>()
    };
    if plan.factor == 1 {
        return learnt.iter().map(split).collect();
    }
    let kernel = crossover(plan);
    let first =
        plan.lookahead_frames - plan.interpolation_reach() - plan.learnt_lookahead() * plan.factor;
    let mut rows = upper_band(plan, mics, places);
    for (row, learnt) in rows.iter_mut().zip(learnt) {
        for (filter, learnt) in row.iter_mut().zip(split(learnt)) {
            filter.resize(first + learnt.len() * plan.factor + kernel.len(), 0.0);
            add_interpolated(&mut filter[first..], &learnt, plan.factor, &kernel);
        }
    }
    rows
}

/// Each talker's filters for the band above the crossover, `lookahead_frames` late.
pub(super) fn upper_band(plan: &Plan, mics: &[usize], places: &[&Place]) -> Vec<Row> {
    let mut high_pass = crossover(plan);
    high_pass.iter_mut().for_each(|tap| *tap = -*tap);
    high_pass[plan.interpolation_reach()] += 1.0;
    let reach = plan.lookahead_frames - plan.interpolation_reach();
    let size = (4 * reach).next_power_of_two().max(512);
    let mut fourier = Fourier::new(size, Order::Rising);
    let arrivals = steering(places, mics, fourier.layers(), plan.factor);
    let beams = arrivals
        .adjoint()
        .product(&arrivals)
        .inverse(BEAM_RIDGE)
        .product_with_adjoint(&arrivals);
    let (taper, mut beam) = (sine_window(2 * reach + 1), vec![0.0; size]);
    let mut filter = |talker: usize, mic: usize| {
        fourier.inverse(&beams, talker, mic, &mut beam);
        let early = beam[size - reach..].iter().map(|tap| -tap);
        let mut filter = vec![0.0; 2 * plan.lookahead_frames + 1];
        for (lag, (tap, taper)) in early.chain(beam.iter().copied()).zip(&taper).enumerate() {
            add_scaled(
                &mut filter[lag..],
                (1.0 + BEAM_RIDGE) * tap * taper,
                &high_pass,
            );
        }
        filter
    };
    (0..places.len())
        .map(|talker| (0..mics.len()).map(|mic| filter(talker, mic)).collect())
        .collect()
}
