//! Thread priorities: callbacks above the renderer, and the learner below everything.

/// What a thread does for the audio.
#[derive(Clone, Copy)]
pub enum Role {
    Callback,
    Renderer,
}

/// Takes real-time priority for this thread if that is allowed, and says whether it has it.
/// Never call it on a thread that may spin.
#[cfg(unix)]
pub fn promote(role: Role) -> bool {
    // SAFETY: both calls are about the calling thread and get pointers to live locals.
    // All zeros is a valid `sched_param`.
    unsafe {
        let (thread, mut policy) = (libc::pthread_self(), 0);
        let mut parameters: libc::sched_param = std::mem::zeroed();
        libc::pthread_getschedparam(thread, &raw mut policy, &raw mut parameters);
        // Above every ordinary thread, and below the threads of JACK and PipeWire.
        let lowest = libc::sched_get_priority_min(libc::SCHED_FIFO);
        let base = if cfg!(target_os = "macos") {
            45
        } else {
            lowest + 2
        };
        parameters.sched_priority = base + i32::from(matches!(role, Role::Callback));
        policy == libc::SCHED_FIFO
            || libc::pthread_setschedparam(thread, libc::SCHED_FIFO, &raw const parameters) == 0
    }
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
