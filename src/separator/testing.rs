//! Signals with a known truth, for the stages' unit tests.

use std::f32::consts::PI;
use std::sync::Arc;

use super::history::{Spectra, Spectrum};
use super::talkers::{Source, Tdoa};
use crate::dsp::lanes::LANES;
use crate::dsp::rate::Rate;
use crate::dsp::stft::Analyser;

pub const RATE: Rate = Rate(16_000.0);
/// The learner's rates for the usual input rates.
pub const RATES: [Rate; 6] = [
    Rate(8_000.0),
    Rate(11_025.0),
    Rate(14_700.0),
    RATE,
    Rate(22_050.0),
    Rate(24_000.0),
];

pub fn noise(seed: u64, frames: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..frames).map(|_| random.f32() - 0.5).collect()
}

/// Noise that comes and goes like syllables.
pub fn bursts(seed: u64, seconds: f32, rate: Rate) -> Vec<f32> {
    let (mut signal, mut random) = (
        noise(seed, rate.frames(seconds)),
        fastrand::Rng::with_seed(!seed),
    );
    for syllable in signal.chunks_mut(rate.frames(0.13 + 0.02 * seed as f32)) {
        let gain = if random.bool() { 1.0 } else { 0.01 };
        syllable.iter_mut().for_each(|sample| *sample *= gain);
    }
    signal
}

/// Each mic's sum of the sources, each delayed by a number of frames that need not be whole.
pub fn mix(sources: &[(&[f32], &[f32])]) -> Vec<Vec<f32>> {
    let mut mics = vec![vec![0.0; sources[0].0.len()]; sources[0].1.len()];
    for (signal, delays) in sources {
        for (mic, delay) in mics.iter_mut().zip(*delays) {
            for lag in *delay as isize - 20..=*delay as isize + 20 {
                let t = PI * (lag as f32 - delay) + 1e-6;
                let tap = t.sin() / t * (t / 44.0).cos().powi(2);
                let pairs = mic[lag.max(0) as usize..]
                    .iter_mut()
                    .zip(&signal[(-lag).max(0) as usize..]);
                pairs.for_each(|(sum, sample)| *sum += tap * sample);
            }
        }
    }
    mics
}

/// The power of the error against that of what was wanted.
pub fn error_db(found: &[f32], wanted: &[f32]) -> f32 {
    assert_eq!(found.len(), wanted.len());
    let error: f32 = found.iter().zip(wanted).map(|(a, b)| (a - b).powi(2)).sum();
    10.0 * (error / wanted.iter().map(|x| x * x).sum::<f32>()).log10()
}

pub fn source(id: u32, delays: &[f32]) -> Source {
    Source {
        id,
        slot: Some(id as usize - 1),
        track: Some(Default::default()),
        tdoa: Tdoa(delays.to_vec()),
        ..Source::default()
    }
}

/// With equal weights.
pub fn spectra(mics: &[Vec<f32>], window: usize) -> Spectra {
    let mut analyser = Analyser::new(window);
    let spectrum = |end: usize| Spectrum {
        mics: Arc::new(analyser.spectrum(mics.iter().map(|mic| &mic[..end]))),
        weight: [1.0; LANES],
        advance: window / 2,
        owner: None,
    };
    Spectra::new(
        (window..=mics[0].len())
            .step_by(window / 2)
            .map(spectrum)
            .collect(),
        RATE,
    )
}
