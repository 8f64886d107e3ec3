//! Whitening, MPDR beams and projection back: between filters on the mics and rows that unmix whitened spectra.

use crate::dsp::lanes::TINY;
use crate::dsp::stack::Stack;
use crate::ica::rules;

/// The share of a bin's power that is added to every direction, so that the quietest cannot dominate.
const RIDGE: f32 = 5e-5;
/// The diagonal loading of beams, whose steering is only roughly right.
const MPDR_RIDGE: f32 = 0.01;

pub struct Whitening {
    /// `z = whitener x`
    pub whitener: Stack,
    /// `x = colourer z`
    colourer: Stack,
}

/// Outputs that sum to the first mic as nearly as they can.
pub struct Scaled {
    /// What gives them from the whitened spectra,
    pub rows: Stack,
    /// and from the mics.
    pub filters: Stack,
    /// Their mean powers, a column.
    pub powers: Stack,
}

impl Whitening {
    pub fn new(covariance: &Stack) -> Self {
        let colourer = covariance.cholesky(RIDGE);
        Self {
            whitener: colourer.triangular_inverse(),
            colourer,
        }
    }

    /// Rows that unmix the whitened spectra, from filters on the mics.
    pub fn whiten(&self, filters: &Stack) -> Stack {
        rules::normalise(&filters.product(&self.colourer))
    }

    /// Minimum-power distortionless-response (MPDR) beams `a' (R + ridge)^-1`, up to scale, for each column `a`.
    pub fn mpdr(&self, steering: &Stack) -> Stack {
        let covariance = self.colourer.product_with_adjoint(&self.colourer);
        self.whiten(&steering.adjoint().product(&covariance.inverse(MPDR_RIDGE)))
    }

    /// Projection back: scales rows of about unit length by the first row of the mixing `colourer w' (w w')^-1`.
    pub fn project_back(&self, w: &Stack) -> Scaled {
        let first_mic = self.colourer.select(&[Some(0)]).product_with_adjoint(w);
        let scales = first_mic.product(&overlap_inverse(w));
        let rows = w.times(&scales.transpose());
        Scaled {
            filters: rows.product(&self.whitener),
            powers: rows.row_dots(&rows).at_least(TINY),
            rows,
        }
    }

    /// The adjoint of that mixing: how each output's sound reaches the mics.
    pub fn arrivals(&self, w: &Stack) -> Stack {
        let mixing = overlap_inverse(w).product(w);
        mixing.product_with_adjoint(&self.colourer)
    }
}

/// The inverse of the outputs' covariance, kept tame where two outputs are nearly one.
fn overlap_inverse(w: &Stack) -> Stack {
    w.product_with_adjoint(w).inverse(1e-3)
}
