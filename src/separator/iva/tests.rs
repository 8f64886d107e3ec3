use std::f32::consts::PI;

use num_complex::Complex32;

use super::permutation::{Outputs, align};
use super::source_model::{Scorer, SourceModel, sub_bands};
use super::whitening::Whitening;
use super::*;
use crate::dsp::lanes::LANES;
use crate::dsp::stack::Stack;
use crate::separator::history::{BlockWeights, History};
use crate::separator::talkers::{Tdoa, steering};
use crate::separator::testing::{RATE, RATES, bursts, mix, noise, source, spectra};

const WINDOW: usize = 1024;
const LAYERS: usize = WINDOW / 2 / LANES;
const DELAYS: [[f32; 3]; 2] = [[0.0, 1.3, -0.8], [0.0, -1.1, 0.4]];

fn random(seed: u64, (layers, height, width): (usize, usize, usize)) -> Stack {
    let values = noise(seed, 2 * LANES * layers * height * width);
    Stack::from_bins((layers, height, width), |bin, i, j| {
        let n = 2 * ((bin * height + i) * width + j);
        Complex32::new(values[n], values[n + 1])
    })
}

fn identity(size: usize) -> Stack {
    Stack::zeros(LAYERS, size, size).plus_identity(1.0)
}

/// The mean squared distance of the entries over some bins, in dB.
fn distance_db(a: &Stack, b: &Stack, bins: std::ops::Range<usize>) -> f32 {
    let error = a.plus(-1.0, b);
    let (rows, count) = (error.row_dots(&error), bins.len() * a.height * a.width);
    let each = bins.flat_map(|bin| (0..a.height).map(move |i| (bin, i)));
    10.0 * (each.map(|(bin, i)| rows.at_bin(bin, i, 0).re).sum::<f32>() / count as f32).log10()
}

fn mixing() -> Stack {
    let [a, b] = DELAYS.map(|delays| Tdoa(delays.to_vec()));
    steering(&[&a, &b], &[0, 1, 2], WINDOW, 1)
}

#[test]
fn whitened_spectra_have_unit_covariance() {
    let root = random(1, (LAYERS, 3, 3));
    let covariance = root.product_with_adjoint(&root).plus_identity(0.1);
    let whitener = Whitening::new(&covariance).whitener;
    let white = whitener
        .product(&covariance)
        .product_with_adjoint(&whitener);
    assert!(distance_db(&white, &identity(3), 0..512) < -60.0);
}

#[test]
fn mpdr_beams_projected_back_give_each_talker_as_the_first_mic_hears_them() {
    let gains = random(2, (LAYERS, 2, 2))
        .times(&identity(2))
        .plus_identity(1.0);
    let heard = mixing().product(&gains);
    let whitening = Whitening::new(&heard.product_with_adjoint(&heard));
    let filters = whitening.project_back(&whitening.mpdr(&mixing())).filters;
    assert!(distance_db(&filters.product(&heard), &gains, 100..512) < -30.0);
}

#[test]
fn the_window_grows_with_the_speech_by_the_same_times_at_every_rate() {
    for rate in RATES {
        let longest = rate.window(0.512);
        let seconds = |speech: f32| rate.seconds(window_for(speech, rate, longest) as u64);
        assert!((0.045..0.13).contains(&seconds(0.0)));
        assert!((0.125..=0.25).contains(&seconds(3.0)));
        assert!((0.36..0.73).contains(&seconds(60.0)));
    }
}

/// The equation at the top of `source_model.rs`, one cell at a time, for a usual power of 1.
#[test]
fn scores_follow_the_source_models_equation() {
    let (bands, instants) = (8, 4);
    let cells = random(3, (bands, 2, instants));
    let powers = Stack::zeros(LAYERS / 2, 2, 1).affine(0.0, 2.0);
    for (model, [local, wide, broad]) in [
        (SourceModel::FINE, [1.0, 0.5, 0.3]),
        (SourceModel::BROAD, [0.0, 0.0, 1.0]),
    ] {
        let mut scores = cells.clone();
        Scorer::new(&cells, &powers, model, RATE).score(&mut scores);
        for (b, n) in [(19, 1), (60, 2), (101, 0)] {
            let p = |b: usize| cells.at_bin(b, 1, n).norm_sqr();
            let lane =
                |lane: usize| (lane * bands..(lane + 1) * bands).map(p).sum::<f32>() / bands as f32;
            let near = (0.4 * (p(b - 2) + p(b + 2)) + p(b - 1) + p(b) + p(b + 1)) / 3.8;
            let leak = 0.03 * (p(b) + cells.at_bin(b, 0, n).norm_sqr());
            let within = 0.5 * lane(b / bands) + 0.25 * (lane(b / bands - 1) + lane(b / bands + 1));
            let all = (0..LANES).map(lane).sum::<f32>() / LANES as f32;
            let variance = local * (near + leak) + wide * within + broad * all + 0.02;
            let d = if local > 0.0 {
                variance
            } else {
                variance.sqrt()
            };
            let taper = (PI * n as f32 / instants as f32).sin().powi(2) + 0.03;
            let expected = cells.at_bin(b, 1, n) * taper / (d * (1.0 + 0.03 * local * d));
            assert!((scores.at_bin(b, 1, n) / expected - 1.0).norm() < 0.01);
        }
    }
}

