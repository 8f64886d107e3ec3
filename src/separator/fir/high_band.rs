//! Turns learnt filters into those that the renderer applies, at the input's rate.
//!
//! Where the input is faster than the learner's audio, the band above the learner's is served by null-steering
//! beams `(A' A + ridge)^-1 A'`, for the steering vectors `A`: each passes one direct sound and cancels the others.

use super::block_toeplitz::Taps;
use crate::dsp::fourier::{Fourier, Order, sine_window};
use crate::dsp::lanes::add_scaled;
use crate::dsp::multirate::{add_interpolated, low_pass};
use crate::separator::plan::Plan;
use crate::separator::talkers::{Source, steering};

/// Where the learnt band gives way to the beams, as a share of the learner's rate.
const CROSSOVER: f32 = 0.45;
/// Keeps the beams tame where two talkers' direct sounds look alike.
const BEAM_RIDGE: f32 = 0.05;

/// One talker's filter for each mic in use.
pub type Row = Vec<Vec<f32>>;

/// The low-pass filter that bounds the learnt band, at the input's rate.
pub fn crossover(plan: &Plan) -> Vec<f32> {
    low_pass(CROSSOVER / plan.factor as f32, plan.interpolation_reach())
}

/// Each talker's learnt filters at the input's rate, with the whole of its band.
pub fn at_input_rate(plan: &Plan, mics: &[usize], taps: &[Taps], sources: &[Source]) -> Vec<Row> {
    let split = |taps: &Taps| Row::from_iter(taps.chunks(taps.len() / mics.len()).map(Vec::from));
    if plan.factor == 1 {
        return taps.iter().map(split).collect();
    }
    let kernel = crossover(plan);
    let first =
        plan.lookahead_frames - plan.interpolation_reach() - plan.learnt_lookahead() * plan.factor;
    let mut rows = high_band(plan, mics, sources);
    for (row, learnt) in rows.iter_mut().zip(taps) {
        for (filter, learnt) in row.iter_mut().zip(split(learnt)) {
            filter.resize(first + learnt.len() * plan.factor + kernel.len(), 0.0);
            add_interpolated(&mut filter[first..], &learnt, plan.factor, &kernel);
        }
    }
    rows
}

/// Each talker's filters for the band above the crossover, `lookahead_frames` late.
pub fn high_band(plan: &Plan, mics: &[usize], sources: &[Source]) -> Vec<Row> {
    let mut high_pass = crossover(plan);
    high_pass.iter_mut().for_each(|tap| *tap = -*tap);
    high_pass[plan.interpolation_reach()] += 1.0;
    let reach = plan.lookahead_frames - plan.interpolation_reach();
    let size = (4 * reach).next_power_of_two().max(512);
    let mut fourier = Fourier::new(size, Order::Rising);
    let tdoas = Vec::from_iter(sources.iter().map(|source| &source.tdoa));
    let arrivals = steering(&tdoas, mics, size, plan.factor);
    let overlaps = arrivals.adjoint().product(&arrivals);
    let beams = overlaps.inverse(BEAM_RIDGE).product_with_adjoint(&arrivals);
    let (taper, mut beam) = (sine_window(2 * reach + 1), vec![0.0; size]);
    let mut filter = |talker: usize, mic: usize| {
        fourier.inverse(&beams, talker, mic, &mut beam);
        let early = beam[size - reach..].iter().map(|tap| -tap);
        let mut filter = vec![0.0; 2 * plan.lookahead_frames + 1];
        for (lag, (tap, taper)) in early.chain(beam.iter().copied()).zip(&taper).enumerate() {
            let gain = (1.0 + BEAM_RIDGE) * tap * taper;
            add_scaled(&mut filter[lag..], gain, &high_pass);
        }
        filter
    };
    (0..sources.len())
        .map(|talker| (0..mics.len()).map(|mic| filter(talker, mic)).collect())
        .collect()
}
