//! One stage of a pipeline.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;

/// A state that does one job at a time on another thread, while its owner goes on.
pub struct Background<S, T> {
    state: Arc<Mutex<S>>,
    job: Option<JoinHandle<T>>,
}

impl<S: Send + 'static, T: Default + Send + 'static> Background<S, T> {
    pub fn new(state: S) -> Self {
        Self {
            state: Arc::new(Mutex::new(state)),
            job: None,
        }
    }

    /// The last job's result, once it is done. Without a job it is the default.
    pub fn wait(&mut self) -> T {
        match self.job.take() {
            Some(job) => job.join().unwrap_or_else(|panic| resume_unwind(panic)),
            None => T::default(),
        }
    }

    /// The last job's result if it is done, and otherwise the default.
    pub fn poll(&mut self) -> T {
        if self.job.as_ref().is_some_and(JoinHandle::is_finished) {
            self.wait()
        } else {
            T::default()
        }
    }

    /// Waits for the last job, starts this one, and gives the last one's result.
    pub fn start(&mut self, job: impl FnOnce(&mut S) -> T + Send + 'static) -> T {
        let (result, state) = (self.wait(), self.state.clone());
        self.job = Some(thread::spawn(move || job(&mut state.lock())));
        result
    }
}

impl<S, T> Drop for Background<S, T> {
    fn drop(&mut self) {
        drop(self.job.take().map(JoinHandle::join));
    }
}
