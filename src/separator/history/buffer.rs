//! The audio that the learner remembers.
//!
//! It keeps the latest speech, and for each talker their own latest however long ago it was. Pauses are
//! dropped, so silence makes it forget nobody.

use std::collections::VecDeque;
use std::sync::Arc;

use super::spectra::{Spectra, Spectrum};
use super::weights::{BlockWeights, Summary};
use crate::dsp::lanes::dot;
use crate::dsp::stack::Stack;
use crate::dsp::stft::Analyser;
use crate::dsp::{pool, quantile};
use crate::separator::talkers::tdoa::Tdoa;
use crate::separator::talkers::tracker::Source;

/// How many blocks a source is taken to go on sounding after an onset.
const RING_BLOCKS: usize = 2;
/// The latest blocks are kept whatever they hold: the noise, and the first words of someone not yet found.
const YOUNG_BLOCKS: usize = 16;

/// The blocks that a core takes at a time.
const ANALYSED_BLOCKS: usize = 8;

/// Half of a longest window.
#[derive(Clone)]
struct Block {
    end: u64,
    /// Each mic's audio over the block before, then over this one.
    audio: [Arc<Vec<Vec<f32>>>; 2],
    power: f32,
    /// The sources that made an onset in it.
    heard: Vec<u32>,
    /// A bit for each mic that was found bad during it.
    faults: u16,
    /// Where every source was.
    tdoas: Vec<(u32, Tdoa)>,
    /// For the window and mics last asked for.
    spectra: Vec<Arc<Stack>>,
}

impl Block {
    /// Works out the spectra that end in it.
    fn analyse(&mut self, analyser: &mut Analyser, hop: usize, mics: &[usize]) {
        let length = self.audio[0][0].len();
        let joined = |&mic: &usize| [&self.audio[0][mic][..], &self.audio[1][mic][..]].concat();
        let audio: Vec<Vec<f32>> = mics.iter().map(joined).collect();
        let spectrum =
            |end: usize| Arc::new(analyser.spectrum(audio.iter().map(|audio| &audio[..end])));
        self.spectra = (length + hop..=2 * length)
            .step_by(hop)
            .map(spectrum)
            .collect();
    }
}

#[derive(Clone)]
pub struct History {
    /// Frames in a block.
    length: usize,
    /// The blocks of speech that are kept. A third as many are kept for each talker.
    capacity: usize,
    blocks: VecDeque<Block>,
    /// Each mic's last two blocks, then the open one.
    recent: Vec<Vec<f32>>,
    last: Arc<Vec<Vec<f32>>>,
    /// The sources that have made an onset in the open block.
    heard: Vec<u32>,
    /// A bit for each mic that has been found bad in the open block.
    faults: u16,
    /// Frames heard.
    pub now: u64,
    /// The window and mics of the blocks' spectra.
    cached: (usize, Vec<usize>),
}

impl History {
    pub fn new(mics: usize, longest_window: usize) -> Self {
        let length = longest_window / 2;
        Self {
            length,
            capacity: 0,
            blocks: VecDeque::new(),
            recent: vec![vec![0.0; 2 * length]; mics],
            last: Arc::new(vec![vec![0.0; length]; mics]),
            heard: Vec::new(),
            faults: 0,
            now: 0,
            cached: (0, Vec::new()),
        }
    }

    /// Sets how much speech is kept.
    pub fn set_capacity(&mut self, frames: usize) {
        self.capacity = frames / self.length;
    }

    /// Each mic's latest audio: at least a longest window.
    pub fn recent(&self) -> &[Vec<f32>] {
        &self.recent
    }

