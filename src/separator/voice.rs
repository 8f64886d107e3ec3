//! The model of a voice: Gaussian in each cell, with a variance that is estimated from the cells around it.
//!
//! The cells are short, so the filters can be long and still be judged by every brief gap in a talker's speech.

use std::f32::consts::PI;

use fearless_simd::prelude::*;

use crate::dsp::lanes::{LANES, Lanes, TINY, load, splat, vectorised};
use crate::dsp::stack::Stack;
use crate::dsp::subbands::SubBands;
use crate::ica::models::ScaleMixture;

/// Frames per moment of a cell, where the window is long enough.
const CELL_FRAMES: usize = 1024;
/// The least variance, against the usual. Without it a few cells would decide everything.
const FLOOR: f32 = 0.02;
/// The share of every output's power that is taken to be in each of them.
const LEAK: f32 = 0.03;
/// The weight of the next bands but one in the local power. A band and the next ones have 1.
const OUTER: f32 = 0.4;

/// What a cell's variance is made of.
#[derive(Clone, Copy)]
pub struct VoiceModel {
    /// The share of the power in the nearest bands, which follows the harmonics.
    local: f32,
    /// Of the power within about 500 Hz.
    wide: f32,
    /// Of the power at all frequencies, which holds the bins in one order.
    broad: f32,
    mixture: ScaleMixture,
}

impl VoiceModel {
    /// One envelope for all frequencies, which needs no good start.
    pub const BROAD: Self = Self {
        local: 0.0,
        wide: 0.0,
        broad: 1.0,
        mixture: ScaleMixture::Laplace,
    };
    /// For the last decibels.
    pub const FINE: Self = Self {
        local: 1.0,
        wide: 0.5,
        broad: 0.3,
        mixture: ScaleMixture::Gaussian,
    };
}

/// The cells for spectra of this many layers.
pub fn sub_bands(layers: usize) -> SubBands {
    SubBands::new(2 * LANES * layers / CELL_FRAMES)
}

/// Turns cells into their scores. Its tables run over bands, then talkers, then moments.
pub struct Scorer {
    model: VoiceModel,
    /// Each band's and talker's mean power.
    usual: Vec<Lanes>,
    /// The squared window at each moment: little is known at its edges.
    taper: Vec<f32>,
    powers: Vec<Lanes>,
    /// The part of each talker's variance at each moment that a whole lane shares, against the usual.
    envelopes: Vec<Lanes>,
    /// What leaks into every output at each moment of one band.
    leaks: Vec<Lanes>,
    /// Each band's and talker's derivative of the score, averaged over the last window.
    pub slopes: Vec<Lanes>,
}

impl Scorer {
    /// For cells of this shape, from outputs whose mean powers are the column `powers`.
    pub fn new(
        (bands, talkers, moments): (usize, usize, usize),
        powers: &Stack,
        model: VoiceModel,
    ) -> Self {
        let smooth = powers.smoothed(moments);
        let usual = |n: usize| {
            let middle = ((n / talkers + 1) * moments / 2).min(powers.layers - 1);
            smooth[(middle, n % talkers, 0)]
                .re
                .map(|power| 0.5 * power + TINY)
        };
        let taper = |moment: usize| (PI * moment as f32 / moments as f32).sin().powi(2) + 0.03;
        let table = |length: usize| vec![[0.0; LANES]; length];
        Self {
            model,
            usual: (0..bands * talkers).map(usual).collect(),
            taper: (0..moments).map(taper).collect(),
            powers: table(bands * talkers * moments),
            envelopes: table(talkers * moments),
            leaks: table(moments),
            slopes: table(bands * talkers),
        }
    }

    pub fn score(&mut self, cells: &mut Stack) {
        self.measure(cells);
        let (bands, talkers, moments) = cells.shape();
        let (model, size, total) = (
            self.model,
            talkers * moments,
            self.taper.iter().sum::<f32>(),
        );
        vectorised!(|simd| {
            for band in 0..bands {
                for (moment, leak) in self.leaks.iter_mut().enumerate() {
                    let mut sum = splat(simd, 0.0);
                    for talker in 0..talkers {
                        sum += load(simd, &self.powers[band * size + talker * moments + moment]);
                    }
                    (sum * (LEAK * model.local)).store_array(leak);
                }
                let near = [0, 1, 2, 3, 4].map(|n| (band + n).saturating_sub(2).min(bands - 1));
                for (talker, cells) in cells.layer_mut(band).chunks_exact_mut(moments).enumerate() {
                    let usual = load(simd, &self.usual[band * talkers + talker]);
                    let [a, b, c, d, e] =
                        near.map(|band| &self.powers[band * size + talker * moments..][..moments]);
                    let envelopes = &self.envelopes[talker * moments..][..moments];
                    let mut slope = splat(simd, 0.0);
                    for (n, cell) in cells.iter_mut().enumerate() {
                        let inner = load(simd, &b[n]) + load(simd, &c[n]) + load(simd, &d[n]);
                        let local = (load(simd, &a[n]) + load(simd, &e[n])).mul_add(OUTER, inner);
                        let shared =
                            usual.mul_add(load(simd, &envelopes[n]), load(simd, &self.leaks[n]));
                        let variance = local.mul_add(model.local / (3.0 + 2.0 * OUTER), shared);
                        let weight = model.mixture.divisor(variance, usual).approximate_recip()
                            * self.taper[n];
                        cell.set(cell.get(simd) * weight);
                        slope = weight.mul_add(self.taper[n] / total, slope);
                    }
                    slope.store_array(&mut self.slopes[band * talkers + talker]);
                }
            }
        })
    }

    /// Fills in the powers and the envelopes.
    fn measure(&mut self, cells: &Stack) {
        let (bands, talkers, moments) = cells.shape();
        self.envelopes.fill([0.0; LANES]);
        vectorised!(|simd| {
            for (n, powers) in self.powers.chunks_exact_mut(moments).enumerate() {
                let (band, first) = (n / talkers, n % talkers * moments);
                let scale = (load(simd, &self.usual[n]) * bands as f32).recip();
                let each = cells.layer(band)[first..]
                    .iter()
                    .zip(&mut self.envelopes[first..]);
                for (power, (cell, envelope)) in powers.iter_mut().zip(each) {
                    let value = cell.get(simd).power();
                    value.store_array(power);
                    value
                        .mul_add(scale, load(simd, envelope))
                        .store_array(envelope);
                }
            }
            for envelope in &mut self.envelopes {
                let own = load(simd, envelope);
                let beside = own.shift_elements_left::<1>(own[LANES - 1])
                    + own.shift_elements_right::<1>(own[0]);
                let (wide, broad) = (own * 0.5 + beside * 0.25, own.reduce_sum() / LANES as f32);
                (wide * self.model.wide + (broad * self.model.broad + FLOOR)).store_array(envelope);
            }
        })
    }
}
