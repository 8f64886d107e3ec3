use super::counting::TalkerCount;
use super::full_rank::FullRankModel;
use super::grid::{Grid, Spectrogram};
use super::nmf::Nmf;
use super::permutation::best_matching;
use super::*;
use crate::dsp::lanes::Line;
use crate::separator::testing::{RATE, bursts, error_db, mix, noise};
use crate::sparse::Weights;
use crate::sparse::reweight::Reweighted;

#[test]
fn the_best_matching_is_not_the_greedy_one() {
    let scores = [[9.0, 8.0, 0.0], [8.0, 0.0, 0.0], [0.0, 3.0, 1.0]];
    assert_eq!(
        best_matching(3, |row, column| scores[row][column]),
        [1, 0, 2]
    );
}

#[test]
fn the_cacgmm_shares_two_mics_out_among_three_talkers_who_take_turns() {
    let voices = [0, 1, 2].map(|talker| {
        let turn = |(n, x): (usize, f32)| x * f32::from(n / 8000 % 3 == talker);
        Vec::from_iter(
            noise(talker as u64, 72_000)
                .into_iter()
                .enumerate()
                .map(turn),
        )
    });
    let mics = mix(&[
        (&voices[0], &[0.0, -0.6]),
        (&voices[1], &[0.0, 0.0]),
        (&voices[2], &[0.0, 0.6]),
    ]);
    let heard = Spectrogram::new(&mics, RATE, 512, 256);
    let found = heard.synthesise(cacgmm::masked(&heard.spectra, &cacgmm::shares(&heard, 3)));
    for voice in voices {
        let best = found
            .iter()
            .map(|found| error_db(found, &voice))
            .fold(0.0, f32::min);
        assert!(best < -12.0, "{best}");
    }
}

#[test]
fn nmf_keeps_powers_of_low_rank_and_pulls_an_outlier_towards_them() {
    let (mut powers, gains, spectrum) = (Grid::zeros(8, 200, 1), noise(1, 200), noise(2, 128));
    for (n, cell) in powers.cells.iter_mut().enumerate() {
        *cell = Line(std::array::from_fn(|lane| {
            (1.0 + gains[n % 200]) * (1.0 + spectrum[n / 200 * 16 + lane])
        }));
    }
    powers.cells[700].0[5] *= 16.0;
    let (mut nmf, mut variances) = (Nmf::new(&powers, 0), powers.clone());
    (0..25).for_each(|_| nmf.follow(&powers, &mut variances));
    let ratio = |cell: usize| variances.cells[cell].0[5] / powers.cells[cell].0[5];
    // A quarter of the way in decibels.
    assert!((ratio(700) - 0.5).abs() < 0.03 && (ratio(30) - 1.0).abs() < 0.03);
}

#[test]
fn the_full_rank_model_takes_the_leak_out_of_a_rough_guess() {
    let voices = [1, 2].map(|seed| bursts(seed, 5.0, RATE));
    let mics = mix(&[(&voices[0], &[0.0, -0.7]), (&voices[1], &[0.0, 0.6])]);
    let blend = |own: usize| {
        Vec::from_iter(
            voices[own]
                .iter()
                .zip(&voices[1 - own])
                .map(|(a, b)| 0.7 * a + 0.3 * b),
        )
    };
    let (heard, guess) = (
        Spectrogram::new(&mics, RATE, 1024, 256),
        [blend(0), blend(1)],
    );
    let mut model = FullRankModel::new(&heard.spectra, heard.analyse(&guess));
    model.iterate(Weights::Variational, 20);
    for (n, found) in heard.synthesise(model.talkers).iter().enumerate() {
        let gain_db = error_db(&guess[n], &voices[n]) - error_db(found, &voices[n]);
        assert!(gain_db > 10.0, "{gain_db}");
    }
}

#[test]
fn a_voice_in_two_parts_is_implausible_and_steady_noise_is_no_talker() {
    let count = |voices: &[Vec<f32>]| {
        let spectrogram = Spectrogram::new(voices, RATE, 512, 256);
        TalkerCount::new(&Grid::powers(&spectrogram.spectra), RATE)
    };
    let [a, b] = [1, 2].map(|seed| bursts(seed, 10.0, RATE));
    let fainter = |voice: &[f32]| Vec::from_iter(voice.iter().map(|x| 0.5 * x));
    let with_noise = count(&[a.clone(), fainter(&noise(3, a.len())), b.clone()]);
    assert!(with_noise.is_plausible() && with_noise.talkers() == [0, 2]);
    let split = count(&[fainter(&a), a, b]);
    assert!(!split.is_plausible() && split.faintest() == 0);
}
