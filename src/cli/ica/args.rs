//! The flags of `unbabble ica`, and the options that they stand for.

use std::path::PathBuf;

use clap::ValueEnum;

use crate::cli::Failure;
use crate::files::table::Decimal;
use crate::ica::{self, Options};

#[derive(clap::Args)]
pub struct Args {
    /// A WAV or FLAC file, or a table (.csv, .tsv or .txt) with a column for each channel
    #[arg(value_name = "IN")]
    pub input: PathBuf,

    /// A .wav or .csv file, for one channel per source, or a folder
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,

    /// How sources are told apart
    #[arg(long, value_enum, value_name = "NAME", default_value_t = Method::Fastica)]
    pub method: Method,

    /// How many sources to give [default: as many as the channels hold]
    #[arg(long, value_name = "N")]
    sources: Option<usize>,

    /// The channels or columns to use, counted from 0
    #[arg(long, value_name = "0,1,2", value_delimiter = ',')]
    pub channels: Option<Vec<usize>>,

    /// A table's rows per second [default: 1, so that frequencies are in cycles per row]
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub rate: Option<u32>,

    /// A table's decimal mark, where its numbers leave that open
    #[arg(long, value_enum, value_name = "MARK")]
    pub decimal: Option<Decimal>,

    /// Write the matrices and how the fit went as JSON, to a file or to standard output (-)
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,

    /// Go on even if the input is a room recording, which no method here can separate
    #[arg(long)]
    anyway: bool,

    /// Steps after which the fit is given up
    #[arg(long, value_name = "N", default_value_t = Options::default().max_iterations)]
    max_iterations: usize,

    /// The change per step at which the fit ends
    #[arg(long, value_name = "X", default_value_t = Options::default().tolerance)]
    tolerance: f64,

    /// Picks another start
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// Replace existing output. The input is never replaced
    #[arg(short, long)]
    pub force: bool,

    /// Print only warnings and errors
    #[arg(short, long)]
    pub quiet: bool,

    #[command(flatten)]
    tuning: Tuning,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Options of one method")]
struct Tuning {
    /// pca: the white signals nearest to the channels, not the principal components
    #[arg(long)]
    symmetric: bool,

    /// fastica: what measures the distance from Gaussian [default: logcosh]
    #[arg(long, value_enum)]
    contrast: Option<Contrast>,

    /// fastica, dss: what keeps the outputs apart [default: symmetric; deflation for dss]
    #[arg(long, value_enum)]
    decorrelation: Option<Decorrelation>,

    /// infomax: the 1995 form, which takes every source to be super-Gaussian
    #[arg(long)]
    plain: bool,

    /// infomax: plain steps on small batches, not Newton-scaled steps on all the data
    #[arg(long)]
    mini_batches: bool,

    /// amica: fit M mixings that take turns, and say which holds when [default: 1]
    #[arg(long, value_name = "M")]
    models: Option<usize>,

    /// dss: seek sources below this frequency [default: the slowest in the data]
    #[arg(long, value_name = "HZ", group = "denoiser")]
    slow: Option<f64>,

    /// dss: seek sources between two frequencies
    #[arg(long, value_name = "LOW,HIGH", group = "denoiser", value_parser = band)]
    band: Option<(f64, f64)>,

    /// dss: seek sources that come and go, judging their variance over this many frames
    #[arg(long, value_name = "FRAMES", group = "denoiser")]
    variance_mask: Option<usize>,

    /// predictive: the past frames that each prediction uses [default: 10]
    #[arg(long, value_name = "FRAMES")]
    order: Option<usize>,

