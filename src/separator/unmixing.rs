//! Independent vector analysis of the remembered spectra: one unmixing matrix per bin.

use super::denoise::Denoiser;
use super::moments::gather;
use super::order;
use super::spectra::{Spectra, correlate};
use super::voice::VoiceModel;
use crate::dsp::fourier::{Fourier, Order};
use crate::dsp::lanes::{LANES, TINY};
use crate::dsp::stack::Stack;
use crate::ica::rules;

/// The share of a bin's power that is added to every direction, so that the quietest cannot dominate.
const RIDGE: f32 = 5e-5;
/// The same for beams, whose steering is only roughly right.
const BEAM_RIDGE: f32 = 0.01;
/// The longest Newton step, against a row's length of 1.
const LONGEST_STEP: f32 = 0.5;
/// Outputs that look Gaussian have a Hessian of 1, at which the Newton step has no bound.
const HESSIAN_FLOOR: f32 = 1.4;
/// The leak between outputs that the denoiser assumes when it gives a new start.
const RESTART_LEAK: f32 = 0.2;
/// The share of the lowest lane that lies below any voice's pitch: about 40 Hz.
const SUBSONIC: f32 = 0.08;

/// Remembered spectra, with what whitens them.
pub struct Problem {
    pub spectra: Spectra,
    /// `z = whitener x`
    whitener: Stack,
    /// `x = colourer z`
    colourer: Stack,
}

/// Moments as the rules take them: of unit-variance outputs `w z`.
struct Whitened {
    w: Stack,
    moment: Stack,
    hessian: Stack,
    slope: Stack,
}

impl Problem {
    /// There must be at least one spectrum.
    pub fn new(spectra: Spectra) -> Self {
        let (layers, mics, _) = spectra.list[0].mics.shape();
        let [covariance] = spectra.sum(|spectra| {
            let mut sum = Stack::zeros(layers, mics, mics);
            let terms = spectra.iter().map(|x| (&x.weight, &*x.mics, &*x.mics));
            sum.add_outers(&terms.collect::<Vec<_>>());
            [sum]
        });
        let colourer = covariance.cholesky(RIDGE);
        Self {
            spectra,
            whitener: colourer.triangular_inverse(),
            colourer,
        }
    }

    pub fn layers(&self) -> usize {
        self.whitener.layers
    }

    /// Rows that unmix the whitened spectra, from filters on the mics.
    pub fn whiten(&self, filters: &Stack) -> Stack {
        rules::normalise(&filters.product(&self.colourer))
    }

    /// Beams of least output power that pass each column of `steering`.
    pub fn beams(&self, steering: &Stack) -> Stack {
        let covariance = self.colourer.product_with_adjoint(&self.colourer);
        self.whiten(&steering.adjoint().product(&covariance.inverse(BEAM_RIDGE)))
    }

    /// `w` scaled so that the outputs sum to the first mic as nearly as they can.
    fn at_first_mic(&self, w: &Stack) -> Stack {
        let first_mic = self.colourer.top(1);

        let scales = first_mic
            .product_with_adjoint(&w)
            .product(&overlap_inverse(w));
        w.times(&scales.transpose())
    }

    /// Filters on the mics that give each talker as the first mic hears them.
    pub fn filters(&self, w: &Stack) -> Stack {
        let scaled = self.at_first_mic(w);
        let (mut filters, powers) = (scaled.product(&self.whitener), scaled.row_dots(&scaled));
        // Below any voice's pitch there is nothing to tell talkers apart by.
        // What is there goes to whoever has the octave above.
        let lowest = (w.layers as f32 * SUBSONIC) as usize;
        let above = |talker: usize| {
            (lowest..2 * lowest)
                .map(|bin| powers.at_bin(bin, talker, 0).re)
                .sum::<f32>()
        };
        let total = (0..w.height).map(above).sum::<f32>() + TINY;
        for (talker, bin) in
            (0..w.height).flat_map(|talker| (0..lowest).map(move |bin| (talker, bin)))
        {
            (0..w.width).for_each(|mic| {
                filters.set_bin(
                    bin,
                    talker,
                    mic,
                    (f32::from(mic == 0) * above(talker) / total).into(),
                )
            });
        }
        filters
    }

