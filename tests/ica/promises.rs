//! What holds for every method.

use unbabble::ica::*;

use crate::trial::*;

/// Those that unmix by one matrix.
fn unmixers() -> Vec<Method> {
    let masked = Dss {
        denoiser: Denoiser::VarianceMask(8),
        ..Dss::default()
    };
    vec![
        Method::Pca(Whitening::Principal),
        Method::FastIca(FastIca::default()),
        Method::Infomax(Infomax::default()),
        Method::Infomax(Infomax {
            mini_batches: true,
            ..Infomax::default()
        }),
        Method::Amica(Amica::default()),
        Method::Dss(Dss::default()),
        Method::Dss(masked),
        Method::Predictive(Predictive::default()),
    ]
}

fn all() -> Vec<Method> {
    let others = [
        Method::Pca(Whitening::Symmetric),
        Method::Amica(Amica { models: 2 }),
        Method::Deconvolve(Deconvolve::default()),
    ];
    unmixers().into_iter().chain(others).collect()
}

fn mixture(seed: u64, frames: usize) -> (Matrix, Matrix) {
    let mut random = Random::new(seed);
    let mixing = random.matrix(4, 4);
    (&mixing * random.four_sources(frames), mixing)
}

#[test]
fn results_repeat_and_the_model_gives_them_again() {
    let data = mixture(1, 3001).0.add_scalar(5.0);
    for method in all() {
        let [first, second] = [(); 2].map(|()| fit(&data, &method.clone().into()).unwrap());
        assert_eq!(first.sources, second.sources, "{method:?}");
        let again = first.model.apply(&data).unwrap();
        assert!(
            (again.samples - first.sources.samples).amax() < 1e-3,
            "{method:?}"
        );
        assert!(matches!(
            first.model.apply(&Matrix::zeros(3, 9)),
            Err(Error::OtherChannels { .. })
        ));
    }
}

#[test]
fn sources_have_unit_variance_and_mix_back_to_the_data() {
    let data = mixture(2, 2000).0.add_scalar(-3.0);
    for method in unmixers() {
        let Fit { sources, model, .. } = fit(&data, &method.clone().into()).unwrap();
        let sources = sources.samples.cast::<f64>();
        assert!(
            sources.column_variance().add_scalar(-1.0).amax() < 1e-3,
            "{method:?}"
        );
        let rebuilt = model.mixing() * sources + model.mean() * Matrix::repeat(1, 2000, 1.0);
        assert!((rebuilt - &data).amax() < 1e-3, "{method:?}");
    }
}

#[test]
fn a_model_separates_new_data() {
    let (data, mixing) = mixture(3, 5000);
    let fresh = Random::new(33).four_sources(700);
    let outputs = fit(&data, &Options::default())
        .unwrap()
        .model
        .apply(&(mixing * &fresh))
        .unwrap();
    for source in 0..4 {
        assert!(
            (0..4).any(|n| likeness_db(&row(&outputs.samples, n), &row(&fresh, source)) > 20.0)
        );
    }
}

#[test]
fn both_whitenings_are_white_and_pca_keeps_the_strongest() {
    let (data, _) = mixture(4, 2000);
    for whitening in [Whitening::Principal, Whitening::Symmetric] {
        let found = converged(&data, Method::Pca(whitening));
        let (white, matrix) = (found.sources.samples.cast::<f64>(), found.model.unmixing());
        assert!((&white * white.transpose() / 2000.0 - Matrix::identity(4, 4)).amax() < 1e-4);
        assert_eq!(
            (matrix - matrix.transpose()).amax() < 1e-4,
            whitening == Whitening::Symmetric
        );
    }
    let two = fit(
        &data,
        &Options {
            sources: Some(2),
            ..Method::Pca(Whitening::Principal).into()
        },
    )
    .unwrap();
    let strengths = data.singular_values() / 2000f64.sqrt();
    for n in 0..2 {
        assert!((two.model.mixing().column(n).norm() / strengths[n] - 1.0).abs() < 1e-4);
    }
}

#[test]
fn copied_and_silent_channels_are_named() {
    let (data, _) = mixture(5, 2000);
    let mut data = data.select_rows(&[0, 1, 0, 2, 3, 3]);
    data.row_mut(2).scale_mut(-0.3);
    data.row_mut(4).fill(0.1);
    for method in unmixers() {
        let found = fit(&data, &method.clone().into()).unwrap();
        assert_eq!(found.sources.samples.nrows(), 4);
        assert!(
            found
                .sources
                .samples
                .iter()
                .all(|sample| sample.is_finite())
        );
        let message = found.report.warnings[0].to_string();
        assert!(
            message.contains("channel 2 is a copy of channel 0")
                && message.contains("channel 4 is silent")
        );
        let refused = fit(
            &data,
            &Options {
                sources: Some(5),
                ..method.into()
            },
        );
        assert!(matches!(
            refused,
            Err(Error::TooFewSignals { wanted: 5, .. })
        ));
    }
}

