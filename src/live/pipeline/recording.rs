//! When a recording runs: from the frame that is captured as it is started to the one as it is stopped,
//! through one pipeline after another, and again after a failure.

use std::sync::Arc;

use super::board::Board;
use super::sink::{Sink, copy};
use super::tap::{Consumer, TapControl};
use crate::live::error::{Error, Task};
use crate::live::status::Trouble;
use crate::live::sync::now_s;
use crate::separator::Settings;

/// How long the disk may stall before audio is lost.
const QUEUE_S: f32 = 5.0;
/// A recording that has failed is tried again this much later: a full disk may have been cleared.
const RETRY_S: f64 = 10.0;

/// Makes what a recording is written to.
pub type Recorder = Box<dyn Fn(&Settings, &Board) -> Result<Box<dyn Sink>, Error> + Send>;

#[derive(Default)]
pub struct Recording {
    pub recorder: Option<Recorder>,
    running: Option<(Arc<TapControl>, Task)>,
    /// Stopped, but the last of their audio is still in the separator's delay.
    ending: Vec<Task>,
    /// The first of the run, and why the last that was stopped could not be completed.
    pub failure: Option<Error>,
    pub incomplete: Option<String>,
    retry_at_s: f64,
}

impl Recording {
    /// Starts new files if there is audio for them. Any old ones end where the new ones begin.
    pub fn start(&mut self, board: &Board) -> Result<(), Error> {
        let nowhere = || Error::Refused("there is no folder to record into".into());
        let recorder = self.recorder.as_ref().ok_or_else(nowhere)?;
        let Ok(link) = board.link() else {
            return Ok(());
        };
        let tap = link.tap(QUEUE_S, Consumer::LosslessOutput)?;
        let (control, sink) = (tap.control(), recorder(&link.settings, board)?);
        self.stop_at(control.start);
        board.warn(Trouble::Recording, None);
        let (board, own) = (board.clone(), Arc::clone(&control));
        let record = move || {
            copy(tap, sink).inspect_err(|error| match own.end.get() {
                u64::MAX => warn(&board, error),
                _ => tracing::error!("the end of a recording was lost: {error}"),
            })
        };
        self.running = Some((control, Task::spawn("recorder", record)?));
        Ok(())
    }

    /// Like `start`, for when nobody waits for the answer.
    pub fn restart(&mut self, board: &Board) {
        if board.lock().controls.record
            && let Err(error) = self.start(board)
        {
            self.stop_at(board.captured());
            warn(board, &error);
            self.fail(error);
        }
    }

    pub fn retry(&mut self, board: &Board) {
        if !self.is_running() && now_s() >= self.retry_at_s {
            self.restart(board);
        }
    }

    /// Ends the files before this input frame.
    pub fn stop_at(&mut self, frame: u64) {
        self.collect();
        if let Some((control, task)) = self.running.take() {
            self.incomplete = None;
            control.end.set(frame);
            self.ending.push(task);
        }
    }

    pub fn is_running(&mut self) -> bool {
        self.collect();
        self.running.is_some()
    }

    pub fn is_ending(&mut self) -> bool {
        self.collect();
        !self.ending.is_empty()
    }

    fn collect(&mut self) {
        let ended = self.ending.extract_if(.., |task| task.has_ended());
        if let Err(error) = ended.map(Task::join).fold(Ok(()), Result::and) {
            self.incomplete = Some(error.to_string());
            self.fail(error);
        }
        let failed = self.running.take_if(|(_, task)| task.has_ended());
        if let Some(Err(error)) = failed.map(|(_, task)| task.join()) {
            self.fail(error);
        }
    }

    fn fail(&mut self, error: Error) {
        self.failure.get_or_insert(error);
        self.retry_at_s = now_s() + RETRY_S;
    }
}

fn warn(board: &Board, error: &Error) {
    let message = format!("recording has stopped: {error}");
    board.warn(Trouble::Recording, Some(message));
}
