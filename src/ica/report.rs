//! What a fit says about itself, and why one is refused.

use std::fmt::{self, Display};

/// The most channels that data may have.
pub const MAX_CHANNELS: usize = 256;

/// The most samples, over all channels, that can be fitted at once.
pub const MAX_SAMPLES: usize = 1 << 29;

/// How a fit went.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// Whether the iteration came to rest.
    pub convergence: Convergence,
    /// Reasons to distrust the result.
    pub warnings: Vec<Warning>,
    /// From `deconvolve`: the frames by which each channel lags the first, if they have a sound in common.
    pub delays: Vec<Option<f64>>,
}

impl Report {
    pub(super) fn new(convergence: Convergence, warnings: Vec<Warning>) -> Self {
        Self {
            convergence,
            warnings,
            delays: Vec::new(),
        }
    }
}

/// Whether an iteration came to rest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Convergence {
    /// Whether `change` fell to the tolerance.
    pub converged: bool,
    /// Steps on the whole data. By deflation, those of the source that took most.
    pub iterations: usize,
    /// The largest share of one source that the last full step added to another.
    pub change: f64,
}

impl Convergence {
    /// Of a result that needs no iteration.
    pub(super) const EXACT: Self = Self {
        converged: true,
        iterations: 0,
        change: 0.0,
    };

    /// Of two fits taken together.
    pub(super) fn worst(self, other: Self) -> Self {
        Self {
            converged: self.converged && other.converged,
            iterations: self.iterations.max(other.iterations),
            change: self.change.max(other.change),
        }
    }
}

/// When to end an iteration.
#[derive(Clone, Copy)]
pub(super) struct Stop {
    pub iterations: usize,
    pub tolerance: f64,
}

impl Stop {
    pub fn judge(self, iterations: usize, change: f64) -> Convergence {
        Convergence {
            converged: change <= self.tolerance,
            iterations,
            change,
        }
    }
}

/// A reason to distrust a result. Channels and sources are counted from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// The iteration did not come to rest.
    #[error(
        "no convergence after {} iterations (the last change was {:.1e}): the sources may still be mixed. \
         Allow more iterations, ask for fewer sources or try another method", .0.iterations, .0.change
    )]
    NotConverged(Convergence),
    /// There are fewer sources than channels.
    #[error("{0}")]
    Redundant(Redundancy),
    /// These sources have no shape to tell them apart by.
    #[error(
        "sources {} look Gaussian, so they may be any mixture of each other. \
         If they are noise, ask for fewer sources; if their spectra differ, use the method `predictive`", list(.0)
    )]
    Gaussian(Vec<usize>),
    /// Plain Infomax met sources that it cannot separate.
    #[error("sources {} are flatter than a Gaussian, which only the extended form separates", list(.0))]
    SubGaussian(Vec<usize>),
    /// These sources have no spectrum to tell them apart by.
    #[error(
        "sources {} have nearly the same spectrum as another, so they may still be mixed: try the method `fastica`", list(.0)
    )]
    SameSpectrum(Vec<usize>),
    /// The channels are delayed against each other.
    #[error("{ECHO}")]
    Echo,
}

const ECHO: &str = "the channels hear the same sound with delays or echoes, as microphones in a room do, \
    and no unmixing matrix can undo that";

/// Why data holds fewer independent signals than channels.
#[derive(Clone, Debug, PartialEq)]
pub struct Redundancy {
    /// The channels.
    pub channels: usize,
    /// The independent signals.
    pub rank: usize,
    /// Channels that never change.
    pub constant: Vec<usize>,
    /// Channels that are an earlier one but for gain and offset, each with that one.
    pub copies: Vec<(usize, usize)>,
}

impl Display for Redundancy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { channels, rank, .. } = *self;
        if rank == 0 {
            return write!(f, "every channel is silent or constant");
        }
        let constant = self
            .constant
            .iter()
            .map(|n| format!("channel {n} is silent or constant"));
        let copies = self
            .copies
            .iter()
            .map(|(n, original)| format!("channel {n} is a copy of channel {original}"));
        let mut causes: Vec<_> = constant.chain(copies).collect();
        if rank + causes.len() < channels {
            causes.push("some channels are weighted sums of others".into());
        }
        let plural = if rank == 1 { "" } else { "s" };
        let causes = causes.join(", ");
        write!(
            f,
            "the {channels} channels hold only {rank} independent signal{plural} ({causes})"
        )
    }
}

/// Why data or options are refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No channel, or too many.
    #[error("there are {0} channels, and 1 to {MAX_CHANNELS} are supported")]
    Channels(usize),
    /// Too much data.
    #[error("there are more than {MAX_SAMPLES} samples: fit a part of the data")]
    TooLarge,
    /// Too little data.
    #[error("{frames} frames are too few for {channels} channels: this needs at least {needed}")]
    TooShort {
        /// The frames given.
        frames: usize,
        /// The channels given.
        channels: usize,
        /// The fewest frames that would do.
        needed: usize,
    },
    /// A NaN or infinity.
    #[error("channel {channel} is NaN or infinite at frame {frame}: fix or remove that frame")]
    NotFinite {
        /// Counted from 0.
        channel: usize,
        /// Counted from 0.
        frame: usize,
    },
    /// More sources are wanted than the data holds.
    #[error("{redundancy}, too few for {wanted} source{}", if *.wanted == 1 { "" } else { "s" })]
    TooFewSignals {
        /// The sources asked for.
        wanted: usize,
        /// What the data holds.
        redundancy: Redundancy,
    },
    /// A model was applied to data of another shape.
    #[error("the model was fitted to {expected} channels, and the data has {found}")]
    OtherChannels {
        /// The model's channels.
        expected: usize,
        /// The data's.
        found: usize,
    },
    /// See [`Options::refuse_echo`](super::Options::refuse_echo).
    #[error("{ECHO}")]
    Echo,
    /// An option is out of range.
    #[error("{0}")]
    Option(String),
    /// The arithmetic left the range of floating point.
    #[error("the result is not finite: rescale extreme data, or check a denoiser of your own")]
    Overflow,
}

/// Refuses an option unless it is `valid`.
pub(super) fn require(valid: bool, rule: impl Display) -> Result<(), Error> {
    valid
        .then_some(())
        .ok_or_else(|| Error::Option(rule.to_string()))
}

fn list(numbers: &[usize]) -> String {
    numbers
        .iter()
        .map(usize::to_string)
        .collect::<Vec<_>>()
        .join(", ")
}
