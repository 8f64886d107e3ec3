//! Outputs that are no device. Each has a thread and a tap of its own, so one that is slow or gone holds
//! up nothing else.

use std::thread;
use std::time::Duration;

use super::tap::Tap;
use crate::live::error::Error;
use crate::separator::Assignment;

/// Files are brought up to date this often.
pub const TICK: Duration = Duration::from_millis(100);
/// Audio wakes an urgent sink at once. This is how soon it notices the end.
const URGENT_TICK: Duration = Duration::from_millis(20);

/// Takes a pipeline's audio.
pub trait Sink: Send {
    /// Takes interleaved frames of mics, the slots made from them, and whose those are.
    fn write(&mut self, mics: &[f32], slots: &[f32], assignment: &Assignment) -> Result<(), Error>;

    fn finish(self: Box<Self>) -> Result<(), Error>;

    /// Whether it wants each block as it comes, rather than once in a [`TICK`].
    fn is_urgent(&self) -> bool {
        false
    }
}

/// Copies until the tap ends or the sink fails.
pub fn copy(mut tap: Tap, mut sink: Box<dyn Sink>) -> Result<(), Error> {
    let (mut mics, mut slots) = (Vec::new(), Vec::new());
    while let Some(assignment) = tap.read_assigned(&mut mics, &mut slots) {
        if !slots.is_empty() {
            sink.write(&mics, &slots, &assignment)?;
        } else if sink.is_urgent() {
            tap.wait(URGENT_TICK);
        } else {
            thread::sleep(TICK);
        }
    }
    sink.finish()
}
