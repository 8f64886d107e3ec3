//! What can be wrong with a live run.

use serde::Serialize;

/// Something that is wrong now.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Warning {
    /// For programs.
    pub kind: Trouble,
    /// For people: the cause and the fix.
    pub message: String,
}

/// The kinds of [`Warning`]. There is at most one of each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Trouble {
    /// The input is not open.
    Input,
    /// The playback device is not open.
    Output,
    /// Every mic is exactly zero.
    Silence,
    /// Some mics are left out.
    Mics,
    /// The machine cannot keep up.
    Overload,
    /// Playback has been turned down.
    Feedback,
    /// A recording has stopped.
    Recording,
    /// Speech that no talker gets is being recorded into a file of its own.
    Unassigned,
    /// A recording's files were deleted or moved, and it goes on in new ones.
    Deleted,
    /// An output file, pipe or report has stopped.
    Consumer,
}
