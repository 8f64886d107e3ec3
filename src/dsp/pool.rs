//! The threads that recordings are separated on.
//!
//! Work that runs on them is shared out among them, and the same code keeps to its own thread anywhere else,
//! as a live learner must. How work is cut up never depends on the number of cores, so neither do results.

use std::cell::Cell;
use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });

/// Not rayon's global pool, whose threads a caller may have waiting for this very work.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    let builder = ThreadPoolBuilder::new().start_handler(|_| IS_INSIDE.set(true));
    builder.build().ok()
});

/// Does work in the pool, and waits for it.
pub fn enter<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    match &*POOL {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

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
