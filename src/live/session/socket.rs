//! Notices that a device has failed, and says when to try it again.

use std::time::{Duration, Instant};

use crate::live::devices::{Pin, Stream};
use crate::live::sync::Count;
use crate::live::{Handle, Port, Trouble};

/// How often a missing device is looked for.
const RETRY: Duration = Duration::from_millis(400);

/// A device that may come and go.
#[derive(Default)]
pub(super) struct Socket {
    pub stream: Option<Stream>,
    pub pin: Option<Pin>,
    tried: Option<Instant>,
    /// Whether audio has stopped, and has not been seen to flow since.
    lost: bool,
}

impl Socket {
    /// Closes a stream that has failed. True if it is time to open one.
    pub fn tend(&mut self, kind: Trouble, dropouts: &Count, handle: &Handle) -> bool {
        let Some(stream) = &self.stream else {
            let due = self.tried.is_none_or(|tried| tried.elapsed() >= RETRY);
            self.tried = if due {
                Some(Instant::now())
            } else {
                self.tried
            };
            return due;
        };
        // Lost input is noticed from the clock, whether the host reports it or not.
        let xruns = stream.take_xruns();
        dropouts.add(if kind == Trouble::Output { xruns } else { 0 });
        if let Some(fault) = stream.fault() {
            handle.warn(kind, Some(format!("lost {}: {fault}", stream.port.id)));
            dropouts.add(stream.has_run().into());
            self.lost |= stream.has_run();
            self.stream = None;
        } else if stream.has_run() {
            handle.warn(kind, None);
            handle
                .totals
                .reconnects
                .add(std::mem::take(&mut self.lost).into());
        }
        false
    }

    /// Closes the stream on purpose, to open the same device again at once.
    pub fn close(&mut self) {
        (self.stream, self.tried) = (None, None);
    }

    pub fn port(&self) -> Option<Port> {
        self.stream.as_ref().map(|stream| stream.port.clone())
    }
}
