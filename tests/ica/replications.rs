//! What each method is known for. `--nocapture` prints the figures in `docs/ica.md`.

use std::sync::Arc;

use unbabble::ica::*;

use crate::trial::*;

const CONTRASTS: [Contrast; 3] = [Contrast::LogCosh, Contrast::Gaussian, Contrast::Kurtosis];

fn fastica(contrast: Contrast, decorrelation: Decorrelation) -> Method {
    Method::FastIca(FastIca {
        contrast,
        decorrelation,
    })
}

fn default() -> Method {
    Options::default().method
}

#[test]
fn fastica_reaches_the_accuracy_of_the_data_in_about_three_iterations() {
    for (contrast, start) in [0, 1]
        .into_iter()
        .flat_map(|start| CONTRASTS.map(|contrast| (contrast, start)))
    {
        let needed = (0..40).map(|seed| {
            let mut random = Random::new(seed);
            let mixing = random.matrix(4, 4);
            let data = &mixing * random.four_sources(1000);
            let options = Options {
                seed: start,
                ..fastica(contrast, Decorrelation::Symmetric).into()
            };
            let after = |max_iterations| {
                mean_db(
                    &fit(
                        &data,
                        &Options {
                            max_iterations,
                            ..options.clone()
                        },
                    )
                    .unwrap(),
                    &mixing,
                )
            };
            let best = after(500);
            assert!(best > 18.0, "{contrast:?}, seed {seed}: {best} dB");
            (1..)
                .find(|&iterations| after(iterations) > best - 1.0)
                .unwrap() as f64
        });
        let needed = mean(needed);
        println!(
            "fastica {contrast:?}, start {start}: within 1 dB of its best after {needed:.1} iterations"
        );
        // The default start costs a pass of its own. A random one is there for comparison.
        assert!(if start == 0 {
            needed + 1.0 <= 3.0
        } else {
            needed < 5.0
        });
    }
}

#[test]
fn with_four_outliers_kurtosis_does_worst() {
    let [log_cosh, gaussian, kurtosis] = CONTRASTS.map(|contrast| {
        mean((0..40).map(|seed| {
            let mut random = Random::new(seed);
            let mixing = random.matrix(4, 4).qr().q();
            let mut data = &mixing * random.four_sources(1000);
            for _ in 0..4 {
                data[random.0.usize(..4000)] = 10.0 * random.sign();
            }
            mean_db(
                &fit(&data, &fastica(contrast, Decorrelation::Symmetric).into()).unwrap(),
                &mixing,
            )
        }))
    });
    println!("outliers: log cosh {log_cosh:.1}, Gaussian {gaussian:.1}, kurtosis {kurtosis:.1} dB");
    assert!(kurtosis + 3.0 < log_cosh.min(gaussian));
}

#[test]
fn every_decorrelation_separates_and_the_symmetric_two_agree() {
    let mut random = Random::new(1);
    let mixing = random.matrix(4, 4);
    let data = &mixing * random.four_sources(60_000);
    for contrast in CONTRASTS {
        let fits = [
            Decorrelation::Symmetric,
            Decorrelation::Iterative,
            Decorrelation::Deflation,
        ]
        .map(|decorrelation| converged(&data, fastica(contrast, decorrelation)));
        for found in &fits {
            assert!(
                worst_db(found, &mixing) > 25.0,
                "{contrast:?}: {}",
                worst_db(found, &mixing)
            );
        }
        assert!((&fits[0].sources.samples - &fits[1].sources.samples).amax() < 1e-3);
    }
}

#[test]
fn infomax_separates_ten_voices() {
    let mixing = Random::new(2).matrix(10, 10);
    let data = &mixing * voices(10, 80_000);
    for (extended, mini_batches) in [(true, false), (false, false), (false, true), (true, true)] {
        let found = converged(
            &data,
            Method::Infomax(Infomax {
                extended,
                mini_batches,
            }),
        );
        let worst = worst_db(&found, &mixing);
        println!(
            "infomax, extended {extended}, mini-batches {mini_batches}: worst voice {worst:.1} dB, {:?}",
            found.report.convergence
        );
        assert!(worst > 20.0);
        assert_eq!(found.report.warnings, []);
    }
}

