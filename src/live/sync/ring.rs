//! A queue of whole frames between two threads. Neither end allocates, locks or waits.
//!
//! When it is full, the newest frames are refused. Part of a frame is never moved, for that would
//! rotate the channels from then on.

use ringbuf::traits::{Consumer, Observer, Producer, Split};
use ringbuf::{HeapCons, HeapProd, HeapRb};

/// A queue with room for `frames` frames of `channels` samples.
pub fn ring(channels: usize, frames: usize) -> (Writer, Reader) {
    let (writer, reader) = HeapRb::new(channels * frames.max(1)).split();
    (Writer(writer, channels), Reader(reader, channels))
}

pub struct Writer(HeapProd<f32>, usize);

impl Writer {
    /// Frames that would fit now.
    pub fn room(&self) -> usize {
        self.0.vacant_len() / self.1
    }

    pub fn is_half_full(&self) -> bool {
        self.0.occupied_len() > self.0.vacant_len()
    }

    /// Writes the frames that fit, and counts them.
    pub fn write(&mut self, samples: &[f32]) -> usize {
        let frames = self.room().min(samples.len() / self.1);
        self.0.push_slice(&samples[..frames * self.1]);
        frames
    }

    /// Whether the reader is gone.
    pub fn is_closed(&self) -> bool {
        !self.0.read_is_held()
    }
}

pub struct Reader(HeapCons<f32>, usize);

impl Reader {
    /// Frames that are waiting.
    pub fn frames(&self) -> usize {
        self.0.occupied_len() / self.1
    }

    /// Reads the frames that are waiting and fit, and counts them.
    pub fn read(&mut self, samples: &mut [f32]) -> usize {
        let frames = self.frames().min(samples.len() / self.1);
        self.0.pop_slice(&mut samples[..frames * self.1]);
        frames
    }

    /// Throws away up to `frames` frames, and counts them.
    pub fn skip(&mut self, frames: usize) -> usize {
        self.0.skip(frames.min(self.frames()) * self.1) / self.1
    }

    /// Whether the writer is gone. Frames may still be waiting.
    pub fn is_closed(&self) -> bool {
        !self.0.write_is_held()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn channels_never_rotate(channels in 1..7usize, moves in prop::collection::vec((0..60usize, 0..60usize), 1..30)) {
            let (mut writer, mut reader) = super::ring(channels, 7);
            let pattern: Vec<f32> = (0..60).map(|i| (i % channels) as f32).collect();
            for (write, read) in moves {
                writer.write(&pattern[..write]);
                let mut got = vec![-1.0; read];
                let samples = reader.read(&mut got) * channels;
                prop_assert_eq!(&got[..samples], &pattern[..samples]);
            }
        }
    }
}
