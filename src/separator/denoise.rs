//! The best guess at each talker: the unmixed outputs, with what leaks between them shared out again.
//!
//! What the outputs leave of the first mic is the background: late echoes, a moving talker's stray
//! sound, noise. In each cell, every output and the background are dealt to whoever is loud there.

use fearless_simd::prelude::*;

use super::voice::sub_bands;
use crate::dsp::lanes::{LANES, Lanes, TINY, load, splat, vectorised};
use crate::dsp::stack::Stack;
use crate::dsp::subbands::SubBands;

/// How strongly the background is taken to be present in each output.
const BACKGROUND_LEAK: f32 = 0.1;

pub struct Denoiser {
    /// The talkers' filters, then the background's.
    filters: Stack,
    sub_bands: SubBands,
    outputs: Stack,
    cells: Stack,
    powers: Vec<Lanes>,
    /// How strongly the talkers are taken to leak into one another's outputs.
    leak: f32,
}

impl Denoiser {
    pub fn new(talkers: &Stack, leak: f32) -> Self {
        let (layers, count, mics) = talkers.shape();
        let mut filters = talkers.top(count + 1);
        for layer in 0..layers {
            filters[(layer, count, 0)].re = [1.0; LANES];
        }
        vectorised!(|simd| {
            for layer in 0..layers {
                for (n, pack) in talkers.layer(layer).iter().enumerate() {
                    filters[(layer, count, n % mics)].add(pack.get(simd) * -1.0);
                }
            }
        });
        let sub_bands = sub_bands(layers);
        let cells = sub_bands.cells(layers, count + 1);
        let powers = vec![[0.0; LANES]; cells.layers * cells.height * cells.width];
        Self {
            filters,
            outputs: Stack::zeros(layers, count + 1, 1),
            cells,
            sub_bands,
            powers,
            leak,
        }
    }

    pub fn talkers(&self) -> usize {
        self.filters.height - 1
    }

    /// A column that starts with the talkers, from a column of mics. It is all the `owner`'s, if there is one.
    pub fn denoise(&mut self, mics: &Stack, owner: Option<usize>) -> &Stack {
        if let Some(owner) = owner {
            self.outputs.clear();
            (0..self.outputs.layers)
                .for_each(|layer| self.outputs[(layer, owner, 0)] = mics[(layer, 0, 0)]);
            return &self.outputs;
        }
        self.outputs.set_product(&self.filters, mics, false);
        self.sub_bands.analyse(&self.outputs, &mut self.cells);
        self.deal();
        self.sub_bands.synthesise(&self.cells, &mut self.outputs);
        &self.outputs
    }

    fn deal(&mut self) {
        let (bands, channels, moments) = self.cells.shape();
        let (talkers, size, leak) = (channels - 1, channels * moments, self.leak);
        vectorised!(|simd| {
            for (band, powers) in self.powers.chunks_exact_mut(size).enumerate() {
                for (cell, power) in self.cells.layer(band).iter().zip(powers) {
                    cell.get(simd).power().store_array(power);
                }
            }
            let mut near = vec![[0.0; LANES]; size];
            for band in 0..bands {
                let [below, own, above] = [band.saturating_sub(1), band, (band + 1).min(bands - 1)]
                    .map(|row| &self.powers[row * size..][..size]);
                for (n, near) in near.iter_mut().enumerate() {
                    (load(simd, &below[n]) + load(simd, &above[n]))
                        .mul_add(0.5, load(simd, &own[n]) + TINY)
                        .store_array(near);
                }
                let cells = self.cells.layer_mut(band);
                for moment in 0..moments {
                    let mut voices = splat(simd, 0.0);
                    for talker in 0..talkers {
                        voices += load(simd, &near[talker * moments + moment]);
                    }
                    let background = load(simd, &near[talkers * moments + moment]);
                    // What each talker gets, for each unit of their power.
                    let mut pool =
                        cells[talkers * moments + moment].get(simd) * (background + voices).recip();
                    for talker in 0..talkers {
                        let n = talker * moments + moment;
                        let claims = load(simd, &near[n]) * (1.0 - leak)
                            + voices * leak
                            + background * BACKGROUND_LEAK;
                        let unit = cells[n].get(simd) * claims.recip();
                        pool = pool + unit * leak;
                        cells[n].set(unit * (1.0 - leak));
                    }
                    for talker in 0..talkers {
                        let n = talker * moments + moment;
                        let value = (cells[n].get(simd) + pool) * load(simd, &near[n]);
                        cells[n].set(value);
                    }
                }
            }
        })
    }
}
