//! What to fit, and the checks that need only the data's shape.

use super::methods::switching::fewest_frames;
use super::methods::{Amica, Deconvolve, Dss, FastIca, Infomax, Predictive};
use super::report::{Error, MAX_CHANNELS, MAX_SAMPLES, require};
use super::whiten::Whitening;

/// A method, with its own options. `docs/ica.md` says which suits which data.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Method {
    /// Whitening alone.
    Pca(Whitening),
    /// The quickest separation of non-Gaussian sources, and the default.
    FastIca(FastIca),
    /// Maximum likelihood under a fixed density.
    Infomax(Infomax),
    /// Maximum likelihood under learnt densities, with one mixing or several.
    Amica(Amica),
    /// The sources that a denoiser keeps.
    Dss(Dss),
    /// Sources with different spectra, Gaussian or not.
    Predictive(Predictive),
    /// A filter for each channel, and the delays between channels.
    Deconvolve(Deconvolve),
}

/// What [`fit`](super::fit) does.
#[derive(Clone, Debug)]
pub struct Options {
    /// The method.
    pub method: Method,
    /// By default, as many as the data holds. Fewer are sought in the strongest principal
    /// components, except by [`Method::Dss`], which searches all.
    pub sources: Option<usize>,
    /// Steps after which the fit is given up: 500 by default.
    pub max_iterations: usize,
    /// The [`change`](super::Convergence::change) at which the fit ends: 0.001 by default, or -60 dB.
    pub tolerance: f64,
    /// Any but 0 picks a random start. The same data and options always give the same result.
    pub seed: u64,
    /// Makes delays between the channels an [`Error::Echo`], not a warning.
    pub refuse_echo: bool,
}

impl Default for Options {
    fn default() -> Self {
        Method::FastIca(FastIca::default()).into()
    }
}

impl From<Method> for Options {
    fn from(method: Method) -> Self {
        Self {
            method,
            sources: None,
            max_iterations: 500,
            tolerance: 1e-3,
            seed: 0,
            refuse_echo: false,
        }
    }
}

impl Options {
    /// Whether data of this shape can be fitted. [`fit`](super::fit) asks too.
    pub fn check(&self, channels: usize, frames: usize) -> Result<(), Error> {
        if !(1..=MAX_CHANNELS).contains(&channels) {
            return Err(Error::Channels(channels));
        }
        let sources = self.sources.unwrap_or(channels);
        require(
            (1..=channels).contains(&sources),
            format_args!("{channels} channels give from 1 to {channels} sources, not {sources}"),
        )?;
        require(self.max_iterations > 0, "at least one iteration is needed")?;
        require(
            self.tolerance > 0.0 && self.tolerance < 1.0,
            "the tolerance must be between 0 and 1",
        )?;
        let keeps_all = |what: &str| {
            require(
                sources == channels,
                format_args!("{what} keeps every channel: leave out the number of sources"),
            )
        };
        let (mut outputs, mut needed) = (channels, channels + 1);
        match &self.method {
            Method::Pca(Whitening::Symmetric) => keeps_all("symmetric whitening")?,
            Method::Amica(Amica { models }) => {
                require((1..=8).contains(models), "there can be from 1 to 8 models")?;
                outputs = outputs.max(models * sources);
                needed = needed.max(models * fewest_frames(sources));
            }
            Method::Dss(dss) => dss.check(frames)?,
            Method::Predictive(Predictive { order }) => {
                require((1..=256).contains(order), "the order must be from 1 to 256")?;
                needed = needed.max(4 * order);
            }
            Method::Deconvolve(deconvolve) => {
                keeps_all("deconvolution")?;
                let reach = deconvolve.reach(frames);
                require(
                    (1..=1024).contains(&reach),
                    "the reach must be from 1 to 1024 frames",
                )?;
                needed = 8 * reach;
            }
            Method::Pca(_) | Method::FastIca(_) | Method::Infomax(_) => {}
        }
        if frames.saturating_mul(outputs) > MAX_SAMPLES {
            Err(Error::TooLarge)
        } else if frames < needed {
            Err(Error::TooShort {
                frames,
                channels,
                needed,
            })
        } else {
            Ok(())
        }
    }
}
