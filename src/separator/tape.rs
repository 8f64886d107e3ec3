//! Holds a recording's audio until its filters are known, and then applies them.
//!
//! With no deadline, the unmixing matrices and the denoiser are applied as they are, in the STFT.

use std::collections::BTreeMap;

use super::denoise::Denoiser;
use super::filters::{crossover, upper_band};
use super::plan::Plan;
use super::postfilter::PostFilter;
use super::solution::Solution;
use super::tracker::Source;
use crate::dsp::convolver::convolve;
use crate::dsp::lanes::LANES;
use crate::dsp::multirate::add_interpolated;
use crate::dsp::stack::Stack;
use crate::dsp::stft::{Analyser, OverlapAdder};

/// The learner's frames by which each piece is worked out beyond both of its ends, and faded into the next.
const MARGIN: usize = 256;

/// The leak between outputs that the denoiser assumes.
const LEAK: f32 = 0.01;

pub struct Tape {
    plan: Plan,
    suppress: bool,
    /// Each mic at the learner's rate, from a longest window and a margin before the next piece.
    low: Vec<Vec<f32>>,
    /// The same at the input's rate, if that is higher.
    full: Vec<Vec<f32>>,
    /// How each talker's last piece went on.
    overhang: Option<BTreeMap<u32, Vec<f32>>>,
}

impl Tape {
    pub fn new(plan: &Plan, suppress: bool) -> Self {
        let lead =
            |factor: usize| vec![vec![0.0; (plan.window + MARGIN) * factor]; plan.mics.len()];
        let full = if plan.factor > 1 {
            lead(plan.factor)
        } else {
            Vec::new()
        };
        Self {
            plan: plan.clone(),
            suppress,
            low: lead(1),
            full,
            overhang: None,
        }
    }

    /// Adds to a mic's audio at the learner's rate and at the input's.
    pub fn record(&mut self, mic: usize, low: &[f32], full: &[f32]) {
        self.low[mic].extend_from_slice(low);
        if let Some(audio) = self.full.get_mut(mic) {
            audio.extend_from_slice(full);
        }
    }

    /// Each talker over the next `frames` of the learner's, at the input's rate: first those of `sources`.
    /// Without a solution, the first talker is the first mic.
    pub fn play(
        &mut self,
        frames: usize,
        solution: Option<&Solution>,
        sources: &[Source],
        mics: &[usize],
    ) -> Vec<(u32, Vec<f32>)> {
        let (factor, span) = (self.plan.factor, frames + 2 * MARGIN);
        // Only the end of a recording is short of this.
        let needed = span + 2 * self.plan.window;
        self.low
            .iter_mut()
            .for_each(|audio| audio.resize(audio.len().max(needed), 0.0));
        self.full
            .iter_mut()
            .for_each(|audio| audio.resize(audio.len().max(needed * factor), 0.0));
        let mut voices = match solution {
            Some(solution) if factor == 1 => self.unmix(span, solution),
            Some(solution) => self.widen(&self.unmix(span, solution), sources, mics),
            None => {
                let plain = if factor == 1 { &self.low } else { &self.full };
                vec![plain[mics[0]][self.plan.window * factor..][..span * factor].to_vec()]
            }
        };
        if self.suppress {
            PostFilter::apply(
                &mut voices,
                (self.plan.rate_hz * factor as f32).round() as u32,
            );
        }
        self.low
            .iter_mut()
            .for_each(|audio| drop(audio.drain(..frames)));
        self.full
            .iter_mut()
            .for_each(|audio| drop(audio.drain(..frames * factor)));
        self.splice(
            sources
                .iter()
                .map(|source| source.id)
                .chain([1])
                .zip(voices)
                .collect(),
            frames * factor,
        )
    }

    fn unmix(&self, span: usize, solution: &Solution) -> Vec<Vec<f32>> {
        let (layers, talkers, _) = solution.filters.shape();
        let window = 2 * LANES * layers;
        let half = |parity: usize| {
            let (mut analyser, mut adder) = (
                Analyser::new(window),
                OverlapAdder::new(window, solution.ids.len()),
            );
            let mut denoiser = Denoiser::new(layers, talkers, LEAK);
            let mut outputs = [Stack::zeros(layers, talkers + 1, 1)];
            for start in (window / 4 * parity..span + window).step_by(window / 2) {
                let end = self.plan.window + start;
                let spectrum =
                    analyser.spectrum(solution.mics.iter().map(|&mic| &self.low[mic][..end]));
                solution.filters.apply(&[&spectrum], &mut outputs);
                denoiser.denoise(&mut outputs[0], &spectrum, None);
                adder.add(&outputs[0], &[0.5; LANES], start);
            }
            adder.signals
        };
        // Either set of windows alone gives the voices, and their errors differ.
        let (even, odd) = rayon::join(|| half(0), || half(1));
        let mean = |(even, odd): (&Vec<f32>, &Vec<f32>)| {
            (window..window + span).map(|n| even[n] + odd[n]).collect()
        };
        even.iter().zip(&odd).map(mean).collect()
    }

    /// The voices at the input's rate, with the band that the learner does not hear.
    fn widen(&self, voices: &[Vec<f32>], sources: &[Source], mics: &[usize]) -> Vec<Vec<f32>> {
        let Plan {
            factor,
            window,
            lookahead_frames,
            ..
        } = self.plan;
        let (length, reach) = (voices[0].len() * factor, self.plan.interpolation_reach());
        let inputs: Vec<&[f32]> = mics
            .iter()
            .map(|&mic| &self.full[mic][window * factor + lookahead_frames..][..length])
            .collect();
        let places: Vec<_> = sources.iter().map(|source| &source.place).collect();
        let mut wide = convolve(&upper_band(&self.plan, mics, &places), &inputs);
        let kernel: Vec<f32> = crossover(&self.plan)
            .iter()
            .map(|tap| tap * factor as f32)
            .collect();
        for (wide, voice) in wide.iter_mut().zip(voices) {
            add_interpolated(wide, &voice[reach / factor..], factor, &kernel);
        }
        wide
    }

    /// Cuts the margins off, fading in from the last piece.
    fn splice(&mut self, mut voices: Vec<(u32, Vec<f32>)>, frames: usize) -> Vec<(u32, Vec<f32>)> {
        let margin = MARGIN * self.plan.factor;
        let fade = margin / 2;
        let before = self.overhang.take();
        for &id in before.iter().flat_map(BTreeMap::keys) {
            if voices.iter().all(|(other, _)| *other != id) {
                voices.push((id, vec![0.0; frames + 2 * margin]));
            }
        }
        let overhang = self.overhang.insert(BTreeMap::new());
        for (id, voice) in &mut voices {
            voice.drain(..margin);
            let after = voice.split_off(frames);
            if after.iter().any(|&sample| sample != 0.0) {
                overhang.insert(*id, after);
            }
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
