//! Separates recordings.

mod background;
mod chunk_buffer;
mod chunks;
mod segments;
mod splice;
mod stretch;
mod synthesis;
mod tracking;
mod underdetermined;

pub use stretch::Stretch;
use underdetermined::Underdetermined;

use super::settings::{Error, Settings};
use chunks::Chunks;

/// Separates a recording as well as it can from the first sample, in bounded memory.
pub struct Offline(Method);

enum Method {
    Filters(Box<Chunks>),
    Underdetermined(Box<Underdetermined>),
}

impl Offline {
    /// A separator that knows nobody. `slots` and `delay_seconds` do not apply.
    ///
    /// More `talkers` than mics take another method, whose output is not linear.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        Ok(Self(if settings.talkers > Some(settings.mics) {
            Method::Underdetermined(Underdetermined::new(settings)?.into())
        } else {
            Method::Filters(Chunks::new(settings)?.into())
        }))
    }

    /// Takes the next frames, and gives the stretches that are finished: most often none.
    ///
    /// The work goes on in other threads, so which call gives a stretch may vary. The stretches do not.
    pub fn push(&mut self, mics: &[f32]) -> Result<Vec<Stretch>, Error> {
        match &mut self.0 {
            Method::Filters(method) => method.push(mics),
            Method::Underdetermined(method) => method.push(mics),
        }
    }

    /// Gives the rest.
    pub fn finish(self) -> Vec<Stretch> {
        match self.0 {
            Method::Filters(method) => method.finish(),
            Method::Underdetermined(method) => method.finish(),
        }
    }
}

#[cfg(test)]
mod tests;
