//! Delay, load and drop-outs, as read from the metrics.

use serde::Serialize;

use crate::live::metrics::{Metrics, Totals};

/// The delay and its parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Delay {
    /// The sum of the parts.
    pub total_ms: f64,
    /// In the input device beyond one block, by its own account.
    pub input_device_ms: f64,
    /// The separator's look-ahead, block, post-filter and `delay`.
    pub separator_ms: f64,
    /// From capture to the playback callback, as measured: a block of each and, unless they keep step, the margin.
    pub buffers_ms: f64,
    /// What `buffers_ms` is steered to, or kept within half a block of. It is no part of the sum.
    pub buffers_target_ms: f64,
    /// In the resampler.
    pub resampler_ms: f64,
    /// In the playback device, by its own account.
    pub output_device_ms: f64,
}

impl Delay {
    pub(in crate::live) fn new(metrics: &Metrics, playing: bool) -> Self {
        let block_s = metrics.input.block_s.get();
        let either_ms =
            |played_s: f64, otherwise_s| 1e3 * if playing { played_s } else { otherwise_s };
        let input_device_ms = 1e3 * metrics.input.device_s.get();
        let separator_ms = 1e3 * metrics.render.delay_s.get();
        let buffers_ms = either_ms(metrics.output.queue_s.get(), block_s);
        let resampler_ms = either_ms(metrics.output.resampler_s.get(), 0.0);
        let output_device_ms = either_ms(metrics.output.device_s.get(), 0.0);
        Self {
            total_ms: input_device_ms + separator_ms + buffers_ms + resampler_ms + output_device_ms,
            input_device_ms,
            separator_ms,
            buffers_ms,
            buffers_target_ms: either_ms(metrics.output.queue_target_s.get(), block_s),
            resampler_ms,
            output_device_ms,
        }
    }
}

/// The share of the last seconds that each thread was busy for: 1 is a whole core.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Load {
    /// Near 1, audio breaks up.
    pub renderer: f64,
    /// Near 1, learning slows down.
    pub learner: f64,
}

/// Quantiles since the pipeline started, rounded up by at most 9%.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[allow(missing_docs)]
pub struct BlockTimes {
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub p999_ms: f64,
    pub worst_ms: f64,
    /// How long a block lasts.
    pub deadline_ms: f64,
}

impl BlockTimes {
    pub(in crate::live) fn new(metrics: &Metrics) -> Self {
        Self {
            p50_ms: metrics.render.block_times.quantile_ms(0.5),
            p99_ms: metrics.render.block_times.quantile_ms(0.99),
            p999_ms: metrics.render.block_times.quantile_ms(0.999),
            worst_ms: metrics.render.block_times.quantile_ms(1.0),
            deadline_ms: 1e3 * metrics.input.block_s.get(),
        }
    }
}

/// Breaks in the audio, by where they happened. One fault can cause one of each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Dropouts {
    /// Input was lost, or the device went away.
    pub input: u64,
    /// Playback ran dry or skipped, or the device went away.
    pub output: u64,
    /// A pipe or a disk was too slow.
    pub consumers: u64,
}

impl Dropouts {
    pub(in crate::live) fn new(totals: &Totals) -> Self {
        Self {
            input: totals.input_dropouts.get(),
            output: totals.output_dropouts.get(),
            consumers: totals.consumer_dropouts.get(),
        }
    }

    /// All of them.
    pub fn total(&self) -> u64 {
        self.input + self.output + self.consumers
    }
}
