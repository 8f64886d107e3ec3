//! Carries what has passed the input stage from the renderer's thread to the learner's.

use crate::live::sync::{Reader, Writer, ring};
use crate::separator::{InputBlock, Settings};

/// How long one update may take before the learner misses audio.
const QUEUE_S: usize = 4;
const READ_FRAMES: usize = 1024;

pub fn learner_queue(settings: &Settings, filtered_mics: usize) -> (BlockWriter, BlockReader) {
    let (widths, room) = ([settings.mics, filtered_mics], settings.rate_hz as usize);
    let [raw, conditioned] = widths.map(|width| ring(width, QUEUE_S * room));
    let reader = BlockReader {
        rings: [raw.1, conditioned.1],
        buffers: widths.map(|width| vec![0.0; READ_FRAMES * width]),
        widths,
    };
    (BlockWriter([raw.0, conditioned.0], widths), reader)
}

/// Both ends go to the raw ring first, so only the other tells what can be moved through both.
pub struct BlockWriter([Writer; 2], [usize; 2]);

impl BlockWriter {
    /// Writes the frames that fit, and counts them.
    pub fn write(&mut self, block: InputBlock) -> usize {
        let Self([raw, conditioned], widths) = self;
        let frames = conditioned.room().min(block.raw.len() / widths[0]);
        raw.write(&block.raw[..frames * widths[0]]);
        conditioned.write(&block.conditioned[..frames * widths[1]])
    }
}

pub struct BlockReader {
    rings: [Reader; 2],
    buffers: [Vec<f32>; 2],
    widths: [usize; 2],
}

impl BlockReader {
    /// Some of the frames that are waiting, and their count.
    pub fn read(&mut self) -> Option<(InputBlock<'_>, u64)> {
        let frames = self.rings[1].frames().min(READ_FRAMES);
        let [raw, conditioned] = &mut self.buffers;
        let raw = &mut raw[..frames * self.widths[0]];
        let conditioned = &mut conditioned[..frames * self.widths[1]];
        self.rings[0].read(raw);
        self.rings[1].read(conditioned);
        (frames > 0).then_some((InputBlock { raw, conditioned }, frames as u64))
    }

    pub fn is_closed(&self) -> bool {
        self.rings[1].is_closed()
    }
}
