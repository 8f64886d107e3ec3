//! Tells a room recording from a mixture without delays.
//!
//! Independent sources that are only weighted and added give real cross-spectra: at any frequency,
//! one channel is as often ahead of another as behind it. In a room, one leads steadily.

use fearless_simd::prelude::*;

use super::signals::Signals;
use crate::dsp::fourier::{Fourier, Order, sine_window};
use crate::dsp::lanes::{LANES, TINY, load, splat, vectorised};
use crate::dsp::stack::Stack;

const WINDOW_FRAMES: usize = 512;
/// Windows that are looked at, and the fewest that tell anything.
const WINDOWS: usize = 256;
const FEWEST_WINDOWS: usize = 16;
/// The strongest components, which are compared in pairs.
const COMPONENTS: usize = 4;
/// The share of the frequencies with a steady lead that marks a room.
const ROOM_SHARE: f32 = 0.02;
/// A bin whose level is more even than noise's (pi / 4) holds a tone. Periodic sources that share a
/// harmonic have a steady lead there, with no room about them.
const TONE: f32 = 0.8;

/// Whether white signals are delayed against each other.
pub fn has_echo(white: &Signals) -> bool {
    let windows = (white.frames / WINDOW_FRAMES).min(WINDOWS);
    windows >= FEWEST_WINDOWS && leading_share(white, windows) > ROOM_SHARE
}

fn leading_share(white: &Signals, windows: usize) -> f32 {
    let (phases, evenness) = survey(white, windows);
    // Four standard errors of the mean sine of a random phase.
    let chance = 4.0 * (0.5 / windows as f32).sqrt();
    let leading = vectorised!(|simd| {
        let mut leading = 0;
        for layer in 0..phases.layers {
            let mut lead = splat(simd, 0.0);
            for pair in phases.layer(layer) {
                lead = lead.max(load(simd, &pair.im).abs());
            }
            let is_no_tone = load(simd, &evenness[(layer, 0, 0)].re).simd_lt(TONE);
            leading += (lead.simd_gt(chance) & is_no_tone)
                .to_bitmask()
                .count_ones();
        }
        leading
    });
    leading as f32 / (phases.layers * LANES) as f32
}

/// For each bin: the mean phase factor of each pair, and each row's `E[|x|]^2 / E[|x|^2]`.
fn survey(white: &Signals, windows: usize) -> (Stack, Stack) {
    let rows = white.rows.min(COMPONENTS);
    let mut fourier = Fourier::new(WINDOW_FRAMES, Order::Any);
    let (taper, share) = (sine_window(WINDOW_FRAMES), (windows as f32).recip());
    let [mut spectra, mut sizes, mut powers, mut phases] =
        [1, 1, 1, rows].map(|width| Stack::zeros(fourier.layers(), rows, width));
    let (spacing, mut random) = (white.frames / windows, fastrand::Rng::with_seed(0));
    let mut samples = [0.0; WINDOW_FRAMES];
    for window in 0..windows {
        // At uneven places, so that periodic sources do not keep step with the windows.
        let first = window * spacing + random.usize(..=spacing - WINDOW_FRAMES);
        for row in 0..rows {
            white.copy(row, first, &mut samples);
            samples
                .iter_mut()
                .zip(&taper)
                .for_each(|(sample, taper)| *sample *= taper * taper);
            fourier.forward(&samples, &mut spectra, row, 0);
        }
        let power = spectra.row_dots(&spectra);
        let size = power.sqrt();
        let unit = spectra.over(&size);
        phases.add_outers(&[(&[share; LANES], &unit, &unit)]);
        (sizes, powers) = (sizes.plus(share, &size), powers.plus(share, &power));
    }
    (phases, sizes.times(&sizes).over(&powers.at_least(TINY)))
}
