//! The source model: a Gaussian scale mixture, whose variance in each cell is estimated from the cells around it.
//!
//! The cells are short, so the filters can be long and still be judged by every brief gap in a talker's speech.
//! For a talker's cell `y` in the band `b`, with `p = |y|^2` and `u` their usual power in that band:
//!
//! ```text
//! e(b)     = p(b) / u(b)
//! variance = local (mean of p over b-2..b+2 + LEAK sum of all talkers' p(b))
//!          + u (wide mean of e within WIDE_HZ + broad mean of e over all bands + FLOOR)
//! d        = variance (Gaussian), or sqrt(variance u) (Laplace)
//! score    = y taper / (d (1 + LOUD_DISCOUNT local d / u))
//! ```

use std::f32::consts::PI;

use fearless_simd::prelude::*;

use crate::dsp::lanes::{LANES, Line, TINY, splat, vectorised};
use crate::dsp::rate::{BandAverage, Rate};
use crate::dsp::stack::Stack;
use crate::dsp::subbands::SubBands;
use crate::ica::models::ScaleMixture;

/// The time between a cell's instants, where the window is long enough: about the shortest gap in speech.
const CELL_SECONDS: f32 = 0.064;
/// The width of a band that rises and falls as one: about a formant's reach.
const WIDE_HZ: f32 = 1000.0;
/// The least variance, against the usual. Without it a few cells would decide everything.
const FLOOR: f32 = 0.02;
/// The share of every output's power that is taken to be in each of them.
const LEAK: f32 = 0.03;
/// How much less a cell counts for each time its usual variance. Loud cells correlate by chance, and where
/// everyone is loud that otherwise pulls the outputs further off with every step.
const LOUD_DISCOUNT: f32 = 0.03;
/// The weight of the next bands but one in the local power. A band and the next ones have 1.
const OUTER: f32 = 0.4;

/// What a cell's variance is made of.
#[derive(Clone, Copy)]
pub struct SourceModel {
    /// The share of the power in the nearest bands, which follows the harmonics.
    local: f32,
    /// Of the power within [`WIDE_HZ`].
    wide: f32,
    /// Of the power at all frequencies, which holds the bins in one order.
    broad: f32,
    mixture: ScaleMixture,
}

impl SourceModel {
    /// One envelope for all frequencies, as in the spherical Laplace model of IVA. It needs no good start.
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

/// What makes cells of the outputs of these filters.
pub fn sub_bands(filters: &Stack, rate: Rate) -> SubBands {
    SubBands::new(filters.window() / rate.window(CELL_SECONDS))
}

/// Turns cells into their scores. Its tables run over bands, then talkers, then instants.
pub struct Scorer {
    model: SourceModel,
    wide: BandAverage,
    /// Each band's and talker's mean power.
    usual: Vec<Line>,
    /// The squared window at each instant: little is known at its edges.
    taper: Vec<f32>,
    powers: Vec<Line>,
    /// The part of each talker's variance at each instant that a whole lane shares, against the usual.
    envelopes: Vec<Line>,
    /// What leaks into every output at each instant of one band.
    leaks: Vec<Line>,
    /// Each band's and talker's derivative of the score, averaged over the last window.
    pub slopes: Vec<Line>,
}

impl Scorer {
    /// For cells like these, from outputs whose mean powers are the column `powers`.
    pub fn new(cells: &Stack, powers: &Stack, model: SourceModel, rate: Rate) -> Self {
        let (bands, talkers, instants) = cells.shape();
        let smooth = powers.smoothed(instants);
        let usual = |n: usize| {
            let middle = ((n / talkers + 1) * instants / 2).min(powers.layers - 1);
            let powers = smooth[(middle, n % talkers, 0)].re;
            Line(powers.map(|power| 0.5 * power + TINY))
        };
        let taper = |instant: usize| (PI * instant as f32 / instants as f32).sin().powi(2) + 0.03;

        Self {
            model,
            wide: BandAverage::new(rate, WIDE_HZ, false),
            usual: (0..bands * talkers).map(usual).collect(),
            taper: (0..instants).map(taper).collect(),
            powers: Line::zeros(bands * talkers * instants),
            envelopes: Line::zeros(talkers * instants),
            leaks: Line::zeros(instants),
            slopes: Line::zeros(bands * talkers),
        }
    }

    pub fn score(&mut self, cells: &mut Stack) {
        self.measure(cells);
        vectorised!(|simd| {
            let (bands, talkers, instants) = cells.shape();
            let (model, size, taper) = (self.model, talkers * instants, &self.taper[..instants]);
            let nearby = model.local / (3.0 + 2.0 * OUTER);
            let mean = taper.iter().sum::<f32>().recip();
            let (powers, leaks) = (&self.powers[..], &mut self.leaks[..instants]);

            for band in 0..bands {
                let near = |n: usize| &powers[(band + n).saturating_sub(2).min(bands - 1) * size..];
                let near = [near(0), near(1), near(2), near(3), near(4)];
                for (instant, leak) in leaks.iter_mut().enumerate() {
                    let mut sum = splat(simd, 0.0);
                    for talker in 0..talkers {
                        sum += near[2][talker * instants + instant].get(simd);
                    }
                    leak.set(sum * (LEAK * model.local));
                }
                for talker in 0..talkers {
                    let first = talker * instants;
                    let usual = self.usual[band * talkers + talker].get(simd);
                    let [a, b, c, d, e] = std::array::from_fn(|n| &near[n][first..][..instants]);
                    let envelopes = &self.envelopes[first..][..instants];
                    let cells = &mut cells.layer_mut(band)[first..][..instants];
                    let discount = usual.approximate_recip() * (LOUD_DISCOUNT * model.local);
                    let mut slope = splat(simd, 0.0);
                    for n in 0..instants {
                        let inner = b[n].get(simd) + c[n].get(simd) + d[n].get(simd);
                        let local = (a[n].get(simd) + e[n].get(simd)).mul_add(OUTER, inner);
                        let shared = usual.mul_add(envelopes[n].get(simd), leaks[n].get(simd));
                        let divisor = model.mixture.divisor(local.mul_add(nearby, shared), usual);
                        let divisor = divisor * divisor.mul_add(discount, 1.0);
                        let weight = divisor.approximate_recip() * taper[n];
                        cells[n].set(cells[n].get(simd) * weight);
                        slope = weight.mul_add(taper[n], slope);
                    }
                    self.slopes[band * talkers + talker].set(slope * mean);
                }
            }
        })
    }

    /// Fills in the powers and the envelopes.
    fn measure(&mut self, cells: &Stack) {
        vectorised!(|simd| {
            let (bands, talkers, instants) = cells.shape();
            self.envelopes.fill(Line::default());

            for (band, powers) in self.powers.chunks_exact_mut(talkers * instants).enumerate() {
                for talker in 0..talkers {
                    let usual = self.usual[band * talkers + talker].get(simd);
                    let (first, scale) = (talker * instants, (usual * bands as f32).recip());
                    let powers = &mut powers[first..][..instants];
                    let cells = &cells.layer(band)[first..][..instants];
                    let envelopes = &mut self.envelopes[first..][..instants];
                    for n in 0..instants {
                        let power = cells[n].get(simd).power();
                        powers[n].set(power);
                        envelopes[n].add_product(power, scale);
                    }
                }
            }
            for envelope in &mut self.envelopes {
                let own = envelope.get(simd);

                let (wide, broad) = (self.wide.of(own), own.reduce_sum() / LANES as f32);
                envelope.set(wide * self.model.wide + (broad * self.model.broad + FLOOR));
            }
        })
    }
}
