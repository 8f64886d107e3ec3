//! Runs a method from end to end: whitening, the method itself, and the checks on its result.

use nalgebra::{DMatrix, Scalar};

use super::algebra::Matrices;
use super::echo::has_echo;
use super::methods::amica::{self, Density};
use super::methods::predictive::Lagged;
use super::methods::{Amica, FastIca, deconvolve, switching};
use super::model::{Model, Sources, Stage, stacked};
use super::options::{Method, Options};
use super::real::{Matrix, identity, right_inverse};
use super::report::{Convergence, Error, Redundancy, Report, Stop, Warning};
use super::rules::normalise;
use super::signals::Signals;
use super::whiten::{Levels, White, Whitening, polarities};

/// The result of [`fit`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fit {
    /// The data, separated.
    pub sources: Sources,
    /// The matrices, which also apply to new data.
    pub model: Model,
    /// Whether to trust the result.
    pub report: Report,
}

/// Finds the sources in `data`, which has a row for each channel and a column for each frame.
///
/// That is the order of interleaved audio. Sources come strongest first, and each is positive in the
/// channel that has most of it. A fit that does not converge is no error: see its [`Report`].
pub fn fit<T: Scalar + Copy + Into<f64>>(
    data: &DMatrix<T>,
    options: &Options,
) -> Result<Fit, Error> {
    options.check(data.nrows(), data.ncols())?;
    let stop = Stop {
        iterations: options.max_iterations,
        tolerance: options.tolerance,
    };
    let mut fit = if let Method::Deconvolve(method) = options.method {
        let levels = Levels::of(data)?;
        filter(levels.scale(data), levels, method.reach(data.ncols()), stop)?
    } else {
        let kept = match options.method {
            Method::Pca(Whitening::Symmetric) => Some(data.nrows()),
            Method::Dss(_) => None,
            _ => options.sources,
        };
        unmix(White::new(data, kept)?, options, stop)?
    };
    let mut entries = fit.model.unmixing.iter().chain(&fit.model.mixing);
    if !entries.all(|entry| entry.is_finite()) {
        return Err(Error::Overflow);
    }
    if !fit.report.convergence.converged {
        fit.report
            .warnings
            .push(Warning::NotConverged(fit.report.convergence));
    }
    Ok(fit)
}

fn unmix(white: White, options: &Options, stop: Stop) -> Result<Fit, Error> {
    let (signals, seed) = (&white.signals, options.seed);
    let sources = options.sources.unwrap_or(signals.rows);
    let mut warnings = Vec::new();
    if let Some(redundancy) = white.redundancy.clone() {
        if sources > redundancy.rank {
            return Err(Error::TooFewSignals {
                wanted: sources,
                redundancy,
            });
        }
        warnings.push(Warning::Redundant(redundancy));
    }
    if has_echo(signals) {
        if options.refuse_echo {
            return Err(Error::Echo);
        }
        warnings.push(Warning::Echo);
    }
    let in_order = |(w, convergence)| (strongest_first(&white, &w), convergence);
    let (w, convergence) = match &options.method {
        Method::Pca(Whitening::Symmetric) => (white.symmetric(), Convergence::EXACT),
        Method::Pca(Whitening::Principal) | Method::Deconvolve(_) => {
            (identity(sources), Convergence::EXACT)
        }
        Method::FastIca(method) => in_order(method.fit(signals, stop, seed)),
        Method::Infomax(method) => in_order(method.fit(signals, stop, seed)),
        Method::Amica(Amica { models: 1 }) => {
            let mut w = FastIca::rough(signals, seed);
            let convergence =
                amica::refine(signals, &mut w, &mut vec![Density::new(); sources], stop);
            in_order((w, convergence))
        }
        Method::Amica(Amica { models }) => return Ok(switch(white, *models, stop, seed, warnings)),
        Method::Dss(method) => {
            let (w, convergence) = method.fit(signals, sources, stop, seed);
            (
                w.times(&polarities(&(&white.colourer * w.transpose()))),
                convergence,
            )
        }
        Method::Predictive(method) => {
            let mut lagged = Lagged::new(signals, method.order);
            let (w, convergence) = in_order(lagged.fit(stop));
            let alike = lagged.alike(&w, signals.frames);
            warnings.extend((!alike.is_empty()).then_some(Warning::SameSpectrum(alike)));
            (w, convergence)
        }
    };
    let mut outputs = white.signals;
    outputs.transform(&w);
    warnings.extend(doubts_about_shapes(&outputs, &options.method));
    Ok(Fit {
        sources: Stage::Nothing.finish(outputs),
        model: Model {
            mean: white.mean,
            mixing: white.colourer * right_inverse(&w),
            unmixing: w * white.whitener,
            stage: Stage::Nothing,
        },
        report: Report::new(convergence, warnings),
    })
}

