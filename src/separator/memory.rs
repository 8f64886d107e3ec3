//! The audio that the learner remembers, and how much each part of it still counts.
//!
//! It keeps the latest speech, and for each talker their own latest however long ago it was. Pauses are
//! dropped, so silence makes it forget nobody.

use std::collections::VecDeque;
use std::sync::Arc;

use super::knob;
use super::place::Place;
use super::tracker::Source;
use crate::dsp::fourier::{Fourier, Order, sine_window};
use crate::dsp::lanes::{LANES, Lanes, TINY};
use crate::dsp::stack::Stack;

/// One spectrum of the remembered audio.
pub struct Spectrum {
    /// A column of mics.
    pub mics: Arc<Stack>,
    /// How much it counts in each lane's band.
    pub weight: Lanes,
    /// How many frames later than the one before it ends: half a window, or less for the newest.
    pub advance: usize,
}

/// What was heard during a block, and where.
#[derive(Clone, Default)]
struct Notes {
    /// The sources that made an onset.
    heard: Vec<u32>,
    /// Where every source was.
    places: Vec<(u32, Place)>,
}

/// Half of a longest window.
struct Block {
    end: u64,
    /// Each mic's audio over the block before, then over this one.
    audio: [Arc<Vec<Vec<f32>>>; 2],
    power: f32,
    notes: Notes,
    /// For the window and mics last asked for.
    spectra: Vec<Arc<Stack>>,
}

pub struct Memory {
    /// Frames in a block.
    length: usize,
    /// The blocks of speech that are kept, and those kept for each talker.
    capacity: (usize, usize),
    blocks: VecDeque<Block>,
    /// Each mic's last two blocks, then the open one.
    recent: Vec<Vec<f32>>,
    last: Arc<Vec<Vec<f32>>>,
    heard: Vec<u32>,
    pub now: u64,
    /// The window and mics of the cached spectra.
    cached: (usize, Vec<usize>),
}

/// How many blocks a source is taken to go on sounding after an onset.
const RING_BLOCKS: u64 = 3;

impl Memory {
    pub fn new(mics: usize, longest_window: usize, capacity_frames: usize) -> Self {
        let length = longest_window / 2;
        Self {
            length,
            capacity: (capacity_frames / length, capacity_frames / length / 3),
            blocks: VecDeque::new(),
            recent: vec![vec![0.0; 2 * length]; mics],
            last: Arc::new(vec![vec![0.0; length]; mics]),
            heard: Vec::new(),
            now: 0,
            cached: (0, Vec::new()),
        }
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
        let audio = [std::mem::replace(&mut self.last, newest), self.last.clone()];
        self.recent
            .iter_mut()
            .for_each(|audio| drop(audio.drain(..self.length)));
        let (power, notes) = (self.recent_power(), self.notes(sources));
        self.blocks.push_back(Block {
            end: self.now,
            audio,
            power,
            notes,
            spectra: Vec::new(),
        });
        self.heard.clear();
        self.evict(sources);
    }

    /// Says that a source has just made an onset.
    pub fn note(&mut self, id: u32) {
        if !self.heard.contains(&id) {
            self.heard.push(id);
        }
    }

    /// Drops every block that has audio from these frames.
    pub fn forget(&mut self, frames: std::ops::Range<u64>) {
        self.blocks.retain(|block| {
            block.end <= frames.start || block.end >= frames.end + 2 * self.length as u64
        });
    }

    fn notes(&self, sources: &[Source]) -> Notes {
        let places = sources
            .iter()
            .map(|source| (source.id, source.place.clone()))
            .collect();
        Notes {
            heard: self.heard.clone(),
            places,
        }
    }

    /// The power over the latest longest window at a middling mic.
    fn recent_power(&self) -> f32 {
        let latest = self
            .recent
            .iter()
            .map(|audio| &audio[audio.len() - 2 * self.length..]);
        quantile(
            latest
                .map(|audio| crate::dsp::lanes::dot(audio, audio))
                .collect(),
            0.5,
        )
    }

    /// For each block, the sources that may be sounding in it.
    fn sounding(&self) -> Vec<Vec<u32>> {
        let reach = RING_BLOCKS * self.length as u64;
        let around = |n: usize| {
            let (end, first) = (self.blocks[n].end, n.saturating_sub(RING_BLOCKS as usize));
            let near = self.blocks.range(first..(n + 2).min(self.blocks.len()));
            let near = near
                .filter(|block| block.end + reach >= end && block.end <= end + self.length as u64);
            let mut ids: Vec<u32> = near
                .flat_map(|block| block.notes.heard.iter().copied())
                .collect();
            ids.sort_unstable();
            ids.dedup();
            ids
        };
        (0..self.blocks.len()).map(around).collect()
    }

    fn evict(&mut self, sources: &[Source]) {
        let mut counts = vec![0; sources.len()];
        let mut speech = 0;
        let mut keep = Vec::new();
        for (age, ids) in self.sounding().iter().rev().enumerate() {
            let mut needed = age < knob!("young", 16.0) as usize;
            if !ids.is_empty() {
                speech += 1;
                needed |= speech <= self.capacity.0;
            }
            for (source, count) in sources.iter().zip(&mut counts) {
                if ids.contains(&source.id) {
                    *count += 1;
                    needed |= *count <= self.capacity.1;
                }
            }
            keep.push(needed);
        }
        self.blocks.retain(|_| keep.pop().unwrap_or(true));
    }