    /// deconvolve: how far each filter reaches back and ahead [default: 32 to 256, by length]
    #[arg(long, value_name = "FRAMES")]
    reach: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Method {
    /// Whiten, and reduce to the strongest components
    Pca,
    /// Non-Gaussian sources, quickly
    Fastica,
    /// Peaked sources such as voices, more exactly
    Infomax,
    /// Skewed or bimodal sources, or a mixing that switches
    Amica,
    /// Sources that are slow, lie in a band, or come and go
    Dss,
    /// Sources with different spectra, even Gaussian ones
    Predictive,
    /// Undo a filter on each channel, and find the delays between channels
    Deconvolve,
}

#[derive(Clone, Copy, ValueEnum)]
enum Contrast {
    Logcosh,
    Gaussian,
    Kurtosis,
}

#[derive(Clone, Copy, ValueEnum)]
enum Decorrelation {
    Symmetric,
    Iterative,
    Deflation,
}

fn band(text: &str) -> Result<(f64, f64), &'static str> {
    let edges = text
        .split_once(',')
        .and_then(|(low, high)| low.trim().parse().ok().zip(high.trim().parse().ok()));
    edges.ok_or("give two frequencies, such as 8,12")
}

impl Method {
    pub fn name(self) -> String {
        self.to_possible_value()
            .map(|value| value.get_name().to_owned())
            .unwrap_or_default()
    }
}

impl Args {
    /// Refuses a flag that the method would ignore.
    pub fn check(&self) -> Result<(), Failure> {
        use Method::*;
        let given = &self.tuning;
        let flags: [(_, _, &[Method]); 11] = [
            ("symmetric", given.symmetric, &[Pca]),
            ("contrast", given.contrast.is_some(), &[Fastica]),
            (
                "decorrelation",
                given.decorrelation.is_some(),
                &[Fastica, Dss],
            ),
            ("plain", given.plain, &[Infomax]),
            ("mini-batches", given.mini_batches, &[Infomax]),
            ("models", given.models.is_some(), &[Amica]),
            ("slow", given.slow.is_some(), &[Dss]),
            ("band", given.band.is_some(), &[Dss]),
            ("variance-mask", given.variance_mask.is_some(), &[Dss]),
            ("order", given.order.is_some(), &[Predictive]),
            ("reach", given.reach.is_some(), &[Deconvolve]),
        ];
        match flags
            .iter()
            .find(|(_, given, methods)| *given && !methods.contains(&self.method))
        {
            Some((flag, _, methods)) => Err(Failure::usage(format!(
                "--{flag} needs --method {}",
                methods[0].name()
            ))),
            None => Ok(()),
        }
    }

    pub fn options(&self, rate_hz: Option<u32>, is_audio: bool) -> Options {
        Options {
            method: self
                .tuning
                .method(self.method, rate_hz.map_or(1.0, f64::from)),
            sources: self.sources,
            max_iterations: self.max_iterations,
            tolerance: self.tolerance,
            seed: self.seed,
            // Sensors often lag each other a little, and whitening claims to separate nothing.
            refuse_echo: is_audio && !self.anyway && self.method != Method::Pca,
        }
    }
}

impl Tuning {
    fn method(&self, method: Method, rate_hz: f64) -> ica::Method {
        let decorrelation = self.decorrelation.map(|kind| match kind {
            Decorrelation::Symmetric => ica::Decorrelation::Symmetric,
            Decorrelation::Iterative => ica::Decorrelation::Iterative,
            Decorrelation::Deflation => ica::Decorrelation::Deflation,
        });
        match method {
            Method::Pca if self.symmetric => ica::Method::Pca(ica::Whitening::Symmetric),
            Method::Pca => ica::Method::Pca(ica::Whitening::Principal),
            Method::Fastica => ica::Method::FastIca(ica::FastIca {
                contrast: match self.contrast {
                    None | Some(Contrast::Logcosh) => ica::Contrast::LogCosh,
                    Some(Contrast::Gaussian) => ica::Contrast::Gaussian,
                    Some(Contrast::Kurtosis) => ica::Contrast::Kurtosis,
                },
                decorrelation: decorrelation.unwrap_or_default(),
            }),
            Method::Infomax => ica::Method::Infomax(ica::Infomax {
                extended: !self.plain,
                mini_batches: self.mini_batches,
            }),
            Method::Amica => ica::Method::Amica(
                self.models
                    .map(|models| ica::Amica { models })
                    .unwrap_or_default(),
            ),
            Method::Dss => ica::Method::Dss(ica::Dss {
                denoiser: match (self.band, self.variance_mask) {
                    (Some((low, high)), _) => ica::Denoiser::Band(low / rate_hz, high / rate_hz),
                    (_, Some(frames)) => ica::Denoiser::VarianceMask(frames),
                    _ => ica::Denoiser::Slow(self.slow.map(|hz| hz / rate_hz)),
                },
                decorrelation: decorrelation.unwrap_or(ica::Dss::default().decorrelation),
            }),
            Method::Predictive => ica::Method::Predictive(
                self.order
                    .map(|order| ica::Predictive { order })
                    .unwrap_or_default(),
            ),
            Method::Deconvolve => ica::Method::Deconvolve(ica::Deconvolve { reach: self.reach }),
        }
    }
}
