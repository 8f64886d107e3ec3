//! The best guess at each talker: Wiener masks that share out again what leaks between the unmixed outputs.
//!
//! What the outputs `y` leave of the first mic is the background `b`: late echoes, a moving talker's stray
//! sound, noise. In each cell, with `p` the powers of `y` and `b` smoothed over three bands:
//!
//! ```text
//! a(i, j)  = 1 if i = j, else leak
//! talker_i = sum_j y_j a(i, j) p_i / (sum_k a(k, j) p_k + BACKGROUND_LEAK p_b) + b p_i / (sum_k p_k + p_b)
//! ```

use fearless_simd::prelude::*;

use super::source_model::sub_bands;
use crate::dsp::lanes::{Line, TINY, splat, vectorised};
use crate::dsp::rate::Rate;
use crate::dsp::stack::Stack;
use crate::dsp::subbands::SubBands;

/// How strongly the background is taken to be present in each output.
const BACKGROUND_LEAK: f32 = 0.1;

pub struct WienerMask {
    sub_bands: SubBands,
    cells: Stack,
    powers: Vec<Line>,
    /// How strongly the talkers are taken to leak into one another's outputs.
    leak: f32,
}

impl WienerMask {
    /// For the outputs of these filters.
    pub fn new(filters: &Stack, rate: Rate, leak: f32) -> Self {
        let sub_bands = sub_bands(filters, rate);
        let cells = sub_bands.cells(filters.layers, filters.height + 1);
        Self {
            powers: Line::zeros(cells.packs().len()),
            cells,
            sub_bands,
            leak,
        }
    }

    /// Makes the talkers of the outputs for a column of mics. It is all the `owner`'s, if there is one.
    ///
    /// `outputs` is a column with a last row to spare, for the background.
    pub fn apply(&mut self, outputs: &mut Stack, mics: &Stack, owner: Option<usize>) {
        if let Some(owner) = owner {
            outputs.clear();
            (0..outputs.layers).for_each(|layer| outputs[(layer, owner, 0)] = mics[(layer, 0, 0)]);
            return;
        }
        let talkers = outputs.height - 1;
        vectorised!(|simd| {
            for layer in 0..outputs.layers {
                let (column, mut rest) = (outputs.layer_mut(layer), mics[(layer, 0, 0)].get(simd));
                for output in &column[..talkers] {
                    rest = rest - output.get(simd);
                }
                column[talkers].set(rest);
            }
        });
        self.sub_bands.analyse(outputs, &mut self.cells);
        self.mask();
        self.sub_bands.synthesise(&self.cells, outputs);
    }

    fn mask(&mut self) {
        vectorised!(|simd| {
            let (bands, channels, instants) = self.cells.shape();
            let (talkers, size, leak) = (channels - 1, channels * instants, self.leak);

            for (cell, power) in self.cells.packs().iter().zip(&mut self.powers) {
                power.set(cell.get(simd).power());
            }
            let mut near = Line::zeros(size);
            for band in 0..bands {
                let [below, own, above] = [band.saturating_sub(1), band, (band + 1).min(bands - 1)]
                    .map(|row| &self.powers[row * size..][..size]);
                for (n, near) in near.iter_mut().enumerate() {
                    let beside = below[n].get(simd) + above[n].get(simd);
                    near.set(beside.mul_add(0.5, own[n].get(simd) + TINY));
                }
                let cells = self.cells.layer_mut(band);
                for instant in 0..instants {
                    let mut voices = splat(simd, 0.0);
                    for talker in 0..talkers {
                        voices += near[talker * instants + instant].get(simd);
                    }
                    let background = near[talkers * instants + instant].get(simd);
                    // What each talker gets, for each unit of their power.
                    let mut pool = cells[talkers * instants + instant].get(simd)
                        * (background + voices).recip();
                    for talker in 0..talkers {
                        let n = talker * instants + instant;
                        let claims = near[n].get(simd) * (1.0 - leak)
                            + voices * leak
                            + background * BACKGROUND_LEAK;
                        let unit = cells[n].get(simd) * claims.recip();
                        pool = pool + unit * leak;
                        cells[n].set(unit * (1.0 - leak));
                    }
                    for talker in 0..talkers {
                        let n = talker * instants + instant;
                        let value = (cells[n].get(simd) + pool) * near[n].get(simd);
                        cells[n].set(value);
                    }
                }
            }
        })
    }
}
