//! `unbabble run`.

mod args;
mod console;
mod listen;
mod service;

use std::thread;
use std::time::Duration;

pub use args::Args;
use console::Console;
pub(super) use service::Service;

use super::{Exit, Failure};
use crate::live::{self, Handle, Options, Session};

const STEP: Duration = Duration::from_millis(50);

impl From<live::Error> for Failure {
    fn from(error: live::Error) -> Self {
        use live::Error::*;
        let exit = match error {
            Settings(_) | Config(_) | Refused(_) => Exit::Usage,
            Read(_) | Pipe(_) => Exit::Input,
            Write(_) | Incomplete(_) => Exit::Output,
            Unavailable(_) | Unsuitable(_) | OutputFormat(..) => Exit::Device,
            NotRunning | Thread(_) => Exit::Other,
        };
        Self::new(exit, error)
    }
}

pub fn run(args: Args) -> Result<(), Failure> {
    // Each reconnection starts new threads, and glibc would keep a heap of several megabytes for each.
    // SAFETY: it takes plain numbers.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 2)
    };
    let mut service = Service::start(args.config.is_some()).map_err(Failure::other)?;
    let config = args.config()?;
    let mut console = Console::start(&config);
    let handle = Handle::default();
    let _server = listen::serve(&config, &handle)?;

    let options = Options {
        realtime: true,
        learner_slowdown: args.slow_learner,
    };
    let mut session = Session::start(config, &handle, options)?;
    let mut going = Ok(true);
    while matches!(going, Ok(true)) && !service.must_stop() {
        if service.must_reload() {
            match args.config().and_then(|config| Ok(session.reload(config)?)) {
                Ok(()) => tracing::info!("reloaded the config"),
                Err(failure) => tracing::error!("keeping the old config: {failure}"),
            }
        }
        going = session.step();
        let status = handle.status();
        console.show(&status);
        if going.is_ok() {
            service.alive(&status);
        }
        thread::sleep(STEP);
    }

    service.stopping();
    drop(console);
    let status = handle.status();
    let finished = session.finish();
    going?;
    let dropouts = handle.status().dropouts;
    tracing::info!(
        frames = status.frame,
        talkers = status.talkers.len(),
        delay_ms = (status.delay.total_ms * 10.0).round() / 10.0,
        input_dropouts = dropouts.input,
        output_dropouts = dropouts.output,
        consumer_dropouts = dropouts.consumers,
        reconnects = status.reconnects,
        "stopped"
    );
    Ok(finished?)
}