#[test]
fn units_offsets_and_a_nearly_singular_mixing_change_nothing() {
    let mut random = Random::new(6);
    let (sources, plain) = (random.four_sources(5000), random.matrix(4, 4));
    let expected = worst_db(
        &fit(&(&plain * &sources), &Options::default()).unwrap(),
        &plain,
    );
    let scaled = |gains: [f64; 4]| Matrix::from_diagonal(&DVector::from_row_slice(&gains));
    let units = scaled([1e-9, 1.0, 1e7, 1e-3]) * &plain;
    let faint = plain.clone().qr().q() * scaled([1.0, 1.0, 1e-2, 1e-4]);
    for (mixing, offset) in [
        (units, 0.0),
        (faint, 0.0),
        (&plain * 1e-150, 0.0),
        (&plain * 1e150, 0.0),
        (plain, 1e9),
    ] {
        let found = fit(
            &(&mixing * &sources).add_scalar(offset),
            &Options::default(),
        )
        .unwrap();
        assert!(
            (worst_db(&found, &mixing) - expected).abs() < 0.5,
            "{mixing}"
        );
    }
}

#[test]
fn failure_to_converge_is_said() {
    let (data, _) = mixture(7, 2000);
    for method in all().into_iter().filter(|method| {
        !matches!(
            method,
            Method::Pca(_)
                | Method::Dss(Dss {
                    denoiser: Denoiser::Slow(_),
                    ..
                })
        )
    }) {
        let report = fit(
            &data,
            &Options {
                max_iterations: 1,
                tolerance: 1e-6,
                ..method.clone().into()
            },
        )
        .unwrap()
        .report;
        assert!(!report.convergence.converged, "{method:?}");
        assert!(
            report
                .warnings
                .contains(&Warning::NotConverged(report.convergence))
        );
    }
}

#[test]
fn bad_data_is_refused_with_its_cause() {
    let (mut data, _) = mixture(8, 1000);
    data[(2, 500)] = f64::NAN;
    for method in all() {
        let refusal = |data: &Matrix| fit(data, &method.clone().into()).unwrap_err();
        assert_eq!(
            refusal(&data),
            Error::NotFinite {
                channel: 2,
                frame: 500
            }
        );
        assert!(
            refusal(&Matrix::zeros(2, 1000))
                .to_string()
                .contains("silent")
        );
        assert_eq!(refusal(&Matrix::zeros(257, 300)), Error::Channels(257));
    }
    assert_eq!(
        Options::default().check(256, MAX_SAMPLES / 255),
        Err(Error::TooLarge)
    );
}

#[test]
fn odd_data_gives_finite_sources_or_an_error() {
    for seed in 0..60 {
        let mut random = Random::new(seed);
        let (channels, frames) = (
            random.0.usize(0..6),
            [0, 2, 7, 45, 320, 700][seed as usize % 6],
        );
        let draws: [fn(&mut Random) -> f64; 4] = [
            Random::sign,
            |random| f64::from(random.0.f64() < 0.02),
            |random| random.gaussian().powi(15),
            Random::gaussian,
        ];
        let data = Matrix::from_fn(channels, frames, |i, _| {
            draws[(i + seed as usize / 6) % 4](&mut random)
        });
        for method in all() {
            match fit(
                &data,
                &Options {
                    max_iterations: 30,
                    ..method.clone().into()
                },
            ) {
                Ok(found) => assert!(
                    found
                        .sources
                        .samples
                        .iter()
                        .all(|sample| sample.is_finite()),
                    "{method:?}, seed {seed}"
                ),
                Err(error) => assert_ne!(error, Error::Overflow, "{method:?}, seed {seed}"),
            }
        }
    }
}

#[test]
fn a_room_is_told_from_a_mixture_without_delays() {
    let options = Options {
        refuse_echo: true,
        ..Method::Pca(Whitening::Principal).into()
    };
    for (mics, radius_m, talkers, rate_hz) in [
        (2, 0.02, 2, 16_000),
        (4, 0.032, 3, 48_000),
        (2, 0.5, 2, 16_000),
        (6, 0.045, 1, 16_000),
    ] {
        let refusal = fit(&room(mics, radius_m, talkers, rate_hz), &options).err();
        assert_eq!(refusal, Some(Error::Echo), "{mics} mics, {radius_m} m");
    }
    let mut random = Random::new(9);
    let tones = [64, 40, 100].map(|period| {
        (0..50_000)
            .map(|t| f64::from((t + period / 3) % period))
            .collect()
    });
    for sources in [
        voices(2, 16_000),
        voices(6, 100_000),
        standardised(&tones),
        random.four_sources(9000),
    ] {
        let mixing = random.matrix(sources.nrows(), sources.nrows());
        assert!(fit(&(mixing * sources), &options).is_ok());
    }
}
