//! The `unbabble` command.

fn main() -> std::process::ExitCode {
    // The learner frees and allocates megabytes at every step. Giving them back to the system each time
    // costs a tenth of its processor time in page faults.
    // SAFETY: these only set two of the allocator's thresholds, before any other thread exists.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 8 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 16 << 20);
    }
    unbabble::cli::main()
}
