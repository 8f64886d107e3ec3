//! `ica_peers METHOD CHANNELS FILE` separates interleaved `f32` samples, and prints the processor
//! seconds that took and then the unmixing matrix, row by row.

use std::error::Error;

use linfa::prelude::{DatasetBase, Fit, Predict};
use linfa_ica::fast_ica::FastIca;
use ndarray::Array2;
use unbabble::ica::{DMatrix, Infomax, Method, Options, fit};

fn processor_seconds() -> f64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is valid for writing.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, method, channels, path] = &arguments[..] else {
        return Err("usage: ica_peers fastica|infomax|linfa CHANNELS FILE".into());
    };
    let (channels, bytes): (usize, _) = (channels.parse()?, std::fs::read(path)?);
    let samples: Vec<f32> = bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(f32::from_le_bytes)
        .collect();
    let frames = samples.len() / channels;

    let (seconds, unmixing): (f64, Vec<f64>) = if method == "linfa" {
        let data = DatasetBase::from(Array2::from_shape_vec((frames, channels), samples)?);
        let start = processor_seconds();
        let model = FastIca::params().random_state(0).fit(&data)?;
        std::hint::black_box(model.predict(data.records()));
        let seconds = processor_seconds() - start;
        // It keeps its matrix to itself.
        let columns = model.predict(&Array2::eye(channels))
            - model.predict(&Array2::zeros((channels, channels)));
        (
            seconds,
            columns.t().iter().map(|&entry| entry.into()).collect(),
        )
    } else {
        let options = match method.as_str() {
            "infomax" => Method::Infomax(Infomax::default()).into(),
            _ => Options::default(),
        };
        let data = DMatrix::from_vec(channels, frames, samples);
        let start = processor_seconds();
        let found = fit(&data, &options)?;
        let seconds = processor_seconds() - start;
        eprintln!("{:?}", found.report);
        (
            seconds,
            found.model.unmixing().transpose().as_slice().to_vec(),
        )
    };
    println!("{seconds}");
    unmixing.iter().for_each(|entry| println!("{entry}"));
    Ok(())
}
