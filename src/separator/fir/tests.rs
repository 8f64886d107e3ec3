use std::f32::consts::TAU;

use nalgebra::{DMatrix, DVector};
use num_complex::Complex32;

use super::*;
use crate::dsp::stack::Stack;
use crate::separator::plan::Plan;
use crate::separator::settings::Settings;
use crate::separator::testing::{RATE, bursts, error_db, mix, noise, source, spectra};

#[test]
fn conjugate_gradients_solve_the_normal_equations_as_lu_does() {
    const TAPS: usize = 32;
    let (a, b) = (noise(1, 2000), noise(2, 2000));
    let signals = mix(&[
        (&a, &[0.0, 3.5, 7.0]),
        (&b, &[2.2, 40.0, 20.0]),
        (&noise(3, 2000), &[50.0, 0.0, 9.0]),
    ]);
    let correlation = |i: usize, j: usize, lag: usize| -> f32 {
        signals[i][lag..]
            .iter()
            .zip(&signals[j])
            .map(|(x, y)| x * y)
            .sum()
    };
    let row = |i: usize| Vec::from_iter((0..2 * TAPS).map(|n| correlation(i, n / TAPS, n % TAPS)));
    let normal = DMatrix::from_fn(2 * TAPS, 2 * TAPS, |m, n| {
        match (m % TAPS).checked_sub(n % TAPS) {
            Some(lag) => correlation(n / TAPS, m / TAPS, lag),
            None => correlation(m / TAPS, n / TAPS, n % TAPS - m % TAPS),
        }
    });
    let exact = normal.lu().solve(&DVector::from_vec(row(2))).unwrap();
    let mut filters = [vec![0.0; 2 * TAPS]];
    block_toeplitz::solve(&[row(0), row(1)], vec![row(2)], &mut filters, 30);
    assert!(error_db(&filters[0], exact.as_slice()) < -60.0);
}

#[test]
fn the_fit_is_the_unmixing_filter_late_by_the_look_ahead() {
    // The first mic hears a talker and noise, and the second hears that noise five frames later.
    let (talker, hum) = (bursts(1, 12.0, RATE), bursts(2, 12.0, RATE));
    let mut mics = mix(&[(&hum, &[0.0, 5.0])]);
    mics[0]
        .iter_mut()
        .zip(talker)
        .for_each(|(sum, x)| *sum += x);
    let ahead = |bin: usize| Complex32::cis(TAU * 5.0 * (bin as f32 + 0.5) / 1024.0);
    let unmixing = Stack::from_bins((32, 2, 2), |bin, i, j| match (i, j) {
        (0, 1) => -ahead(bin),
        (1, 1) => ahead(bin),
        _ => f32::from(i == 0).into(),
    });
    let fitted = fit(&spectra(&mics, 1024), &unmixing, 20, &[&[], &[]], 10);
    let mut expected = vec![0.0; 1024];
    (expected[20], expected[512 + 15]) = (1.0, -1.0);
    let error_db = error_db(&fitted[0], &expected);
    assert!(error_db < -25.0, "{error_db}");
}

#[test]
fn at_48_khz_the_learnt_band_keeps_its_filter_and_the_high_band_nulls_the_other_talker() {
    let plan = Plan::new(&Settings::new(4, 48_000));
    let sources = [
        source(1, &[0.0, 0.5, 1.1, -0.4]),
        source(2, &[0.0, -0.6, 0.2, 0.9]),
    ];
    let mut learnt = vec![0.0; 4 * 256];
    learnt[plan.learnt_lookahead()] = 0.5;
    let rows = at_input_rate(&plan, &[0, 1, 2, 3], &[learnt.clone(), learnt], &sources);
    // The first output's response to a source, without the look-ahead.
    let response = |source: usize, hz: f32| -> Complex32 {
        let each = rows[0]
            .iter()
            .zip(&sources[source].tdoa.0)
            .flat_map(|(taps, delay)| {
                let first = 3.0 * delay - plan.lookahead_frames as f32;
                taps.iter().enumerate().map(move |(n, tap)| {
                    tap * Complex32::cis(-TAU * hz / 48e3 * (first + n as f32))
                })
            });
        each.sum()
    };
    for hz in [300.0, 3000.0, 6000.0] {
        assert!((response(1, hz) - 0.5).norm() < 0.01, "{hz}");
    }
    for hz in [9000.0, 12_000.0, 18_000.0] {
        assert!(
            (response(0, hz) - 1.0).norm() < 0.1 && response(1, hz).norm() < 0.1,
            "{hz}"
        );
    }
}
