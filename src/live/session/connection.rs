//! Notices that a device has failed, and says when to try it again.

use std::time::{Duration, Instant};

use crate::live::devices::{Pin, Stream};
use crate::live::pipeline::board::Board;
use crate::live::status::{Port, Trouble};

/// How often a missing device is looked for.
const RETRY: Duration = Duration::from_millis(400);

/// A device that may come and go.
#[derive(Default)]
pub(super) struct Connection {
    pub stream: Option<Stream>,
    pub pin: Option<Pin>,
    tried: Option<Instant>,
    /// Whether audio has stopped, and has not been seen to flow since.
    lost: bool,
}

impl Connection {
    /// Closes a stream that has failed. True if it is time to open one.
    pub fn tend(&mut self, kind: Trouble, board: &Board) -> bool {
        let Some(stream) = &self.stream else {
            let due = self.tried.is_none_or(|tried| tried.elapsed() >= RETRY);
            if due {
                self.tried = Some(Instant::now());
            }
            return due;
        };
        // Lost input is noticed from the clock, whether the host reports it or not.
        let (xruns, totals) = (stream.take_xruns(), &board.totals);
        let (dropouts, xruns) = match kind {
            Trouble::Output => (&totals.output_dropouts, xruns),
            _ => (&totals.input_dropouts, 0),
        };
        dropouts.add(xruns);
        if let Some(fault) = stream.fault() {
            board.warn(kind, Some(format!("lost {}: {fault}", stream.port.id)));
            dropouts.add(stream.has_run().into());
            self.lost |= stream.has_run();
            self.stream = None;
        } else if stream.has_run() {
            board.warn(kind, None);
            totals.reconnects.add(std::mem::take(&mut self.lost).into());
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
