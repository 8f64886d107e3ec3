//! The model of a voice, and the moments that the update rules need under it.
//!
//! A voice is a Gaussian scale mixture: Gaussian in each cell, with a variance that is estimated from
//! the cells around it. Its score function is the output over that variance. The cells are short, so
//! the filters can be long and still be judged by every brief gap in a talker's speech.

use std::f32::consts::PI;

use fearless_simd::prelude::*;

use super::knob;
use super::unmixing::Spectrum;
use crate::dsp::lanes::{Complex, LANES, Lanes, TINY, load, splat, vectorised};
use crate::dsp::stack::Stack;
use crate::dsp::subbands::SubBands;

/// Frames per moment of a cell.
const CELL_FRAMES: usize = 512;

/// What a cell's variance is made of.
#[derive(Clone, Copy)]
pub struct VoiceModel {
    /// The share of the power within 30 Hz, which follows the harmonics.
    pub local: f32,
    /// Of the power within about 500 Hz.
    pub band: f32,
    /// Of the power at all frequencies, which keeps the bins in one order.
    pub broad: f32,
    /// Whether the score divides by the deviation (a Laplace voice) and not by the variance.
    pub laplace: bool,
}

impl VoiceModel {
    /// One envelope for all frequencies, which needs no good start.
    pub const BROAD: Self = Self {
        local: 0.0,
        band: 0.0,
        broad: 1.0,
        laplace: true,
    };
    /// For a start that is in order but leaks.
    pub const COARSE: Self = Self {
        local: 0.0,
        band: 0.5,
        broad: 0.5,
        laplace: false,
    };
    /// For the last decibels.
    pub fn fine() -> Self {
        Self {
            local: 1.0,
            band: knob!("band", 0.5),
            broad: knob!("broad", 0.3),
            laplace: false,
        }
    }
}

/// Averages over the remembered spectra, with `y` the outputs, `x` the mics and `g` the score.
pub struct Moments {
    /// `E[g(y) x']`
    pub cross: Stack,
    /// `E[dg/dy(y_i) |y_j|^2]`
    pub hessian: Stack,
    /// `E[dg/dy]`, a column.
    pub slope: Stack,
}

pub fn sub_bands(layers: usize) -> SubBands {
    SubBands::new(2 * LANES * layers / knob!("cell", 1024.0) as usize)
}

/// Gathers the moments of `y = filters x`, whose mean powers are `powers`. The spectra's weights sum to one.
pub fn gather(spectra: &[Spectrum], filters: &Stack, powers: &Stack, model: VoiceModel) -> Moments {
    let (layers, talkers, mics) = filters.shape();
    let sub_bands = sub_bands(layers);
    let mut cells = sub_bands.cells(layers, talkers);
    let mut scorer = Scorer::new(&cells, powers, model);
    let (mut outputs, mut scores) = (
        Stack::zeros(layers, talkers, 1),
        Stack::zeros(layers, talkers, 1),
    );
    let mut moments = Moments {
        cross: Stack::zeros(layers, talkers, mics),
        hessian: Stack::zeros(layers, talkers, talkers),
        slope: Stack::zeros(layers, talkers, 1),
    };
    for spectrum in spectra {
        outputs.apply(filters, &spectrum.mics, false);
        sub_bands.analyse(&outputs, &mut cells);
        scorer.score(&mut cells);
        sub_bands.synthesise(&cells, &mut scores);
        moments
            .cross
            .add_outer(&spectrum.weight, &scores, &spectrum.mics);
        scorer.add_curvature(&spectrum.weight, &outputs, &mut moments);
    }
    moments
}

/// Turns cells into scores. Its tables run over bands, then talkers, then moments.
struct Scorer {
    model: VoiceModel,
    /// Each band's and talker's mean power.
    usual: Vec<Lanes>,
    /// The squared window at each moment: little is known at its edges.
    taper: Vec<f32>,
    powers: Vec<Lanes>,
    /// Each talker's power at each moment over the wider bands, against the usual.
    envelopes: Vec<Lanes>,
    /// Each band's and talker's `dg/dy`, averaged over the window.
    slopes: Vec<Lanes>,
}

impl Scorer {
    fn new(cells: &Stack, powers: &Stack, model: VoiceModel) -> Self {
        let (bands, talkers, moments) = cells.shape();
        let hop = moments / 2;
        let smooth = powers.smoothed(2 * hop);
        let usual = |n: usize| {
            smooth[(
                ((n / talkers + 1) * hop).min(powers.layers - 1),
                n % talkers,
                0,
            )]
                .re
                .map(|p| 0.5 * p + TINY)
        };
        Self {
            model,
            usual: (0..bands * talkers).map(usual).collect(),
            taper: (0..moments)
                .map(|n| (PI * n as f32 / moments as f32).sin().powi(2) + knob!("edge", 0.03))
                .collect(),
            powers: vec![[0.0; LANES]; bands * talkers * moments],
            envelopes: vec![[0.0; LANES]; talkers * moments],
            slopes: vec![[0.0; LANES]; bands * talkers],
        }
    }

