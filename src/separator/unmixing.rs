//! Independent vector analysis of the remembered spectra: one unmixing matrix per bin.

use super::knob;
use super::memory::Spectrum;
use super::moments::{Moments, VoiceModel, gather};
use crate::dsp::fourier::{Fourier, Order};
use crate::dsp::lanes::{LANES, TINY};
use crate::dsp::stack::Stack;
use crate::ica::rules;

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
        let first_mic = self
            .colourer
            .select(&[0], &(0..w.width).collect::<Vec<_>>());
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

    /// Fixed-point steps, which find the talkers from a poor start but keep the outputs uncorrelated.
    pub fn fixed_point(&self, w: &Stack, steps: usize) -> Stack {
        let model = VoiceModel {
            local: 0.0,
            band: knob!("fpband", 0.0),
            broad: 1.0,
            laplace: true,
        };
        (0..steps).fold(rules::decorrelate(w, 10), |w, _| {
            let Whitened {
                w, moment, slope, ..
            } = self.moments(&w, model);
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
                rules::natural_gradient(&gradient, &hessian, knob!("hfloor", 1.1)).product(&w);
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
pub fn resize(filters: &Stack, window: usize) -> Stack {
    let before = 2 * LANES * filters.layers;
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