/// The equation at the top of `wiener_mask.rs`, one cell at a time.
#[test]
fn the_wiener_mask_follows_its_equation() {
    let (mut outputs, mic, leak) = (random(4, (LAYERS, 3, 1)), random(5, (LAYERS, 1, 1)), 0.2);
    let with_background = Stack::from_bins(outputs.shape(), |bin, i, _| match i {
        2 => mic.at_bin(bin, 0, 0) - outputs.at_bin(bin, 0, 0) - outputs.at_bin(bin, 1, 0),
        _ => outputs.at_bin(bin, i, 0),
    });
    let sub_bands = sub_bands(&identity(2), RATE);
    let mut cells = sub_bands.cells(LAYERS, 3);
    sub_bands.analyse(&with_background, &mut cells);
    let masked = Stack::from_bins(cells.shape(), |b, i, n| {
        let y = |j: usize| cells.at_bin(b, j, n);
        let power = |b: usize, j: usize| cells.at_bin(b.min(255), j, n).norm_sqr();
        let p = |j: usize| power(b, j) + 0.5 * (power(b.saturating_sub(1), j) + power(b + 1, j));
        let a = |i: usize, j: usize| if i == j { 1.0 } else { leak };
        let from = |j: usize| y(j) * a(i, j) / (a(0, j) * p(0) + a(1, j) * p(1) + 0.1 * p(2));
        (from(0) + from(1) + y(2) / (p(0) + p(1) + p(2))) * p(i)
    });
    let mut expected = outputs.clone();
    sub_bands.synthesise(&masked, &mut expected);
    WienerMask::new(&identity(2), RATE, leak).apply(&mut outputs, &mic, None);
    let talkers = |all: &Stack| all.select(&[Some(0), Some(1)]);
    // Powers are not smoothed across the ends of a lane.
    assert!(distance_db(&talkers(&outputs), &talkers(&expected), 100..124) < -100.0);
}

#[test]
fn a_swapped_band_is_put_back_by_its_envelopes_alone() {
    let spectra = spectra(&[bursts(1, 4.0, RATE), bursts(2, 4.0, RATE)], WINDOW);
    let entry = |bin, i, j| f32::from((i == j) != (101..181).contains(&bin)).into();
    let swapped = Stack::from_bins((LAYERS, 2, 2), entry);
    let outputs = Outputs {
        filters: swapped.clone(),
        powers: Stack::zeros(LAYERS, 2, 1).affine(0.0, 20.0),
        nearness: Stack::zeros(LAYERS, 2, 2),
    };
    let aligned = align(swapped, &outputs, &spectra);
    let wrong = (0..512).filter(|&bin| aligned.at_bin(bin, 0, 0).re == 0.0);
    assert!(wrong.count() <= 4);
}

#[test]
fn an_update_unmixes_two_talkers_from_rough_tdoas() {
    let voices = [1, 2].map(|seed| bursts(seed, 6.0, RATE));
    let mut mics = mix(&[(&voices[0], &DELAYS[0]), (&voices[1], &DELAYS[1])]);
    for (mic, seed) in mics.iter_mut().zip(3..) {
        mic.iter_mut()
            .zip(noise(seed, 96_000))
            .for_each(|(x, hiss)| *x += 0.01 * hiss);
    }
    let rough = [source(1, &[0.0, 1.0, -0.5]), source(2, &[0.0, -0.8, 0.6])];
    let weights = BlockWeights::new(&History::new(3, WINDOW, RATE), &rough, 0.3, &[0, 1, 2]);
    let solution = Solution::improve(None, &Problem::new(spectra(&mics, WINDOW)), &weights, 8);
    let error_db = distance_db(&solution.filters.product(&mixing()), &identity(2), 32..440);
    assert!(error_db < -25.0, "{error_db}");
}
