//! Tells talkers from what else a separation can give: a part of a voice, its echoes, or steady noise.

use nalgebra::DVector;

use super::grid::Grid;
use crate::dsp::lanes::TINY;
use crate::dsp::quantile;
use crate::dsp::rate::Rate;

/// The least peak and the most likeness of a talker, for loud ones and for faint ones.
///
/// The peak is the best [`clarity`] against the chunk's loud power. The likeness is the highest
/// correlation of their level with another voice's: parts of one voice rise and fall together.
const TALKER_SIGNS: [(f32, f32); 2] = [(0.1, 0.4), (0.02, 0.15)];
/// Noise never has this many times the power of its quieter moments.
const NOISE_RANGE: f32 = 12.0;
/// The same for a whole mixture, in which many voices or loud noise may fill the pauses.
const MIXTURE_NOISE_RANGE: f32 = 3.0;
/// The powers that count, against the loud power: all voices are quiet in a pause, and loud in a bang.
const SOUNDING: std::ops::Range<f32> = 0.003..10.0;

/// Voices have nearly all their power below this.
pub const VOICE_HZ: f32 = 4000.0;

/// Each voice's power over time, below [`VOICE_HZ`].
pub struct TalkerCount {
    powers: Vec<Vec<f32>>,
    totals: Vec<f32>,
    loud: f32,
}

impl TalkerCount {
    pub fn new(grid: &Grid, rate: Rate) -> Self {
        let lanes = rate.lanes(VOICE_HZ);
        let mut powers = vec![vec![0.0; grid.times]; grid.talkers];
        for layer in 0..grid.layers {
            for (n, cell) in grid.layer(layer).iter().enumerate() {
                powers[n % grid.talkers][n / grid.talkers] += cell.0[..lanes].iter().sum::<f32>();
            }
        }
        let total = |time: usize| powers.iter().map(|own| own[time]).sum();
        let totals: Vec<f32> = (0..grid.times).map(total).collect();
        // Someone may speak for only a second.
        let loud = quantile(totals.clone(), 0.97) + TINY;
        Self {
            powers,
            totals,
            loud,
        }
    }

    fn is_noise(&self, voice: usize) -> bool {
        let own = &self.powers[voice];
        let range = if self.powers.len() > 1 {
            NOISE_RANGE
        } else {
            MIXTURE_NOISE_RANGE
        };
        own.iter().copied().fold(0.0, f32::max) <= range * quantile(own.clone(), 0.2)
    }

    /// The voices that are not noise.
    pub fn talkers(&self) -> Vec<usize> {
        Vec::from_iter((0..self.powers.len()).filter(|&voice| !self.is_noise(voice)))
    }

    /// Whether every voice is a different talker, but for one that may be noise.
    pub fn is_plausible(&self) -> bool {
        let talkers = self.talkers();
        let envelope = |&voice: &usize| self.envelope(|time| self.powers[voice][time]);
        let own = Vec::from_iter(talkers.iter().map(envelope));
        let likeness = |n: usize| {
            let all_others =
                self.envelope(|time| self.totals[time] - self.powers[talkers[n]][time]);
            let others = own[..n].iter().chain(&own[n + 1..]).chain([&all_others]);
            others.map(|other| own[n].dot(other)).fold(-1.0, f32::max)
        };
        let is_talker = |n: usize| {
            let (peak, likeness) = (self.peak(talkers[n]), likeness(n));
            let fits = |&(least, most): &(f32, f32)| peak > least && likeness < most;
            TALKER_SIGNS.iter().any(fits)
        };
        talkers.len() + 1 >= self.powers.len() && (0..talkers.len()).all(is_talker)
    }

    /// The voice that is least like a talker.
    pub fn faintest(&self) -> usize {
        (0..self.powers.len())
            .min_by(|&a, &b| self.peak(a).total_cmp(&self.peak(b)))
            .unwrap_or(0)
    }

    fn sounding(&self) -> impl Iterator<Item = usize> {
        (0..self.totals.len()).filter(|&time| SOUNDING.contains(&(self.totals[time] / self.loud)))
    }

    /// A level over time, less its mean and of unit length.
    fn envelope(&self, power: impl Fn(usize) -> f32) -> DVector<f32> {
        let level = |time: usize| power(time).max(0.0).sqrt();
        let levels = DVector::from_vec(self.sounding().map(level).collect());
        let centred = levels.add_scalar(-levels.mean());
        centred.try_normalize(0.0).unwrap_or(levels)
    }

    fn peak(&self, voice: usize) -> f32 {
        let clear = |time: usize| clarity(self.powers[voice][time], self.totals[time]);
        self.sounding().map(clear).fold(0.0, f32::max) / self.loud
    }
}

/// A voice's power, marked down where it is only a part of the `total`.
pub fn clarity(power: f32, total: f32) -> f32 {
    power * (power / (total + TINY)).powi(2)
}
