//! Independent vector analysis of the remembered spectra: one unmixing matrix per bin.

use std::sync::Arc;

use super::denoise::Denoiser;
use super::knob;
use super::moments::{Moments, VoiceModel, gather};
use super::order;
use crate::dsp::fourier::{Fourier, Order};
use crate::dsp::lanes::{LANES, Lanes, TINY};
use crate::dsp::stack::Stack;
use crate::ica::rules;

/// One spectrum of the remembered audio.
pub struct Spectrum {
    /// A column of mics.
    pub mics: Arc<Stack>,
    /// How much it counts in each lane's band.
    pub weight: Lanes,
    /// How many frames later than the one before it ends: half a window, or less for the newest.
    pub advance: usize,
    /// The row of the new talker who alone is speaking in it, if there is one.
    pub owner: Option<usize>,
}

/// Remembered spectra, with what whitens them.
pub struct Problem {
    /// Their weights sum to one.
    pub spectra: Vec<Spectrum>,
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
    pub fn new(mut spectra: Vec<Spectrum>) -> Self {
        let total: [f32; LANES] =
            std::array::from_fn(|lane| spectra.iter().map(|s| s.weight[lane]).sum());
        let (layers, mics, _) = spectra[0].mics.shape();
        let mut covariance = Stack::zeros(layers, mics, mics);
        for spectrum in &mut spectra {
            spectrum.weight =
                std::array::from_fn(|lane| spectrum.weight[lane] / (total[lane] + TINY));
            covariance.add_outer(&spectrum.weight, &spectrum.mics, &spectrum.mics);
        }
        let colourer = covariance.cholesky(knob!("ridge", 1e-5));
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
        let covariance = self.colourer.product(&self.colourer.adjoint());
        self.whiten(
            &steering
                .adjoint()
                .product(&covariance.inverse(knob!("load", 1e-2))),
        )
    }

    /// `w` scaled so that the outputs sum to the first mic as nearly as they can.
    fn at_first_mic(&self, w: &Stack) -> Stack {
        let first_mic = self.colourer.corner(1, w.width);
        let overlap = w.product(&w.adjoint()).inverse(knob!("cridge", 1e-3));
        w.times(
            &first_mic
                .product(&w.adjoint())
                .product(&overlap)
                .transpose(),
        )
    }

    /// Filters on the mics that give each talker as the first mic hears them.
    pub fn filters(&self, w: &Stack) -> Stack {
        self.at_first_mic(w).product(&self.whitener)
    }

    fn moments(&self, w: &Stack, model: VoiceModel) -> Whitened {
        let scaled = self.at_first_mic(&rules::normalise(w));
        let powers = scaled.row_dots(&scaled).at_least(TINY);
        let Moments {
            cross,
            hessian,
            slope,
        } = gather(
            &self.spectra,
            &scaled.product(&self.whitener),
            &powers,
            model,
        );
        let w = rules::normalise(&scaled);
        let moment = cross
            .product(&self.whitener.adjoint())
            .times(&powers.sqrt());
        // At the model's best scale, E[g(y) y] is 1.
        let scale = moment
            .row_dots(&w)
            .smoothed(w.layers / knob!("scs", 32.0) as usize)
            .at_least(knob!("scfloor", 0.05));
        let gain = powers.over(&scale);
        Whitened {
            moment: moment.over(&scale),
            hessian: hessian.adjoint().over(&powers).adjoint().times(&gain),
            slope: slope.times(&gain),
            w,
        }
    }

    /// `w` with its rows put in the order of the columns of `steering`, bin by bin.
    pub fn reorder(&self, w: &Stack, steering: &Stack) -> Stack {
        let scaled = self.at_first_mic(&rules::normalise(w));
        let covariance = self.colourer.product(&self.colourer.adjoint());
        let arrivals = w
            .product(&w.adjoint())
            .inverse(1e-3)
            .product(w)
            .product(&self.colourer.adjoint());
        let responses = arrivals
            .product(&covariance.inverse(knob!("oload", 1e-3)))
            .product(steering);
        let overlap = arrivals.product(steering);
        let alike = overlap
            .times(&overlap.adjoint().transpose())
            .over(&arrivals.row_dots(&arrivals).at_least(TINY))
            .affine(1.0 / w.width as f32, 0.0);
        let powers = scaled.row_dots(&scaled);
        let responses = Stack::from_bins(responses.shape(), |bin, i, j| {
            let total: f32 = (0..w.height).map(|k| powers.at_bin(bin, k, 0).re).sum();
            let share = (powers.at_bin(bin, i, 0).re / (total + TINY)).powf(knob!("opow", 0.5));
            (knob!("odir", 0.002) * (responses.at_bin(bin, i, j).norm_sqr() + TINY).ln()
                - knob!("ocos", 0.05) * share * (1.0 - alike.at_bin(bin, i, j).re).max(1e-6).ln())
            .into()
        });
        let orders = order::find(
            &self.spectra,
            &scaled.product(&self.whitener),
            &scaled.row_dots(&scaled),
            &responses,
        );
        Stack::from_bins(w.shape(), |bin, talker, column| {
            w.at_bin(bin, orders[bin][talker], column)
        })
    }

    /// Denoising source separation: the rows that best predict the denoised outputs of `w`.
    pub fn re_estimate(&self, w: &Stack) -> Stack {
        let mut denoiser = Denoiser::new(&self.filters(w), knob!("deps", 0.2));
        let mut cross = Stack::zeros(w.layers, w.height, w.width);
        for spectrum in &self.spectra {
            cross.add_outer(
                &spectrum.weight,
                denoiser.denoise(&spectrum.mics, spectrum.owner),
                &spectrum.mics,
            );
        }
        rules::normalise(&cross.product(&self.whitener.adjoint())).plus(1e-3, w)
    }

    /// Fixed-point steps, which find the talkers from a poor start but keep the outputs uncorrelated.
    pub fn fixed_point(&self, w: &Stack, steps: usize) -> Stack {
        (0..steps).fold(rules::decorrelate(w, 10), |w, _| {
            let Whitened {
                w, moment, slope, ..
            } = self.moments(&w, VoiceModel::BROAD);
            rules::decorrelate(
                &rules::fixed_point(&w, &moment, &slope, knob!("fpmu", 1.0)),
                6,
            )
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
            let gradient = moment.product(&w.adjoint());
            let mut step =
                rules::natural_gradient(&gradient, &hessian, knob!("hfloor", 1.3)).product(&w);
            if w.height < w.width {
                // Directions that no talker takes up are a Gaussian background.
                let within = gradient
                    .product(&w.product(&w.adjoint()).inverse(1e-4))
                    .product(&w);
                step = step.plus(
                    knob!("restmu", 1.0),
                    &moment.plus(-1.0, &within).over(&slope.at_least(1.1)),
                );
            }
            let length = step
                .row_dots(&step)
                .sqrt()
                .affine(knob!("trust", 1.5), 0.0)
                .at_least(1.0);
            w.plus(-knob!("mu", 0.7), &step.over(&length))
        })
    }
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