    /// How much each block counts, then the open one, for sources that are at `places`.
    ///
    /// A block counts less the further its talkers have since moved, in wavelengths, and hardly at all
    /// if it is far louder than the speech.
    pub fn weigh(&self, sources: &[Source], gate: f32) -> Vec<Lanes> {
        let sounding = self.sounding();
        let speech = self
            .blocks
            .iter()
            .zip(&sounding)
            .filter(|(_, ids)| !ids.is_empty());
        let loud =
            knob!("loud", 6.0) * quantile(speech.map(|(block, _)| block.power).collect(), 0.7);
        let level = |power: f32| {
            if loud > 0.0 {
                (loud / (power + TINY)).min(1.0).powi(2)
            } else {
                1.0
            }
        };
        let closed = self.blocks.iter().zip(&sounding).map(|(block, ids)| {
            let moved = |(id, then): &(u32, Place)| {
                let source = sources
                    .iter()
                    .find(|source| source.id == *id && ids.contains(id))?;
                Some((source.place.distance(then) / gate - knob!("dead", 0.25)).max(0.0))
            };
            let moved = block
                .notes
                .places
                .iter()
                .filter_map(moved)
                .fold(0.0, f32::max);
            std::array::from_fn(|lane| {
                let phase = moved * knob!("mv", 3.0) * (1.0 + knob!("mvf", 0.5) * lane as f32);
                level(block.power) * (knob!("mvfloor", 0.02) + 1.0 / (1.0 + phase * phase))
            })
        });
        closed
            .chain([[level(self.recent_power()); LANES]])
            .collect()
    }

    /// The frames of each source's sound that still count, and of all the sound.
    pub fn evidence(&self, weights: &[Lanes], sources: &[Source]) -> (Vec<f32>, f32) {
        let sounding = self.sounding();
        let frames = |counts: &dyn Fn(&Vec<u32>) -> bool| {
            let blocks = sounding.iter().zip(weights).filter(|(ids, _)| counts(ids));
            blocks.map(|(_, weight)| weight[1]).sum::<f32>() * self.length as f32
        };
        let each = sources
            .iter()
            .map(|source| frames(&|ids| ids.contains(&source.id)));
        (each.collect(), frames(&|ids| !ids.is_empty()))
    }

    /// The spectra of everything remembered, oldest first.
    pub fn spectra(&mut self, weights: &[Lanes], window: usize, mics: &[usize]) -> Vec<Spectrum> {
        if self.cached.0 != window || self.cached.1 != mics {
            self.cached = (window, mics.to_vec());
            self.blocks
                .iter_mut()
                .for_each(|block| block.spectra.clear());
        }
        let (hop, length) = (window / 2, self.length);
        let mut analyser = Analyser::new(window);
        let mut spectra = Vec::new();
        for (block, &weight) in self.blocks.iter_mut().zip(weights) {
            if block.spectra.is_empty() {
                let joined =
                    |&mic: &usize| [&block.audio[0][mic][..], &block.audio[1][mic][..]].concat();
                let audio: Vec<Vec<f32>> = mics.iter().map(joined).collect();
                let ends = (length + hop..=2 * length).step_by(hop);
                block.spectra = ends
                    .map(|end| Arc::new(analyser.spectrum(audio.iter().map(|audio| &audio[..end]))))
                    .collect();
            }
            spectra.extend(block.spectra.iter().map(|mics| Spectrum {
                mics: mics.clone(),
                weight,
                advance: hop,
            }));
        }
        let (mut done, total) = (2 * length, self.recent[0].len());
        while done < total {
            let advance = (total - done - 1) % hop + 1;
            done += advance;
            let mics =
                Arc::new(analyser.spectrum(mics.iter().map(|&mic| &self.recent[mic][..done])));
            let weight =
                weights[self.blocks.len()].map(|weight| weight * advance as f32 / hop as f32);
            spectra.push(Spectrum {
                mics,
                weight,
                advance,
            });
        }
        spectra
    }
}

/// Takes ordered spectra under a sine window.
pub struct Analyser {
    fourier: Fourier,
    window: Vec<f32>,
}

impl Analyser {
    pub fn new(size: usize) -> Self {
        Self {
            fourier: Fourier::new(size, Order::Rising),
            window: sine_window(size),
        }
    }

    /// The spectrum of the end of each channel, as a column.
    pub fn spectrum<'a>(&mut self, channels: impl ExactSizeIterator<Item = &'a [f32]>) -> Stack {
        let mut spectra = Stack::zeros(self.fourier.layers(), channels.len(), 1);
        for (row, audio) in channels.enumerate() {
            let latest = &audio[audio.len() - self.window.len()..];
            let windowed: Vec<f32> = latest
                .iter()
                .zip(&self.window)
                .map(|(x, w)| x * w)
                .collect();
            self.fourier.forward(&windowed, &mut spectra, row, 0);
        }
        spectra
    }
}

/// The value that this share of the values lies below, or 0 if there are none.
pub fn quantile(mut values: Vec<f32>, share: f32) -> f32 {
    values.sort_unstable_by(f32::total_cmp);
    values
        .get((values.len().saturating_sub(1) as f32 * share).round() as usize)
        .copied()
        .unwrap_or(0.0)
}
