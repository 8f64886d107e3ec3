//! The audio that the learner remembers.
//!
//! It keeps the latest speech, and for each talker their own latest however long ago it was. Pauses are
//! dropped, so silence makes it forget nobody.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::dsp::lanes::dot;
use crate::dsp::quantile;
use crate::dsp::rate::Rate;
use crate::separator::talkers::{Source, Tdoa};

/// How long a source is taken to go on sounding after an onset.
const RING_SECONDS: f32 = 0.5;
/// The latest audio is kept whatever it holds: the noise, and the first words of someone not yet found.
const YOUNG_SECONDS: f32 = 4.1;

/// Half of a longest window.
#[derive(Clone, Default)]
pub struct Block {
    pub end: u64,
    /// Each mic's audio over the block before, then over this one.
    pub audio: [Arc<Vec<Vec<f32>>>; 2],
    /// The energy of that at a middling mic.
    pub power: f32,
    /// The ids of the sources that made an onset in it.
    pub heard: Vec<u32>,
    /// A bit for each mic that was found bad during it.
    pub faults: u16,
    /// Where every source was.
    pub tdoas: Arc<[(u32, Tdoa)]>,
}

#[derive(Clone)]
pub struct History {
    pub rate: Rate,
    /// Frames in a block.
    pub length: usize,
    /// The frames of speech that are kept. A third as many are kept for each talker.
    pub capacity: usize,
    /// Each mic's last two closed blocks, then the open one: at least a longest window.
    pub recent: Vec<Vec<f32>>,
    /// Oldest first. The last is open: it ends now, and has no audio, power or TDOAs of its own yet.
    blocks: VecDeque<Block>,
}

impl History {
    pub fn new(mics: usize, length: usize, rate: Rate) -> Self {
        let mut open = Block::default();
        open.audio[0] = Arc::new(vec![vec![0.0; length]; mics]);
        Self {
            rate,
            length,
            capacity: 0,
            recent: vec![vec![0.0; 2 * length]; mics],
            blocks: [open].into(),
        }
    }

    /// Frames heard.
    pub fn now(&self) -> u64 {
        self.blocks.back().map_or(0, |open| open.end)
    }

    /// Adds frames, whose number divides a block.
    pub fn push<'a>(&mut self, audio: impl Iterator<Item = &'a [f32]>, sources: &[Source]) {
        let (length, before) = (self.length, self.recent[0].len());
        for (recent, audio) in self.recent.iter_mut().zip(audio) {
            recent.extend_from_slice(audio);
        }
        self.open().end += (self.recent[0].len() - before) as u64;
        if self.recent[0].len() < 3 * length {
            return;
        }
        let (mut next, power) = (Block::default(), self.recent_power());
        let newest = self.recent.iter_mut().map(|audio| {
            audio.drain(..length);
            audio[length..].to_vec()
        });
        (next.audio[0], next.end) = (Arc::new(newest.collect()), self.now());
        let block = self.open();
        (block.audio[1], block.power) = (next.audio[0].clone(), power);
        block.tdoas = sources.iter().map(|s| (s.id, s.tdoa.clone())).collect();
        self.blocks.push_back(next);
        self.evict(sources);
    }

    /// Says that a source has been making onsets from a frame until now.
    pub fn note(&mut self, id: u32, since: u64) {
        for (age, block) in self.blocks.iter_mut().rev().enumerate() {
            if age > 0 && block.end <= since {
                break;
            } else if !block.heard.contains(&id) {
                block.heard.push(id);
            }
        }
    }

    /// Says which mics are bad now, with a bit for each.
    pub fn note_faults(&mut self, mics: u16) {
        self.open().faults |= mics;
    }

    /// Drops every closed block that has audio from before this frame.
    pub fn forget(&mut self, frame: u64) {
        let is_old = |block: &Block| block.end < frame + 2 * self.length as u64;
        let old = self.blocks.partition_point(is_old);
        self.blocks.drain(..old.min(self.blocks.len() - 1));
    }

    /// The blocks, then the open one. In each, `heard` has all who may be sounding.
    pub fn blocks(&self) -> Vec<Block> {
        let (ring, length) = (self.rate.hops(RING_SECONDS, self.length), self.length);
        let widened = |(n, block): (usize, &Block)| {
            let ends = block.end.saturating_sub((ring * length) as u64)..=block.end + length as u64;
            let near = n.saturating_sub(ring + 1)..(n + 2).min(self.blocks.len());
            let near = self.blocks.range(near).filter(|b| ends.contains(&b.end));
            let mut block = block.clone();
            block.heard.extend(near.flat_map(|block| &block.heard));
            block.heard.sort_unstable();
            block.heard.dedup();
            block
        };
        let mut blocks = Vec::from_iter(self.blocks.iter().enumerate().map(widened));
        blocks[self.blocks.len() - 1].power = self.recent_power();
        blocks
    }

    fn open(&mut self) -> &mut Block {
        let last = self.blocks.len() - 1;
        &mut self.blocks[last]
    }

    fn recent_power(&self) -> f32 {
        let first = self.recent[0].len() - 2 * self.length;
        let energy = |audio: &Vec<f32>| dot(&audio[first..], &audio[first..]);
        quantile(self.recent.iter().map(energy).collect(), 0.5)
    }

    fn evict(&mut self, sources: &[Source]) {
        let young = self.rate.hops(YOUNG_SECONDS, self.length);
        let (capacity, mut speech) = (self.capacity / self.length, 0);
        let (mut counts, mut keep) = (vec![0; sources.len()], Vec::new());
        for (age, Block { heard, .. }) in self.blocks().iter().rev().skip(1).enumerate() {
            speech += usize::from(!heard.is_empty());
            let mut is_needed = age < young || !heard.is_empty() && speech <= capacity;
            for (source, count) in sources.iter().zip(&mut counts) {
                *count += usize::from(heard.contains(&source.id));
                is_needed |= heard.contains(&source.id) && *count <= capacity / 3;
            }
            keep.push(is_needed);
        }
        self.blocks.retain(|_| keep.pop().unwrap_or(true));
    }
}