    /// For rows of about unit length.
    fn moments(&self, w: &Stack, model: VoiceModel) -> Whitened {
        let scaled = self.at_first_mic(w);
        let powers = scaled.row_dots(&scaled).at_least(TINY);
        let filters = scaled.product(&self.whitener);
        let [cross, hessian, slope] = self
            .spectra
            .sum(|spectra| gather(spectra, &filters, &powers, model));
        let lengths = powers.sqrt();
        let (w, moment) = (
            scaled.over(&lengths),
            cross.product_with_adjoint(&self.whitener),
        );
        // At the model's best scale, E[g(y) y] is 1.
        let scale = moment
            .row_dots(&scaled)
            .smoothed(w.layers / 32)
            .at_least(0.05);
        let gain = powers.over(&scale);
        Whitened {
            moment: moment.times(&lengths.over(&scale)),
            hessian: hessian.times(&gain),
            slope: slope.times(&gain),
            w,
        }
    }

    /// `w` with its rows put in the order of the columns of `steering`, band by band.
    pub fn reorder(&self, w: &Stack, steering: &Stack) -> Stack {
        let scaled = self.at_first_mic(w);
        let outputs = order::Outputs {
            filters: &scaled.product(&self.whitener),
            arrivals: &overlap_inverse(w)
                .product(w)
                .product_with_adjoint(&self.colourer),
            powers: &scaled.row_dots(&scaled),
        };
        order::arrange(w, &outputs, &self.spectra, steering)
    }

    /// Denoising source separation: the rows that best predict the denoised outputs of `w`.
    pub fn re_estimate(&self, w: &Stack) -> Stack {
        let filters = self.filters(w);
        let [cross] = self.spectra.sum(|spectra| {
            let mut denoiser = Denoiser::new(w.layers, w.height, RESTART_LEAK);
            [correlate(
                spectra,
                &filters,
                w.height + 1,
                |spectrum, outputs| {
                    denoiser.denoise(outputs, &spectrum.mics, spectrum.owner);
                },
            )]
        });
        rules::normalise(&cross.product_with_adjoint(&self.whitener)).plus(1e-3, w)
    }

    /// Fixed-point steps, which find the talkers from a poor start but keep the outputs uncorrelated.
    pub fn fixed_point(&self, w: &Stack, steps: usize) -> Stack {
        (0..steps).fold(rules::decorrelate(w, 10), |w, _| {
            let Whitened {
                w, moment, slope, ..
            } = self.moments(&w, VoiceModel::BROAD);
            rules::decorrelate(&rules::fixed_point(&w, &moment, &slope, 1.0), 6)
        })
    }

    /// Natural-gradient steps, which refine a fair start without that constraint.
    pub fn natural_gradient(&self, w: Stack, steps: usize, model: VoiceModel) -> Stack {
        (0..steps).fold(w, |w, _| {
            let Whitened {
                w,
                moment,
                hessian,
                slope,
            } = self.moments(&w, model);
            let gradient = moment.product_with_adjoint(&w);
            let among = rules::natural_gradient(&gradient, &hessian, HESSIAN_FLOOR);
            let step = if w.height < w.width {
                // Directions that no talker takes up are a Gaussian background. The step into it is the
                // part of the moment that lies outside the rows, over the slope.
                let within = gradient.product(&w.product_with_adjoint(&w).inverse(1e-4));
                let slope = slope.at_least(1.1);
                among
                    .plus(-1.0, &within.over(&slope))
                    .product(&w)
                    .plus(1.0, &moment.over(&slope))
            } else {
                among.product(&w)
            };
            let length = step
                .row_dots(&step)
                .sqrt()
                .affine(LONGEST_STEP.recip(), 0.0)
                .at_least(1.0);
            w.plus(-1.0, &step.over(&length))
        })
    }
}

/// The inverse of the outputs' covariance, kept tame where two outputs are nearly one.
fn overlap_inverse(w: &Stack) -> Stack {
    w.product_with_adjoint(&w).inverse(1e-3)
}

/// The same filters on the bins of another window. What does not fit is tapered away.
pub fn resize(filters: &Stack, layers: usize) -> Stack {
    let (before, window) = (2 * LANES * filters.layers, 2 * LANES * layers);
    if before == window {
        return filters.clone();
    }
    let (mut from, mut to) = (
        Fourier::new(before, Order::Rising),
        Fourier::new(window, Order::Rising),
    );
    let mut resized = Stack::zeros(to.layers(), filters.height, filters.width);
    let (mut old, mut new) = (vec![0.0; before], vec![0.0; window]);
    let reach = before.min(window) / 2;
    let taper = crate::dsp::fourier::sine_window(2 * reach);
    for (i, j) in (0..filters.height).flat_map(|i| (0..filters.width).map(move |j| (i, j))) {
        from.inverse(filters, i, j, &mut old);
        for lag in 0..reach {
            new[lag] = old[lag] * taper[reach + lag];
            new[window - 1 - lag] = old[before - 1 - lag] * taper[reach + lag];
        }
        to.forward(&new, &mut resized, i, j);
    }
    resized
}