#[test]
fn only_extended_infomax_separates_sub_gaussian_sources() {
    for (seed, mini_batches) in (0..6).zip([false, true].into_iter().cycle()) {
        let mut random = Random::new(seed);
        let mixing = random.matrix(4, 4);
        let data = &mixing * random.four_sources(10_000);
        let extended = converged(
            &data,
            Method::Infomax(Infomax {
                extended: true,
                mini_batches,
            }),
        );
        assert!(worst_db(&extended, &mixing) > 25.0, "seed {seed}");
        let plain = fit(
            &data,
            &Method::Infomax(Infomax {
                extended: false,
                mini_batches,
            })
            .into(),
        )
        .unwrap();
        assert!(
            plain
                .report
                .warnings
                .iter()
                .any(|warning| matches!(warning, Warning::SubGaussian(_)))
        );
        // Newton steps start from FastICA, and may rest on its solution though that is unstable.
        assert!(!mini_batches || worst_db(&plain, &mixing) < 10.0);
    }
}

#[test]
fn amica_beats_fastica_on_skewed_and_bimodal_sources() {
    let draws: [fn(&mut Random) -> f64; 4] = [
        Random::exponential,
        |random| random.exponential() + random.exponential() + random.exponential(),
        |random| 2.0 * random.sign() + random.gaussian(),
        |random| f64::from(random.0.f64() < 0.25) * 4.0 + random.gaussian(),
    ];
    let trial = |seed| {
        let mut random = Random::new(seed);
        let mixing = random.matrix(4, 4);
        let data = &mixing * standardised(&draws.map(|draw| random.signal(5000, draw)));
        let amica = mean_db(&converged(&data, Method::Amica(Amica::default())), &mixing);
        let fastica = mean_db(&fit(&data, &Options::default()).unwrap(), &mixing);
        assert!(amica > fastica, "seed {seed}: {amica} against {fastica} dB");
        (amica, fastica)
    };
    let (amica, fastica): (Vec<_>, Vec<_>) = (0..8).map(trial).unzip();
    let (amica, fastica) = (mean(amica), mean(fastica));
    println!("skewed and bimodal: amica {amica:.1}, fastica {fastica:.1} dB");
    assert!(amica > fastica + 5.0);
}

#[test]
fn amica_says_which_mixing_holds_when() {
    for (seed, models) in [2, 2, 2, 2, 3, 3].into_iter().enumerate() {
        let (mut random, speech) = (Random::new(seed as u64), seed % 2 == 1);
        let sources = if speech {
            voices(3, 96_000)
        } else {
            random.four_sources(24_000)
        };
        let (size, frames) = sources.shape();
        // Rotations leave the covariance as it is, so only the densities tell them apart.
        let mut mixing = || {
            if seed == 2 {
                random.matrix(size, size).qr().q()
            } else {
                random.matrix(size, size)
            }
        };
        let mixings: Vec<_> = (0..models).map(|_| mixing()).collect();
        let truth = |frame: usize| (frame * 7 / frames) % models;
        let data = Matrix::from_fn(size, frames, |i, t| {
            mixings[truth(t)].row(i).tr_dot(&sources.column(t))
        });

        let found = converged(&data, Method::Amica(Amica { models }));
        let right = found
            .sources
            .labels
            .iter()
            .enumerate()
            .map(|(t, &label)| f64::from(usize::from(label) == truth(t)));
        let right = mean(right);
        let ratios = mixings.iter().enumerate().flat_map(|(n, mixing)| {
            ratios_db(&(found.model.unmixing().rows(n * size, size) * mixing))
        });
        let worst = ratios.fold(f64::MAX, f64::min);
        println!(
            "{models} mixings, speech {speech}: {:.1}% labelled, worst source {worst:.1} dB",
            100.0 * right
        );
        assert!(right > 0.95 && worst > 20.0);
        let rebuilt = found.model.mixing() * found.sources.samples.clone().cast::<f64>();
        assert!((rebuilt.column(77) + found.model.mean() - data.column(77)).amax() < 1e-3);
        assert_eq!(
            found.model.apply(&data).unwrap().labels,
            found.sources.labels
        );
    }
}

