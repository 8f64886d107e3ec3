//! `unbabble ica`.

mod args;
mod input;
mod messages;
mod output;

use serde_json::{Value, json};

use super::{Failure, note, progress_bar};
use crate::ica::{DMatrix, Fit};
pub use args::Args;
use input::{Input, is_table};
use output::Output;

/// Stretches of a switching mixture that the summary lists.
const STRETCHES_SHOWN: usize = 20;

pub fn run(args: Args) -> Result<(), Failure> {
    args.check()?;
    let output = Output::new(&args)?;
    let input = Input::read(&args)?;
    let (channels, rate_hz) = (input.channels.clone(), input.rate_hz);
    if channels.len() == 1 && args.method != args::Method::Deconvolve {
        return Err(Failure::input(
            "there is one channel, and unmixing needs a channel for each source",
        ));
    }
    let spinner = (!args.quiet).then(|| progress_bar(None));
    let fitted = input.fit(&args.options(rate_hz, !is_table(&args.input)));
    drop(spinner);
    let fit = fitted.map_err(|error| messages::failure(error, &channels))?;

    let warnings: Vec<String> = fit
        .report
        .warnings
        .iter()
        .map(|warning| messages::warning(warning.clone(), &channels))
        .collect();
    let convergence = fit.report.convergence;
    let report = json!({
        "method": args.method.name(),
        "channels": channels,
        "converged": convergence.converged,
        "iterations": convergence.iterations,
        "change": convergence.change,
        "warnings": warnings,
        "gain": output.gain(&fit.sources),
        "mean": fit.model.mean().as_slice(),
        "unmixing": rows(fit.model.unmixing()),
        "mixing": rows(fit.model.mixing()),
        "stretches": stretches(&fit).map(|(start, end, model)| json!({"start": start, "end": end, "model": model})).collect::<Value>(),
        "filters": fit.model.filters(),
        "delays": fit.report.delays,
    });
    output.write(&fit.sources, rate_hz.unwrap_or(1), &report.to_string())?;
    if !args.quiet {
        summarise(&args, &fit, &channels);
    }
    warnings
        .iter()
        .for_each(|warning| note(format_args!("warning: {warning}")));
    Ok(())
}

fn summarise(args: &Args, fit: &Fit, channels: &[usize]) {
    let (sources, convergence) = (fit.sources.samples.nrows(), fit.report.convergence);
    let (place, method, plural) = (
        args.output.display(),
        args.method.name(),
        if sources == 1 { "" } else { "s" },
    );
    let outcome = match (convergence.converged, convergence.iterations) {
        (false, _) => ", not converged".to_owned(),
        (true, 0) => String::new(),
        (true, iterations) => format!(", converged at iteration {iterations}"),
    };
    note(format_args!(
        "{place}: {sources} source{plural} by {method}{outcome}"
    ));
    for (n, (start, end, model)) in stretches(fit).enumerate().take(STRETCHES_SHOWN + 1) {
        match n {
            STRETCHES_SHOWN => note("and more, which --report lists"),
            _ => note(format_args!("frames {start} to {}: model {model}", end - 1)),
        }
    }
    for (channel, delay) in channels.iter().zip(&fit.report.delays).skip(1) {
        let first = channels[0];
        match delay {
            Some(frames) => note(format_args!(
                "channel {channel}: a delay of {frames:.2} frames after channel {first}"
            )),
            None => note(format_args!(
                "channel {channel}: nothing in common with channel {first}"
            )),
        }
    }
}

/// Each run of one model: its first frame, the frame after its last, and the model.
fn stretches(fit: &Fit) -> impl Iterator<Item = (usize, usize, u8)> {
    fit.sources
        .labels
        .chunk_by(|a, b| a == b)
        .scan(0, |end, run| {
            *end += run.len();
            Some((*end - run.len(), *end, run[0]))
        })
}

fn rows(matrix: &DMatrix<f64>) -> Vec<Vec<f64>> {
    matrix
        .row_iter()
        .map(|row| row.iter().copied().collect())
        .collect()
}