    /// Adds frames, whose number divides a block.
    pub fn push<'a>(&mut self, audio: impl Iterator<Item = &'a [f32]>, sources: &[Source]) {
        let before = self.recent[0].len();
        self.recent
            .iter_mut()
            .zip(audio)
            .for_each(|(recent, audio)| recent.extend_from_slice(audio));
        self.now += (self.recent[0].len() - before) as u64;
        if self.recent[0].len() < 3 * self.length {
            return;
        }
        let newest = Arc::new(
            self.recent
                .iter()
                .map(|audio| audio[2 * self.length..].to_vec())
                .collect(),
        );
        self.recent
            .iter_mut()
            .for_each(|audio| drop(audio.drain(..self.length)));
        let block = Block {
            end: self.now,
            audio: [std::mem::replace(&mut self.last, newest), self.last.clone()],
            power: self.recent_power(),
            heard: std::mem::take(&mut self.heard),
            faults: std::mem::take(&mut self.faults),
            tdoas: sources
                .iter()
                .map(|source| (source.id, source.tdoa.clone()))
                .collect(),
            spectra: Vec::new(),
        };
        self.blocks.push_back(block);
        self.evict(sources);
    }

    /// Says that a source has been making onsets since a frame.
    pub fn note(&mut self, id: u32, since: u64) {
        let closed = self
            .blocks
            .iter_mut()
            .rev()
            .take_while(|block| block.end > since);
        for heard in closed
            .map(|block| &mut block.heard)
            .chain([&mut self.heard])
        {
            if !heard.contains(&id) {
                heard.push(id);
            }
        }
    }

    /// Says which mics are bad now, with a bit for each.
    pub fn note_faults(&mut self, mics: u16) {
        self.faults |= mics;
    }

    /// Drops every block that has audio from before this frame.
    pub fn forget(&mut self, frame: u64) {
        let reach = 2 * self.length as u64;
        self.blocks.retain(|block| block.end >= frame + reach);
    }

    /// What these mics remember of sources that are now at these places.
    pub fn weights(&self, sources: &[Source], gate: f32, mics: &[usize]) -> BlockWeights {
        let wanted: u16 = mics.iter().map(|mic| 1 << mic).sum();
        let faults: Vec<u16> = self
            .blocks
            .iter()
            .map(|block| block.faults)
            .chain([self.faults])
            .collect();
        // A fault is found up to two blocks late, and a block's spectra reach into the one before.
        let is_spoilt = |n: usize| {
            faults[n.saturating_sub(1)..]
                .iter()
                .take(4)
                .any(|faults| faults & wanted != 0)
        };
        let closed = self
            .blocks
            .iter()
            .map(|block| (block.end, block.power, &block.tdoas[..]));
        let all = closed
            .chain([(self.now, self.recent_power(), &[][..])])
            .zip(self.sounding())
            .enumerate();
        let summaries = all.map(|(n, ((end, power, tdoas), sounding))| Summary {
            end,
            power,
            tdoas,
            sounding,
            is_spoilt: is_spoilt(n),
        });
        BlockWeights::new(&summaries.collect::<Vec<_>>(), self.length, sources, gate)
    }

    /// The spectra of everything remembered, weighted as recalled.
    pub fn spectra(&mut self, weights: &BlockWeights, window: usize, mics: &[usize]) -> Spectra {
        if self.cached.0 != window || self.cached.1 != mics {
            self.cached = (window, mics.to_vec());
            self.blocks
                .iter_mut()
                .for_each(|block| block.spectra.clear());
        }
        let (hop, length) = (window / 2, self.length);
        let mut analyser = Analyser::new(window);
        let mut missing: Vec<_> = self
            .blocks
            .iter_mut()
            .filter(|block| block.spectra.is_empty())
            .collect();
        pool::map(missing.chunks_mut(ANALYSED_BLOCKS), |blocks| {
            let mut analyser = analyser.clone();
            blocks
                .iter_mut()
                .for_each(|block| block.analyse(&mut analyser, hop, mics));
        });
        let mut spectra = Vec::new();
        for (block, &(weight, owner)) in self.blocks.iter().zip(&weights.blocks) {
            spectra.extend(block.spectra.iter().map(|mics| Spectrum {
                mics: mics.clone(),
                weight,
                advance: hop,
                owner,
            }));
        }
        // The open block's spectra end with the newest frame.
        let (weight, owner) = weights.blocks[self.blocks.len()];
        let (mut end, total) = (2 * length, self.recent[0].len());
        while end < total || spectra.is_empty() {
            let advance = if end < total {
                (total - end - 1) % hop + 1
            } else {
                hop
            };
            end = (end + advance).min(total);
            let mics =
                Arc::new(analyser.spectrum(mics.iter().map(|&mic| &self.recent[mic][..end])));
            spectra.push(Spectrum {
                mics,
                weight: weight.map(|weight| weight * advance as f32 / hop as f32),
                advance,
                owner,
            });
        }
        Spectra::new(spectra)
    }

    /// The energy over the latest longest window at a middling mic.
    fn recent_power(&self) -> f32 {
        let latest = self
            .recent
            .iter()
            .map(|audio| &audio[audio.len() - 2 * self.length..]);
        quantile(latest.map(|audio| dot(audio, audio)).collect(), 0.5)
    }

    /// For each block, then the open one, the sources that may be sounding in it.
    fn sounding(&self) -> Vec<Vec<u32>> {
        let closed = self.blocks.iter().map(|block| (block.end, &block.heard));
        let heard: Vec<(u64, &Vec<u32>)> = closed.chain([(self.now, &self.heard)]).collect();
        let around = |n: usize| {
            let (now, length) = (heard[n].0, self.length as u64);
            let near = heard[n.saturating_sub(RING_BLOCKS + 1)..(n + 2).min(heard.len())].iter();
            let near = near.filter(|(end, _)| {
                end + RING_BLOCKS as u64 * length >= now && *end <= now + length
            });
            let mut ids: Vec<u32> = near.flat_map(|(_, ids)| ids.iter().copied()).collect();
            ids.sort_unstable();
            ids.dedup();
            ids
        };
        (0..heard.len()).map(around).collect()
    }

    fn evict(&mut self, sources: &[Source]) {
        let (mut speech, mut counts) = (0, vec![0; sources.len()]);
        let mut keep = Vec::new();
        for (age, ids) in self.sounding().iter().rev().skip(1).enumerate() {
            speech += usize::from(!ids.is_empty());
            let mut is_needed = age < YOUNG_BLOCKS || !ids.is_empty() && speech <= self.capacity;
            for (_, count) in sources
                .iter()
                .zip(&mut counts)
                .filter(|(source, _)| ids.contains(&source.id))
            {
                *count += 1;
                is_needed |= *count <= self.capacity / 3;
            }
            keep.push(is_needed);
        }
        self.blocks.retain(|_| keep.pop().unwrap_or(true));
    }
}