    fn score(&mut self, cells: &mut Stack) {
        let (bands, talkers, moments) = cells.shape();
        let (model, size) = (self.model, talkers * moments);
        let total: f32 = self.taper.iter().sum();
        let (floor, side, lanemix, leak) = (
            knob!("f0", 0.02),
            knob!("fside", 0.4),
            knob!("lanemix", 0.25),
            knob!("leak", 0.03),
        );
        self.envelopes.fill([0.0; LANES]);
        vectorised!(simd => {
            for (band, powers) in self.powers.chunks_exact_mut(size).enumerate() {
                let each = cells.layer(band).chunks_exact(moments).zip(powers.chunks_exact_mut(moments));
                for (talker, ((cells, powers), envelopes)) in each.zip(self.envelopes.chunks_exact_mut(moments)).enumerate() {
                    let scale = (load(simd, &self.usual[band * talkers + talker]) * bands as f32).recip();
                    for ((cell, power), envelope) in cells.iter().zip(powers).zip(envelopes) {
                        let value = cell.get(simd).power();
                        value.store_array(power);
                        value.mul_add(scale, load(simd, envelope)).store_array(envelope);
                    }
                }
            }
            for envelope in &mut self.envelopes {
                let own = load(simd, envelope);
                let beside = own.shift_elements_left::<1>(envelope[LANES - 1]) + own.shift_elements_right::<1>(envelope[0]);
                let band = own * (1.0 - 2.0 * lanemix) + beside * lanemix;
                (band * model.band + (own.reduce_sum() / LANES as f32 * model.broad + floor)).store_array(envelope);
            }
            let mut everyone = vec![[0.0; LANES]; moments];
            for band in 0..bands {
                let rows = [band.saturating_sub(2), band.saturating_sub(1), band, (band + 1).min(bands - 1), (band + 2).min(bands - 1)];
                for (moment, everyone) in everyone.iter_mut().enumerate() {
                    let mut sum = splat(simd, 0.0);
                    for talker in 0..talkers {
                        sum += load(simd, &self.powers[band * size + talker * moments + moment]);
                    }
                    (sum * (leak * model.local)).store_array(everyone);
                }
                for (talker, cells) in cells.layer_mut(band).chunks_exact_mut(moments).enumerate() {
                    let usual = load(simd, &self.usual[band * talkers + talker]);
                    let [a, b, c, d, e] = rows.map(|row| &self.powers[row * size + talker * moments..][..moments]);
                    let envelopes = &self.envelopes[talker * moments..][..moments];
                    let mut slope = splat(simd, 0.0);
                    for (n, cell) in cells.iter_mut().enumerate() {
                        let local = (load(simd, &a[n]) + load(simd, &e[n])) * side + load(simd, &b[n]) + load(simd, &c[n]) + load(simd, &d[n]);
                        let variance = local.mul_add(model.local / (3.0 + 2.0 * side), usual.mul_add(load(simd, &envelopes[n]), load(simd, &everyone[n])));
                        let divisor = if model.laplace { variance.sqrt() * usual.sqrt() } else { variance };
                        let weight = divisor.approximate_recip() * self.taper[n];
                        cell.set(cell.get(simd) * weight);
                        slope = weight.mul_add(self.taper[n] / total, slope);
                    }
                    slope.store_array(&mut self.slopes[band * talkers + talker]);
                }
            }
        })
    }

    fn add_curvature(&self, weight: &Lanes, outputs: &Stack, moments: &mut Moments) {
        let (talkers, hop) = (outputs.height, self.taper.len() / 2);
        vectorised!(simd => {
            for layer in 0..outputs.layers {
                let band = layer.saturating_sub(hop / 2) / hop;
                let rows = moments.hessian.layer_mut(layer).chunks_exact_mut(talkers);
                for ((row, mean), slope) in rows.zip(moments.slope.layer_mut(layer)).zip(&self.slopes[band * talkers..]) {
                    let slope = load(simd, slope) * load(simd, weight);
                    mean.add(Complex::real(slope));
                    for (sum, output) in row.iter_mut().zip(outputs.layer(layer)) {
                        slope.mul_add(output.get(simd).power(), load(simd, &sum.re)).store_array(&mut sum.re);
                    }
                }
            }
        })
    }
}
