//! Numbers that one thread publishes and others read. Every access is one atomic operation.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

/// Seconds on the one clock that all threads stamp with.
pub fn now_s() -> f64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    EPOCH.elapsed().as_secs_f64()
}

#[derive(Default)]
pub struct Count(AtomicU64);

impl Count {
    pub fn get(&self) -> u64 {
        self.0.load(Acquire)
    }
    pub fn set(&self, count: u64) {
        self.0.store(count, Release);
    }
    pub fn add(&self, count: usize) {
        self.0.fetch_add(count as u64, AcqRel);
    }
    pub fn take(&self) -> u64 {
        self.0.swap(0, AcqRel)
    }
}

#[derive(Default)]
pub struct Gauge(Count);

impl Gauge {
    pub fn get(&self) -> f64 {
        f64::from_bits(self.0.get())
    }
    pub fn set(&self, value: f64) {
        self.0.set(value.to_bits());
    }
    /// For a gauge that only one thread writes.
    pub fn add(&self, value: f64) {
        self.set(self.get() + value);
    }
}

#[derive(Default)]
pub struct Flag(AtomicBool);

impl Flag {
    pub fn get(&self) -> bool {
        self.0.load(Acquire)
    }
    pub fn set(&self, on: bool) {
        self.0.store(on, Release);
    }
    pub fn take(&self) -> bool {
        self.0.swap(false, AcqRel)
    }
}

const BUCKETS_PER_OCTAVE: f64 = 8.0;
/// From 1 µs to 16 s.
const BUCKETS: usize = 24 * BUCKETS_PER_OCTAVE as usize;

/// Durations, to within 9%.
pub struct Histogram([Count; BUCKETS]);

impl Default for Histogram {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Count::default()))
    }
}

impl Histogram {
    pub fn add(&self, time: Duration) {
        let bucket = ((time.as_secs_f64() * 1e6).log2() * BUCKETS_PER_OCTAVE).ceil();
        self.0[(bucket as usize).min(BUCKETS - 1)].add(1);
    }

    /// The time that this share of the durations stayed within.
    pub fn quantile_ms(&self, share: f64) -> f64 {
        let counts = self.0.each_ref().map(Count::get);
        let wanted = (counts.iter().sum::<u64>() as f64 * share).ceil() as u64;
        if wanted == 0 {
            return 0.0;
        }
        let totals = counts.iter().scan(0, |total, count| {
            *total += count;
            Some(*total)
        });
        let bucket = totals.take_while(|&total| total < wanted).count();
        (bucket as f64 / BUCKETS_PER_OCTAVE).exp2() / 1000.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_within_a_bucket() {
        let times = Histogram::default();
        assert_eq!(times.quantile_ms(0.5), 0.0);
        (1..=1000).for_each(|i| times.add(Duration::from_micros(i * 10)));
        for (share, exact_ms) in [(0.5, 5.0), (0.99, 9.9), (1.0, 10.0)] {
            assert!((1.0..1.1).contains(&(times.quantile_ms(share) / exact_ms)));
        }
    }
}