/// The first source that a denoiser finds, when `wanted` lies 20 dB under each of four others.
fn unburied_db(wanted: Vec<f64>, denoiser: Denoiser, decorrelation: Decorrelation) -> f64 {
    let (mut random, frames) = (Random::new(3), wanted.len());
    let mut rows = vec![
        wanted,
        random.signal(frames, Random::gaussian),
        random.signal(frames, Random::laplace),
    ];
    rows.extend([0.05, 0.3].map(|frequency| random.resonance(frames, frequency, 0.8)));
    let mut sources = standardised(&rows);
    sources.row_mut(0).scale_mut(0.1);
    let options = Options {
        sources: Some(1),
        ..Method::Dss(Dss {
            denoiser: denoiser.clone(),
            decorrelation,
        })
        .into()
    };
    let found = fit(&(random.matrix(5, 5) * &sources), &options).unwrap();
    assert!(
        found.report.convergence.converged,
        "{denoiser:?} {:?}",
        found.report
    );
    let likeness = likeness_db(&row(&found.sources.samples, 0), &row(&sources, 0));
    println!("dss {denoiser:?}, {decorrelation:?}: {likeness:.1} dB");
    likeness
}

#[test]
fn dss_recovers_a_source_20_db_under_others() {
    let mut random = Random::new(4);
    let slow = random.resonance(20_000, 0.002, 0.99);
    let hum = random.resonance(20_000, 0.15, 0.995);
    let bursts: Vec<f64> = (0..20_000)
        .map(|t| random.gaussian() * if t % 3000 < 700 { 1.0 } else { 0.1 })
        .collect();
    let smooth = Denoiser::Custom(Arc::new(|source: &mut [f32]| {
        for part in source.chunks_mut(25) {
            part.fill(part.iter().sum::<f32>() / part.len() as f32);
        }
    }));
    for decorrelation in [Decorrelation::Deflation, Decorrelation::Symmetric] {
        assert!(unburied_db(slow.clone(), Denoiser::Slow(None), decorrelation) > 25.0);
        assert!(unburied_db(slow.clone(), smooth.clone(), decorrelation) > 25.0);
        assert!(unburied_db(hum.clone(), Denoiser::Band(0.14, 0.16), decorrelation) > 25.0);
        assert!(unburied_db(bursts.clone(), Denoiser::VarianceMask(128), decorrelation) > 25.0);
    }
}

#[test]
fn predictive_separates_gaussian_sources_where_fastica_fails() {
    let (mut predictive, mut fastica) = (Vec::new(), Vec::new());
    for seed in 0..8 {
        let mut random = Random::new(seed);
        let mixing = random.matrix(4, 4);
        let data = &mixing
            * standardised(
                &[0.03, 0.1, 0.2, 0.35].map(|frequency| random.resonance(10_000, frequency, 0.7)),
            );
        let found = converged(&data, Method::Predictive(Predictive::default()));
        assert_eq!(found.report.warnings, []);
        predictive.push(worst_db(&found, &mixing));
        let failed = fit(&data, &Options::default()).unwrap();
        assert!(
            failed
                .report
                .warnings
                .iter()
                .any(|warning| matches!(warning, Warning::Gaussian(_)))
        );
        fastica.push(worst_db(&failed, &mixing));
    }
    assert!(
        predictive.iter().all(|&worst| worst > 20.0),
        "{predictive:?}"
    );
    let (predictive, fastica) = (mean(predictive), mean(fastica));
    println!(
        "Gaussian sources, the worst of each trial: predictive {predictive:.1}, fastica {fastica:.1} dB"
    );
    assert!(fastica < 5.0);
}

