//! Threads, devices and clocks.
