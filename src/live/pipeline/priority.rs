//! Thread priorities: callbacks above the renderer, and the learner below everything.

/// What a thread does for the audio.
#[derive(Clone, Copy)]
pub enum Role {
    Callback,
    Renderer,
}

#[cfg(unix)]
impl Role {
    /// Above every ordinary thread, and below the threads of JACK and PipeWire.
    fn parameters(self) -> libc::sched_param {
        // SAFETY: all zeros is a valid `sched_param`.
        let mut parameters: libc::sched_param = unsafe { std::mem::zeroed() };
        let renderer = if cfg!(target_os = "macos") { 45 } else { 3 };
        parameters.sched_priority = renderer + i32::from(matches!(self, Self::Callback));
        parameters
    }
}

/// Takes real-time priority for this thread if that is allowed, and says whether it has it.
/// Never call it on a thread that may spin.
#[cfg(unix)]
pub(crate) fn promote(role: Role) -> bool {
    let (mut policy, mut before) = (0, role.parameters());
    // SAFETY: both calls are about the calling thread and get pointers to live locals.
    unsafe {
        let thread = libc::pthread_self();
        libc::pthread_getschedparam(thread, &raw mut policy, &raw mut before);
        policy == libc::SCHED_FIFO
            || libc::pthread_setschedparam(thread, libc::SCHED_FIFO, &role.parameters()) == 0
    }
}

/// A request to RTKit, for a thread that [`promote`] failed for. D-Bus may take seconds, so another thread
/// does the asking. The default asks for nothing.
#[derive(Default)]
pub(crate) struct RtKit {
    #[cfg(all(target_os = "linux", feature = "rtkit"))]
    thread: std::sync::Arc<std::sync::OnceLock<Option<ThreadIds>>>,
}

#[cfg(all(target_os = "linux", feature = "rtkit"))]
type ThreadIds = (audio_thread_priority::RtPriorityThreadInfo, libc::pid_t);

#[cfg(all(target_os = "linux", feature = "rtkit"))]
impl RtKit {
    /// Asks once a thread has called [`claim`](Self::claim).
    pub fn ask(role: Role, granted: impl FnOnce() + Send + 'static) -> Self {
        let request = Self::default();
        let thread = request.thread.clone();
        let ask = move || {
            // It polls, so that the other thread has nobody to wake.
            while thread.get().is_none() && std::sync::Arc::strong_count(&thread) > 1 {
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
            let (info, id) = (*thread.get()?)?;
            // The crate sets the process's soft RLIMIT_RTTIME to one block, and a thread that runs longer
            // without sleeping ends the process with SIGXCPU. A block of 1 s gets RTKit's most: 0.2 s.
            let answer = audio_thread_priority::promote_thread_to_real_time(info, 48_000, 48_000);
            answer
                .inspect_err(|error| tracing::debug!("RTKit gave no priority: {error}"))
                .ok()?;
            // It gives every thread 10, and a thread may always go lower.
            // SAFETY: it takes a number and a pointer to a live value.
            unsafe { libc::sched_setparam(id, &role.parameters()) };
            granted();
            Some(())
        };
        drop(std::thread::Builder::new().name("rtkit".into()).spawn(ask));
        request
    }

    /// Names the calling thread as the one that is meant. It neither allocates nor waits.
    pub fn claim(&self) {
        // SAFETY: it takes nothing and cannot fail.
        let id = || unsafe { libc::gettid() };
        let this = || Some((audio_thread_priority::get_current_thread_info().ok()?, id()));
        self.thread.get_or_init(this);
    }
}

#[cfg(not(all(target_os = "linux", feature = "rtkit")))]
impl RtKit {
    pub fn ask(_role: Role, _granted: impl FnOnce()) -> Self {
        Self::default()
    }

    pub fn claim(&self) {}
}

/// Lets other threads go first.
#[cfg(unix)]
pub fn demote() {
    // Only on Linux is the nice value a thread's own.
    if cfg!(target_os = "linux") {
        // SAFETY: it takes and returns plain numbers.
        unsafe { libc::nice(3) };
    }
}

#[cfg(windows)]
fn set_priority(priority: i32) -> bool {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn GetCurrentThread() -> isize;
        safe fn SetThreadPriority(thread: isize, priority: i32) -> i32;
    }
    SetThreadPriority(GetCurrentThread(), priority) != 0
}

#[cfg(windows)]
pub fn promote(role: Role) -> bool {
    const TIME_CRITICAL: i32 = 15;
    const HIGHEST: i32 = 2;
    set_priority(match role {
        Role::Callback => TIME_CRITICAL,
        Role::Renderer => HIGHEST,
    })
}

#[cfg(windows)]
pub fn demote() {
    const BELOW_NORMAL: i32 = -1;
    set_priority(BELOW_NORMAL);
}
