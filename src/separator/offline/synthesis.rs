//! With no deadline, the unmixing matrices and the Wiener mask are applied as they are, in the STFT.

use std::ops::Range;

use super::chunk_buffer::ChunkBuffer;
use crate::dsp::convolver::convolve;
use crate::dsp::lanes::{LANES, add_scaled};
use crate::dsp::multirate::add_interpolated;
use crate::dsp::pool;
use crate::dsp::stack::Stack;
use crate::dsp::stft::{Analyser, OverlapAdder};
use crate::separator::fir::{crossover, high_band};
use crate::separator::iva::{Solution, WienerMask};
use crate::separator::talkers::Source;

/// The leak between outputs that the Wiener mask assumes.
const LEAK: f32 = 0.01;

/// Each talker's id and audio over a piece, at the input's rate.
pub type Voices = Vec<(u32, Vec<f32>)>;

/// The `sources` over some of the learner's frames and their margins. Without a solution, the first is the first mic.
pub fn synthesise(
    buffer: &ChunkBuffer,
    frames: Range<usize>,
    solution: Option<&Solution>,
    sources: &[Source],
    mics: &[usize],
) -> Voices {
    let (plan, factor) = (&buffer.plan, buffer.plan.factor);
    let span = plan.window + frames.start..plan.window + frames.end + 2 * buffer.margin;
    let input = if factor == 1 {
        &buffer.low
    } else {
        &buffer.full
    };
    let piece = |mic: usize, ahead: usize| {
        &input[mic][span.start * factor + ahead..][..span.len() * factor]
    };
    let voices = match solution {
        None => vec![piece(mics[0], 0).to_vec()],
        Some(solution) if factor == 1 => unmix(buffer, span, solution),
        Some(solution) => {
            let inputs = Vec::from_iter(mics.iter().map(|&mic| piece(mic, plan.lookahead_frames)));
            let mut wide = convolve(&high_band(plan, mics, sources), &inputs);
            let kernel = Vec::from_iter(crossover(plan).iter().map(|tap| tap * factor as f32));
            for (wide, voice) in wide.iter_mut().zip(unmix(buffer, span, solution)) {
                let ahead = &voice[plan.interpolation_reach() / factor..];
                add_interpolated(wide, ahead, factor, &kernel);
            }
            wide
        }
    };
    let ids = sources.iter().map(|source| source.id);
    ids.chain([1]).zip(voices).collect()
}

/// The talkers over a span of the buffer, at the learner's rate.
fn unmix(buffer: &ChunkBuffer, span: Range<usize>, solution: &Solution) -> Vec<Vec<f32>> {
    let Solution { filters, mics, .. } = solution;
    let (window, talkers) = (filters.window(), filters.height);
    // Either set of windows alone gives the voices, and their errors differ.
    let mut sets = pool::map([0, window / 4], |first| {
        let (mut analyser, mut adder) = (Analyser::new(window), OverlapAdder::new(window, talkers));
        for signal in &mut adder.signals {
            signal.reserve(span.len() + 2 * window);
        }
        let mut mask = WienerMask::new(filters, buffer.plan.rate, LEAK);
        let column = |height: usize| Stack::zeros(filters.layers, height, 1);
        let (mut spectrum, mut outputs) = (column(mics.len()), [column(talkers + 1)]);
        for start in (first..span.len() + window).step_by(window / 2) {
            let end = span.start + start;
            analyser.fill(&mut spectrum, mics.iter().map(|&n| &buffer.low[n][..end]));
            filters.apply(&[&spectrum], &mut outputs);
            mask.apply(&mut outputs[0], &spectrum, None);
            adder.add(&outputs[0], &[0.5; LANES], start);
        }
        adder.signals
    });
    let mut voices = sets.swap_remove(0);
    for (voice, other) in voices.iter_mut().zip(&sets[0]) {
        voice.drain(..window);
        voice.truncate(span.len());
        add_scaled(voice, 1.0, &other[window..]);
    }
    voices
}