/// Fixes what the data leaves open: the sources' scales, signs and order.
fn strongest_first(white: &White, w: &Matrix) -> Matrix {
    let w = normalise(w);
    let mixing = &white.colourer / white.colourer.amax() * right_inverse(&w);
    let mut order: Vec<usize> = (0..w.nrows()).collect();
    order.sort_by(|&a, &b| mixing.column(b).norm().total_cmp(&mixing.column(a).norm()));
    w.times(&polarities(&mixing)).select_rows(&order)
}

/// Methods that go by the shape of a density can converge and still have separated nothing.
fn doubts_about_shapes(outputs: &Signals, method: &Method) -> Vec<Warning> {
    let plain = match method {
        Method::Infomax(infomax) => !infomax.extended,
        Method::FastIca(_) | Method::Amica(_) => false,
        _ => return Vec::new(),
    };
    // Three standard errors of a Gaussian's kurtosis, and twice those of its skewness.
    let chance = (3.0 * (24.0 / outputs.frames as f64).sqrt()).max(0.2);
    let moments = outputs.higher_moments();
    let those = |test: &dyn Fn(f64, f64) -> bool| -> Vec<usize> {
        (0..outputs.rows)
            .filter(|&n| test(moments[n][0], moments[n][1] - 3.0))
            .collect()
    };
    let gaussian =
        those(&|skewness, kurtosis| skewness.abs() < chance / 2.0 && kurtosis.abs() < chance);
    let flat = those(&|_, kurtosis| kurtosis < -chance);

    let doubts = [
        (gaussian.len() > 1).then_some(Warning::Gaussian(gaussian)),
        (plain && !flat.is_empty()).then_some(Warning::SubGaussian(flat)),
    ];
    doubts.into_iter().flatten().collect()
}

fn switch(white: White, models: usize, stop: Stop, seed: u64, warnings: Vec<Warning>) -> Fit {
    let (regimes, convergence) = switching::fit(&white.signals, models, stop, seed);
    let mixings = regimes
        .iter()
        .map(|regime| (&white.colourer * right_inverse(&regime.w)).transpose());
    let model = Model {
        mean: white.mean,
        mixing: stacked(mixings).transpose(),
        unmixing: stacked(regimes.iter().map(|regime| &regime.w * &white.whitener)),
        stage: Stage::Switch {
            whitener: white.whitener,
            regimes,
        },
    };

    Fit {
        sources: model.stage.finish(white.signals),
        model,
        report: Report::new(convergence, warnings),
    }
}

fn filter(signals: Signals, levels: Levels, reach: usize, stop: Stop) -> Result<Fit, Error> {
    let (gains, channels) = (levels.gains(), signals.rows);
    let constant: Vec<usize> = (0..channels).filter(|&n| gains[n] == 0.0).collect();
    if !constant.is_empty() {
        let redundancy = Redundancy {
            channels,
            rank: channels - constant.len(),
            constant,
            copies: Vec::new(),
        };
        return Err(Error::TooFewSignals {
            wanted: channels,
            redundancy,
        });
    }
    let (first, mut filters) = (signals.row(0), Vec::new());
    let mut report = Report::new(Convergence::EXACT, Vec::new());
    for channel in 0..channels {
        let signal = signals.row(channel);
        let (filter, convergence) = deconvolve::fit(&signal, reach, stop)?;
        filters.push(filter);
        report.convergence = report.convergence.worst(convergence);
        report.delays.push(match channel {
            0 => Some(0.0),
            _ => deconvolve::delay(&first, &signal, &filters[0]),
        });
    }
    let model = Model {
        mean: levels.mean,
        unmixing: Matrix::from_diagonal(&gains),
        mixing: Matrix::from_diagonal(&levels.reach),
        stage: Stage::Filters(filters),
    };
    Ok(Fit {
        sources: model.stage.finish(signals),
        model,
        report,
    })
}
