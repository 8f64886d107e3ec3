//! What users of the command can do about the separator's errors.

use crate::separator::{Error, MAX_TALKERS};

/// The error, and the command to use instead if there is one.
pub(crate) fn with_advice(error: &Error) -> String {
    match *error {
        Error::Talkers { talkers, mics } if (mics + 1..=MAX_TALKERS).contains(&talkers) => format!(
            "{error}: more talkers than microphones can only be separated from a whole recording, \
             with `unbabble separate --talkers {talkers}` and no --live"
        ),
        _ => error.to_string(),
    }
}
