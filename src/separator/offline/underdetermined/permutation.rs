//! Permutation alignment: puts the talkers in one order across the bins.
//!
//! A talker's share rises and falls at the same times in every bin, and most alike in bins that are near
//! one another (Sawada et al. 2011).

use std::ops::Range;

use super::grid::Grid;
use crate::dsp::lanes::{LANES, add_scaled, dot};
use crate::dsp::rate::Rate;

/// The width of a band whose bins are active together.
pub const BAND_HZ: f32 = 500.0;
/// How much less a band counts for each that lies between.
const CHAIN_KEEP: f32 = 0.5;

/// Each talker's share over time, less its mean.
type Envelopes = Vec<Vec<f32>>;

/// The row for each column that gives the highest total of `score(row, column)`.
pub fn best_matching(size: usize, score: impl Fn(usize, usize) -> f32) -> Vec<usize> {
    let scores = Vec::from_iter((0..size * size).map(|n| score(n / size, n % size)));
    // For each set of rows: their best total over as many first columns, and the row of the last of those.
    let mut best = vec![(0.0, 0); 1 << size];
    for set in 1..best.len() {
        let column = set.count_ones() as usize - 1;
        let rows = (0..size).filter(|row| set >> row & 1 == 1);
        let totals = rows.map(|row| (best[set ^ 1 << row].0 + scores[row * size + column], row));
        let highest = totals.max_by(|a, b| a.0.total_cmp(&b.0));
        best[set] = highest.unwrap_or_default();
    }
    let (mut rows, mut set) = (vec![0; size], best.len() - 1);
    for row in rows.iter_mut().rev() {
        *row = best[set].1;
        set ^= 1 << *row;
    }
    rows
}

/// Reorders the talkers in each bin.
pub fn align(shares: &mut Grid, rate: Rate) {
    let (layers, talkers) = (shares.layers, shares.talkers);
    let band_bins = rate.bins(BAND_HZ, 2 * LANES * layers).round() as usize;
    let mut bins = Bins {
        envelopes: Vec::from_iter((0..layers * LANES).map(|bin| envelopes(shares, bin))),
        orders: vec![(0..talkers).collect(); layers * LANES],
    };
    bins.join(0..layers * LANES);
    bins.chain_bands(band_bins);
    for _ in 0..2 {
        bins.follow_nearby_bands(band_bins);
    }
    let orders = bins.orders.iter().enumerate();
    for (bin, order) in orders.filter(|(_, order)| !order.is_sorted()) {
        let (mut old, lane) = (vec![0.0; talkers], bin / layers);
        for cells in shares.layer_mut(bin % layers).chunks_exact_mut(talkers) {
            (0..talkers).for_each(|talker| old[talker] = cells[talker].0[lane]);
            (0..talkers).for_each(|talker| cells[talker].0[lane] = old[order[talker]]);
        }
    }
}

/// One bin's envelopes, each of unit length.
fn envelopes(shares: &Grid, bin: usize) -> Envelopes {
    let envelope = |talker: usize| {
        let cells = shares.layer(bin % shares.layers)[talker..]
            .iter()
            .step_by(shares.talkers);
        let mut envelope: Vec<f32> = cells.map(|cell| cell.0[bin / shares.layers]).collect();
        let mean = envelope.iter().sum::<f32>() / shares.times as f32;
        envelope.iter_mut().for_each(|share| *share -= mean);
        envelope.resize(shares.times.next_multiple_of(LANES), 0.0);
        let gain = (dot(&envelope, &envelope) + 1e-6).sqrt().recip();
        envelope.iter_mut().for_each(|share| *share *= gain);
        envelope
    };
    (0..shares.talkers).map(envelope).collect()
}

fn order_like(envelopes: &Envelopes, model: &Envelopes) -> Vec<usize> {
    best_matching(model.len(), |row, column| {
        dot(&envelopes[row], &model[column])
    })
}

fn add(sum: &mut Envelopes, gain: f32, envelopes: &Envelopes, order: &[usize]) {
    for (sum, &from) in sum.iter_mut().zip(order) {
        add_scaled(sum, gain, &envelopes[from]);
    }
}

struct Bins {
    envelopes: Vec<Envelopes>,
    orders: Vec<Vec<usize>>,
}

impl Bins {
    /// Orders each half of a range by itself, then the halves alike. Gives the sum of the envelopes.
    fn join(&mut self, bins: Range<usize>) -> Envelopes {
        if bins.len() == 1 {
            return self.envelopes[bins.start].clone();
        }
        let middle = bins.start + bins.len() / 2;
        let (mut sum, upper) = (self.join(bins.start..middle), self.join(middle..bins.end));
        let swap = order_like(&upper, &sum);
        self.swap(middle..bins.end, &swap);
        add(&mut sum, 1.0, &upper, &swap);
        bins.for_each(|bin| self.reorder(bin, &mut sum));
        sum
    }

    /// Orders each band as a whole like those just below it.
    ///
    /// Distant bands can mislead: a talker's hisses fall between their vowels.
    fn chain_bands(&mut self, band_bins: usize) {
        let mut below = self.zero();
        for (band, sum) in self.band_sums(band_bins).iter().enumerate() {
            let swap = order_like(sum, &below);
            self.swap(self.band(band, band_bins), &swap);
            add(&mut below, 1.0, sum, &swap);
            below.iter_mut().flatten().for_each(|x| *x *= CHAIN_KEEP);
        }
    }

    /// Orders each bin like the sum of all, in which nearer bands count for more.
    fn follow_nearby_bands(&mut self, band_bins: usize) {
        let (zero, bands) = (self.zero(), self.band_sums(band_bins));
        let same: Vec<usize> = (0..zero.len()).collect();
        for band in 0..bands.len() {
            let mut sum = zero.clone();
            for (other, envelopes) in bands.iter().enumerate() {
                let gain = CHAIN_KEEP.powi(band.abs_diff(other) as i32);
                add(&mut sum, gain, envelopes, &same);
            }
            let bins = self.band(band, band_bins);
            bins.for_each(|bin| self.reorder(bin, &mut sum));
        }
    }

    fn band(&self, band: usize, band_bins: usize) -> Range<usize> {
        band * band_bins..self.orders.len().min((band + 1) * band_bins)
    }

    fn zero(&self) -> Envelopes {
        vec![vec![0.0; self.envelopes[0][0].len()]; self.orders[0].len()]
    }

    fn band_sums(&self, band_bins: usize) -> Vec<Envelopes> {
        let mut bands = vec![self.zero(); self.orders.len().div_ceil(band_bins)];
        for (bin, (envelopes, order)) in self.envelopes.iter().zip(&self.orders).enumerate() {
            add(&mut bands[bin / band_bins], 1.0, envelopes, order);
        }
        bands
    }

    fn swap(&mut self, bins: Range<usize>, swap: &[usize]) {
        for order in &mut self.orders[bins] {
            *order = swap.iter().map(|&from| order[from]).collect();
        }
    }

    /// Orders a bin like the rest of a sum that it is part of.
    fn reorder(&mut self, bin: usize, sum: &mut Envelopes) {
        add(sum, -1.0, &self.envelopes[bin], &self.orders[bin]);
        self.orders[bin] = order_like(&self.envelopes[bin], sum);
        add(sum, 1.0, &self.envelopes[bin], &self.orders[bin]);
    }
}
