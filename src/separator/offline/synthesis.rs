//! Holds a recording's audio until its filters are known, and then applies them.
//!
//! With no deadline, the unmixing matrices and the denoiser are applied as they are, in the STFT.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::dsp::convolver::convolve;
use crate::dsp::lanes::{LANES, add_scaled};
use crate::dsp::multirate::add_interpolated;
use crate::dsp::pool;
use crate::dsp::stack::Stack;
use crate::dsp::stft::{Analyser, OverlapAdder};
use crate::separator::fir::high_band::{crossover, high_band};
use crate::separator::iva::update::Solution;
use crate::separator::iva::wiener_mask::WienerMask;
use crate::separator::plan::Plan;
use crate::separator::talkers::tracker::Source;

/// The learner's frames by which each piece is worked out beyond both of its ends, and faded into the next.
const MARGIN: usize = 256;

/// The leak between outputs that the denoiser assumes.
const LEAK: f32 = 0.01;

/// Each talker's id and audio over a piece, at the input's rate.
pub type Voices = Vec<(u32, Vec<f32>)>;

pub struct ChunkBuffer {
    plan: Plan,
    /// Each mic at the learner's rate, from a longest window and a margin before the first frame.
    pub low: Vec<Vec<f32>>,
    /// The same at the input's rate, if that is higher.
    pub full: Vec<Vec<f32>>,
}

impl ChunkBuffer {
    /// An empty tape, with room for this many of the learner's frames.
    pub fn new(plan: &Plan, room: usize) -> Self {
        let lead = plan.window + MARGIN;
        let track = |factor: usize| {
            let mut track = Vec::with_capacity((room + 2 * lead) * factor);
            track.resize(lead * factor, 0.0);
            track
        };
        let tracks = |factor: usize| plan.mics.iter().map(|_| track(factor)).collect();
        let full = if plan.factor > 1 {
            tracks(plan.factor)
        } else {
            Vec::new()
        };
        Self {
            plan: plan.clone(),
            low: tracks(1),
            full,
        }
    }

    /// A copy with as much room that starts this many of the learner's frames later.
    pub fn after(&self, frames: usize) -> Self {
        let rest = |track: &Vec<f32>, first: usize| {
            let mut rest = Vec::with_capacity(track.capacity());
            rest.extend_from_slice(&track[first..]);
            rest
        };
        let Self { plan, low, full } = self;
        Self {
            plan: plan.clone(),
            low: low.iter().map(|track| rest(track, frames)).collect(),
            full: full
                .iter()
                .map(|track| rest(track, frames * plan.factor))
                .collect(),
        }
    }

    /// Adds the silence after the end of a recording that it takes to play this many of the learner's frames.
    pub fn pad(&mut self, frames: usize) {
        let needed = frames + 2 * (MARGIN + self.plan.window);
        for (mics, factor) in [(&mut self.low, 1), (&mut self.full, self.plan.factor)] {
            mics.iter_mut()
                .for_each(|audio| audio.resize(audio.len().max(needed * factor), 0.0));
        }
    }

    /// The `sources` over some of the learner's frames and their margins. Without a solution, the first is the first mic.
    pub fn play(
        &self,
        frames: Range<usize>,
        solution: Option<&Solution>,
        sources: &[Source],
        mics: &[usize],
    ) -> Voices {
        let (factor, span) = (self.plan.factor, frames.start..frames.end + 2 * MARGIN);
        let voices = match solution {
            Some(solution) if factor == 1 => self.unmix(span, solution),
            Some(solution) => self.widen(span.start, &self.unmix(span, solution), sources, mics),
            None => {
                let plain = if factor == 1 { &self.low } else { &self.full };
                vec![
                    plain[mics[0]][(self.plan.window + span.start) * factor..]
                        [..span.len() * factor]
                        .to_vec(),
                ]
            }
        };
        sources
            .iter()
            .map(|source| source.id)
            .chain([1])
            .zip(voices)
            .collect()
    }

    fn unmix(&self, span: Range<usize>, solution: &Solution) -> Vec<Vec<f32>> {
        let (layers, talkers, mics) = solution.filters.shape();
        let window = 2 * LANES * layers;
        // Either set of windows alone gives the voices, and their errors differ.
        let mut sets = pool::map([0, window / 4], |first| {
            let (mut analyser, mut adder) =
                (Analyser::new(window), OverlapAdder::new(window, talkers));
            adder
                .signals
                .iter_mut()
                .for_each(|signal| signal.reserve(span.len() + 2 * window));
            let mut mask = WienerMask::new(layers, talkers, LEAK);
            let (mut spectrum, mut outputs) = (
                Stack::zeros(layers, mics, 1),
                [Stack::zeros(layers, talkers + 1, 1)],
            );
            for start in (first..span.len() + window).step_by(window / 2) {
                let end = self.plan.window + span.start + start;
                analyser.fill(
                    &mut spectrum,
                    solution.mics.iter().map(|&mic| &self.low[mic][..end]),
                );
                solution.filters.apply(&[&spectrum], &mut outputs);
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

    /// Voices from the frame `first` on, at the input's rate and with the band that the learner does not hear.
    fn widen(
        &self,
        first: usize,
        voices: &[Vec<f32>],
        sources: &[Source],
        mics: &[usize],
    ) -> Vec<Vec<f32>> {
        let Plan {
            factor,
            window,
            lookahead_frames,
            ..
        } = self.plan;
        let (length, reach) = (voices[0].len() * factor, self.plan.interpolation_reach());
        let inputs: Vec<&[f32]> = mics
            .iter()
            .map(|&mic| &self.full[mic][(window + first) * factor + lookahead_frames..][..length])
            .collect();
        let tdoas: Vec<_> = sources.iter().map(|source| &source.tdoa).collect();
        let mut wide = convolve(&high_band(&self.plan, mics, &tdoas), &inputs);
        let kernel: Vec<f32> = crossover(&self.plan)
            .iter()
            .map(|tap| tap * factor as f32)
            .collect();
        for (wide, voice) in wide.iter_mut().zip(voices) {
            add_interpolated(wide, &voice[reach / factor..], factor, &kernel);
        }
        wide
    }
}

/// Joins pieces. It holds how each talker's last piece went on.
#[derive(Default)]
pub struct Splicer(Option<BTreeMap<u32, Vec<f32>>>);

impl Splicer {
    /// Cuts the margins off, fading in from the last piece. Those who fade out are added at the end.
    pub fn splice(&mut self, mut voices: Voices, factor: usize) -> Voices {
        let (length, margin, before) = (voices[0].1.len(), MARGIN * factor, self.0.take());
        let fade = margin / 2;
        for &id in before.iter().flat_map(BTreeMap::keys) {
            if voices.iter().all(|(other, _)| *other != id) {
                voices.push((id, vec![0.0; length]));
            }
        }
        let overhang = self.0.insert(BTreeMap::new());
        for (id, voice) in &mut voices {
            let after = voice.split_off(length - margin);
            if after.iter().any(|&sample| sample != 0.0) {
                overhang.insert(*id, after);
            }
            voice.drain(..margin);
            for (n, sample) in voice.iter_mut().take(fade).enumerate() {
                let old = before
                    .as_ref()
                    .map_or(*sample, |before| before.get(id).map_or(0.0, |old| old[n]));
                *sample = old + (*sample - old) * n as f32 / fade as f32;
            }
        }
        voices
    }
}