#[test]
fn predictive_says_when_the_spectra_are_alike() {
    let mut random = Random::new(5);
    let data = random.matrix(4, 4) * random.four_sources(5000);
    let found = fit(&data, &Method::Predictive(Predictive::default()).into()).unwrap();
    assert!(
        matches!(found.report.warnings[0], Warning::SameSpectrum(_)),
        "{:?}",
        found.report
    );
    assert_eq!(converged(&data, default()).report.warnings, []);
}

fn convolved(signal: &[f64], filter: &[f64]) -> Vec<f64> {
    let at = |t: usize| {
        filter
            .iter()
            .zip(signal[..=t].iter().rev())
            .map(|(a, b)| a * b)
            .sum()
    };
    (0..signal.len()).map(at).collect()
}

#[test]
fn deconvolve_undoes_a_25_tap_echo() {
    let sparse = |taps: &[(usize, f64)]| {
        let mut filter = vec![0.0; 25];
        taps.iter().for_each(|&(tap, gain)| filter[tap] = gain);
        filter
    };
    let echoes = [
        ("decaying", (0..25).map(|tap| 0.85f64.powi(tap)).collect()),
        (
            "reflections",
            sparse(&[(0, 1.0), (7, 0.4), (15, -0.3), (24, 0.2)]),
        ),
        ("louder echo", sparse(&[(0, 0.5), (24, 1.0)])),
    ];
    for (name, echo) in echoes {
        for (shape, draw) in [
            ("Laplace", Random::laplace as fn(&mut Random) -> f64),
            ("binary", Random::sign),
        ] {
            let source = Random::new(6).signal(50_000, draw);
            let found = converged(
                &standardised(&[convolved(&source, &echo)]),
                Method::Deconvolve(Deconvolve::default()),
            );
            let output = row(&found.sources.samples, 0);
            let likeness = (0..25)
                .map(|lag| likeness_db(&output[lag..], &source[..source.len() - lag]))
                .fold(f64::MIN, f64::max);
            println!(
                "deconvolve {name}, {shape}: {likeness:.1} dB, {:?}",
                found.report.convergence
            );
            assert!(likeness > 18.0);
        }
    }
}

#[test]
fn deconvolve_whitens_speech_and_finds_a_delay() {
    let (speech, mut random) = (row(&voices(1, 48_000), 0), Random::new(7));
    let mut delayed = |frames: f64| {
        let tap = |n: u8| {
            let angle = std::f64::consts::PI * (f64::from(n) - frames) + 1e-9;
            angle.sin() / angle * (-(angle / 50.0).powi(2)).exp()
        };
        let heard = convolved(&speech, &(0..150).map(tap).collect::<Vec<_>>());
        heard
            .iter()
            .map(|sample| sample + 0.02 * random.gaussian())
            .collect()
    };
    let rows = [
        delayed(60.0),
        delayed(97.0),
        delayed(47.6),
        row(&voices(2, 48_000), 1),
    ];
    let found = converged(
        &standardised(&rows),
        Method::Deconvolve(Deconvolve::default()),
    );
    println!("delays of 37 and -12.4: {:?}", found.report.delays);
    let [Some(0.0), Some(later), Some(earlier), None] = found.report.delays[..] else {
        panic!("{:?}", found.report);
    };
    assert!((later - 37.0).abs() < 0.1 && (earlier + 12.4).abs() < 0.1);

    let strongest = |signal: &[f64]| {
        let at = |lag: usize| mean(signal.iter().zip(&signal[lag..]).map(|(a, b)| a * b)).abs();
        (1..100).map(at).fold(0.0, f64::max) / at(0)
    };
    let (before, after) = (
        strongest(&rows[0]),
        strongest(&row(&found.sources.samples, 0)),
    );
    println!("largest autocorrelation: {before:.2} before, {after:.2} after");
    assert!(before > 0.8 && after < 0.2);
}
