//! The threads that recordings are separated on.
//!
//! Work that runs on them is shared out among them, and the same code keeps to its own thread anywhere else,
//! as a live learner must. How work is cut up never depends on the number of cores, so neither do results.

use std::cell::Cell;
use std::sync::LazyLock;

use crossbeam_channel::{Receiver, bounded};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });

/// Not rayon's global pool, whose threads a caller may have waiting for this very work.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let builder = ThreadPoolBuilder::new().start_handler(|_| IS_INSIDE.set(true));
    // A job's panic goes to whoever waits for it.
    builder.panic_handler(drop).build().ok()
});

/// Whether this is one of the pool's threads.
pub fn is_inside() -> bool {
    IS_INSIDE.get()
}

/// What `work` makes of each item, in their order.
pub fn map<T: Send, U: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> U + Sync,
) -> Vec<U> {
    if is_inside() {
        Vec::from_iter(items).into_par_iter().map(&work).collect()
    } else {
        items.into_iter().map(work).collect()
    }
}

/// A state that does one job at a time in the pool while its owner goes on.
pub struct Background<S, T>(Receiver<(S, Option<T>)>);

impl<S: Send + 'static, T: Send + 'static> Background<S, T> {
    pub fn new(state: S) -> Self {
        let (sender, receiver) = bounded(1);
        drop(sender.send((state, None)));
        Self(receiver)
    }

    /// Waits for the last job, starts this one, and gives the last one's result.
    pub fn start(&mut self, job: impl FnOnce(&mut S) -> T + Send + 'static) -> Option<T> {
        let (sender, receiver) = bounded(1);
        let (mut state, result) = std::mem::replace(self, Self(receiver)).finish();
        let run = move || {
            let result = job(&mut state);
            drop(sender.send((state, Some(result))));
        };
        match &*POOL {
            Some(pool) => pool.spawn(run),
            None => run(),
        }
        result
    }

    /// Waits for the last job.
    pub fn finish(self) -> (S, Option<T>) {
        self.0.recv().expect("a job has panicked")
    }
}
