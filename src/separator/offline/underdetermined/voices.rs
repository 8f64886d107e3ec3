//! Separates one chunk, with no knowledge of any other.

use super::cacgmm;
use super::counting::TalkerCount;
use super::full_rank::FullRankModel;
use super::grid::{Grid, Spectrogram};
use crate::dsp::rate::Rate;
use crate::dsp::stack::Stack;
use crate::separator::settings::MAX_TALKERS;
use crate::sparse::Weights;
use crate::sparse::reweight::Reweighted;

/// Steps after which a guess is judged.
const TRIAL_STEPS: usize = 8;

/// What is heard in a chunk, in no particular order.
pub struct Voices {
    /// Each at the first mic. They add up to it.
    pub audio: Vec<Vec<f32>>,
    /// Each one's spatial covariance, unless there is only one mic.
    pub covariances: Vec<Stack>,
    /// Those that are talkers. One more may be steady noise.
    pub talkers: Vec<usize>,
}

/// Finds up to `most` talkers, and refines them for `steps` with spectra of `window` frames.
pub fn separate(mics: &[Vec<f32>], most: usize, steps: usize, window: usize, rate: Rate) -> Voices {
    let guess = first_guess(mics, most, window, rate);
    if mics.len() < 2 {
        return guess;
    }
    let spectrogram = Spectrogram::new(mics, rate, window, window / 4);
    let steps = if guess.audio.len() > 1 { steps } else { 1 };
    let model = refined(&spectrogram, &guess.audio, steps);
    Voices {
        audio: spectrogram.synthesise(model.talkers),
        covariances: model.covariances,
        ..guess
    }
}

fn refined<'a>(
    spectrogram: &'a Spectrogram,
    guess: &[Vec<f32>],
    steps: usize,
) -> FullRankModel<'a> {
    let mut model = FullRankModel::new(&spectrogram.spectra, spectrogram.analyse(guess));
    model.iterate(Weights::Variational, steps);
    model
}

/// As many voices as are distinct. Not everyone speaks in every chunk, and one voice must not come out as two.
fn first_guess(mics: &[Vec<f32>], most: usize, window: usize, rate: Rate) -> Voices {
    let [short, long] =
        [window / 2, window].map(|window| Spectrogram::new(mics, rate, window, window / 2));
    let voices = |audio, count: TalkerCount| Voices {
        audio,
        covariances: Vec::new(),
        talkers: count.talkers(),
    };
    let alone = || {
        let powers = Grid::powers(&long.analyse(&mics[..1]));
        voices(mics[..1].to_vec(), TalkerCount::new(&powers, rate))
    };
    if mics.len() < 2 || alone().talkers.is_empty() {
        return alone();
    }
    // Gives the voices if they are plausible, and else the one to do without.
    let judge = |shares: &Grid| {
        if shares.talkers == 1 {
            return Ok(alone());
        }
        let rough = short.synthesise(cacgmm::masked(&short.spectra, shares));
        let model = refined(&long, &rough, TRIAL_STEPS);
        let count = TalkerCount::new(&model.heard_powers(), rate);
        if count.is_plausible() {
            Ok(voices(long.synthesise(model.talkers), count))
        } else {
            Err(count.faintest())
        }
    };
    let mut shares = cacgmm::shares(&short, most);
    let mut guess = loop {
        match judge(&shares) {
            Ok(guess) => break guess,
            Err(voice) => shares = cacgmm::without(&short, &shares, voice),
        }
    };
    while guess.talkers.len() < most && guess.audio.len() < MAX_TALKERS {
        shares = cacgmm::with_newcomer(&short, &shares);
        match judge(&shares) {
            Ok(more) if more.talkers.len() <= most => guess = more,
            _ => break,
        }
    }
    guess
}
