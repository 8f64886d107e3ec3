//! What a service manager expects: signals obeyed, readiness announced, a watchdog fed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, process, thread};

use signal_hook::{consts, flag};

use crate::cli::Exit;
use crate::live::Status;

/// How long outputs get to complete after a signal. Files are readable even if they do not.
const GRACE: Duration = Duration::from_millis(1500);
const POLL: Duration = Duration::from_millis(50);
const TRIM_EVERY: Duration = Duration::from_secs(10);
const WATCHDOG_EVERY: Duration = Duration::from_secs(1);

pub struct Service {
    stop: Arc<AtomicBool>,
    reload: Arc<AtomicBool>,
    /// Whether outputs are being completed, so that an exit now would cut one short.
    finishing: Arc<AtomicBool>,
    next_sign_of_life: Instant,
}

impl Service {
    /// From now on SIGINT and SIGTERM end the process within 2 s, whatever it is stuck in.
    /// Without a config to reload, SIGHUP does too, except under `nohup`: the terminal has gone.
    pub fn start(reloads: bool) -> io::Result<Self> {
        let (stop, reload) = (Arc::<AtomicBool>::default(), Arc::<AtomicBool>::default());
        for signal in [consts::SIGINT, consts::SIGTERM] {
            flag::register(signal, Arc::clone(&stop))?;
        }
        #[cfg(unix)]
        {
            if reloads || !ignores_hangups() {
                let meaning = if reloads { &reload } else { &stop };
                flag::register(consts::SIGHUP, Arc::clone(meaning))?;
            }
            // With a handler, a limit on file size is an error like a full disk, not the end.
            flag::register(consts::SIGXFSZ, Arc::default())?;
        }
        #[cfg(not(unix))]
        let _ = reloads;
        let finishing = Arc::<AtomicBool>::default();
        let (stopping, cut_short) = (Arc::clone(&stop), Arc::clone(&finishing));
        thread::Builder::new()
            .name("deadline".into())
            .spawn(move || {
                let mut trimmed = Instant::now();
                while !stopping.load(Ordering::Relaxed) {
                    thread::sleep(POLL);
                    if trimmed.elapsed() > TRIM_EVERY {
                        trim_heap();
                        trimmed = Instant::now();
                    }
                }
                thread::sleep(GRACE);
                let cut_short = cut_short.load(Ordering::Relaxed);
                process::exit(if cut_short {
                    Exit::Interrupted as i32
                } else {
                    0
                });
            })?;
        Ok(Self {
            stop,
            reload,
            finishing,
            next_sign_of_life: Instant::now(),
        })
    }

    pub fn must_stop(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    pub fn must_reload(&self) -> bool {
        self.reload.swap(false, Ordering::Relaxed)
    }

    /// Says that it is ready and alive. Waiting for a device counts as both.
    pub fn alive(&mut self, status: &Status) {
        if Instant::now() >= self.next_sign_of_life {
            self.next_sign_of_life = Instant::now() + WATCHDOG_EVERY;
            let text = status
                .warnings
                .first()
                .map_or_else(|| status.to_string(), |w| w.message.clone());
            notify(&format!(
                "READY=1\nWATCHDOG=1\nSTATUS={}",
                text.replace('\n', " ")
            ));
        }
    }

    pub fn stopping(&self) {
        self.finishing.store(true, Ordering::Relaxed);
        notify("STOPPING=1");
    }
}

#[cfg(unix)]
fn ignores_hangups() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills that in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// The learner's changing sizes leave holes in the heap, which glibc would otherwise keep for good.
fn trim_heap() {
    // SAFETY: it takes no pointer, and only touches memory that is free.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Tells systemd, if that is who started us.
fn notify(state: &str) {
    #[cfg(target_os = "linux")]
    let _ = sd_notify::notify(&[sd_notify::NotifyState::Custom(state)]);
    #[cfg(not(target_os = "linux"))]
    let _ = state;
}
