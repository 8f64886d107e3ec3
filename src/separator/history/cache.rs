//! The short-time Fourier transform (STFT) of the history. Each block is transformed once.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::buffer::{Block, History};
use super::spectra::{Spectra, Spectrum};
use super::weights::BlockWeights;
use crate::dsp::pool;
use crate::dsp::stack::Stack;
use crate::dsp::stft::Analyser;

/// The blocks that a core takes at a time.
const BATCH_BLOCKS: usize = 8;

#[derive(Default)]
pub struct SpectrumCache {
    /// The window and mics that the spectra are for.
    shape: (usize, Vec<usize>),
    /// The spectra that end in each closed block, by its end.
    blocks: BTreeMap<u64, Vec<Arc<Stack>>>,
}

impl SpectrumCache {
    /// The spectra of everything remembered, at half overlap, with the weights that were worked out for it.
    pub fn spectra(&mut self, history: &History, weights: &BlockWeights, window: usize) -> Spectra {
        let (mics, hop, length) = (&weights.mics, window / 2, history.length);
        let (mut blocks, mut analyser) = (history.blocks(), Analyser::new(window));
        blocks.pop();
        let is_same = std::mem::replace(&mut self.shape, (window, mics.clone())) == self.shape;
        self.blocks
            .retain(|end, _| is_same && blocks.iter().any(|block| block.end == *end));
        let missing = Vec::from_iter(blocks.iter().filter(|b| !self.blocks.contains_key(&b.end)));
        let batches = pool::map(missing.chunks(BATCH_BLOCKS), |batch| {
            let mut analyser = analyser.clone();
            Vec::from_iter(
                batch
                    .iter()
                    .map(|block| (block.end, analyse(block, &mut analyser, hop, mics))),
            )
        });
        self.blocks.extend(batches.into_iter().flatten());

        let mut list = Vec::new();
        let mut add = |block: usize, mics: Arc<Stack>, advance: usize| {
            let (weight, owner) = weights.blocks[block];
            let weight = weight.map(|weight| weight * advance as f32 / hop as f32);
            list.push(Spectrum {
                mics,
                weight,
                advance,
                owner,
            });
        };
        for (block, spectra) in self.blocks.values().enumerate() {
            spectra
                .iter()
                .for_each(|mics| add(block, mics.clone(), hop));
        }
        // The open block's spectra end with the newest frame. There is always at least one spectrum.
        let (mut end, total) = (2 * length, history.recent[0].len());
        let count = (total - end).div_ceil(hop);
        for _ in 0..count.max(usize::from(blocks.is_empty())) {
            let advance = (total + hop - end - 1) % hop + 1;
            end = (end + advance).min(total);
            let audio = mics.iter().map(|&mic| &history.recent[mic][..end]);
            add(blocks.len(), Arc::new(analyser.spectrum(audio)), advance);
        }
        Spectra::new(list, history.rate)
    }
}

fn analyse(block: &Block, analyser: &mut Analyser, hop: usize, mics: &[usize]) -> Vec<Arc<Stack>> {
    let [before, own] = &block.audio;
    let audio = Vec::from_iter(mics.iter().map(|&n| [&before[n][..], &own[n]].concat()));
    let ends = (own[0].len() + hop..=2 * own[0].len()).step_by(hop);
    let spectrum = |end: usize| analyser.spectrum(audio.iter().map(|audio| &audio[..end]));
    ends.map(spectrum).map(Arc::new).collect()
}
