//! The weighted spectra that one update learns from.

use std::sync::Arc;

use crate::dsp::lanes::{Lanes, TINY};
use crate::dsp::pool;
use crate::dsp::products::BATCH;
use crate::dsp::rate::Rate;
use crate::dsp::stack::Stack;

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

/// The remembered spectra. Their weights sum to one.
pub struct Spectra {
    pub list: Vec<Spectrum>,
    pub rate: Rate,
}

impl Spectra {
    pub fn new(mut list: Vec<Spectrum>, rate: Rate) -> Self {
        let total: Lanes =
            std::array::from_fn(|lane| list.iter().map(|spectrum| spectrum.weight[lane]).sum());
        for spectrum in &mut list {
            spectrum.weight =
                std::array::from_fn(|lane| spectrum.weight[lane] / (total[lane] + TINY));
        }
        Self { list, rate }
    }

    /// Adds up what `part` makes of them. In the [`pool`] it gets a half at a time.
    pub fn sum<const N: usize>(
        &self,
        part: impl Fn(&[Spectrum]) -> [Stack; N] + Sync,
    ) -> [Stack; N] {
        let count = if pool::is_inside() { 2 } else { 1 };
        let mut parts = pool::map(self.list.chunks(self.list.len().div_ceil(count)), part);
        let mut sums = parts.swap_remove(0);
        for other in parts {
            sums = std::array::from_fn(|n| sums[n].plus(1.0, &other[n]));
        }
        sums
    }
}

/// Hands `take` a few spectra at a time, with columns of `height` that start with `filters` times each.
pub fn unmix(
    spectra: &[Spectrum],
    filters: &Stack,
    height: usize,
    mut take: impl FnMut(&[Spectrum], &mut [Stack]),
) {
    let mut columns = vec![Stack::zeros(filters.layers, height, 1); BATCH];
    for batch in spectra.chunks(BATCH) {
        let mics: Vec<&Stack> = batch.iter().map(|spectrum| &*spectrum.mics).collect();
        filters.apply(&mics, &mut columns);
        take(batch, &mut columns);
    }
}

/// `E[change(y) x']` over the spectra `x`, where `y` is a column of `height` that starts with `filters x`.
pub fn correlate(
    spectra: &[Spectrum],
    filters: &Stack,
    height: usize,
    mut change: impl FnMut(&Spectrum, &mut Stack),
) -> Stack {
    let mut sum = Stack::zeros(filters.layers, filters.height, filters.width);
    unmix(spectra, filters, height, |batch, columns| {
        let terms = batch.iter().zip(columns).map(|(spectrum, column)| {
            change(spectrum, column);
            (&spectrum.weight, &*column, &*spectrum.mics)
        });
        sum.add_outers(&terms.collect::<Vec<_>>());
    });
    sum
}
