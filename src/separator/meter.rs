//! Levels for the report.

use super::causal::Taps;
use crate::dsp::fourier::{Fourier, Order};
use crate::dsp::lanes::dot;
use crate::dsp::stack::Stack;

/// What digital silence reads as.
const LOWEST_DB: f32 = -160.0;
/// A talker who is speaking is this far above their output's noise floor.
const OVER_FLOOR_DB: f32 = 9.0;
/// What leaks from the loudest talker into another's output is at least this far below them.
const LEAK_DB: f32 = 14.0;
const FLOOR_RISE_DB_PER_S: f32 = 1.5;
/// Speech goes on through gaps as long as this.
const GAP_SECONDS: f32 = 0.4;

pub fn decibels(power: f32) -> f32 {
    (10.0 * power.log10()).max(LOWEST_DB)
}

/// The mean square, less that of the mean.
pub fn variance(samples: impl Iterator<Item = f32>) -> f32 {
    let add = |(count, sum, squares): (f64, f64, f64), x: f32| {
        (
            count + 1.0,
            sum + f64::from(x),
            f64::from(x).mul_add(f64::from(x), squares),
        )
    };
    let (count, sum, squares) = samples.filter(|x| x.is_finite()).fold((0.0, 0.0, 0.0), add);
    ((squares - sum * sum / count) / count).max(0.0) as f32
}

/// Runs the learnt filters over the latest audio.
pub struct Probe {
    fourier: Fourier,
    filters: Stack,
}

impl Probe {
    pub fn new(learnt: &[Taps], mics: usize) -> Self {
        let taps = learnt[0].len() / mics;
        let mut fourier = Fourier::new(2 * taps, Order::Any);
        let mut filters = Stack::zeros(fourier.layers(), learnt.len(), mics);
        for (n, filter) in learnt
            .iter()
            .flat_map(|row| row.chunks_exact(taps))
            .enumerate()
        {
            fourier.forward(filter, &mut filters, n / mics, n % mics);
        }
        Self { fourier, filters }
    }

    /// Each talker's power over the last `frames`, or over the filters' length if that is less.
    pub fn powers(&mut self, audio: &[Vec<f32>], mics: &[usize], frames: usize) -> Vec<f32> {
        let mut signal = vec![0.0; 32 * self.filters.layers];
        let mut spectra = Stack::zeros(self.filters.layers, mics.len(), 1);
        for (row, &mic) in mics.iter().enumerate() {
            self.fourier.forward(
                &audio[mic][audio[mic].len() - signal.len()..],
                &mut spectra,
                row,
                0,
            );
        }
        let (outputs, frames) = (self.filters.product(&spectra), frames.min(signal.len() / 2));
        let power = |talker: usize| {
            self.fourier.inverse(&outputs, talker, 0, &mut signal);
            let latest = &signal[signal.len() - frames..];
            dot(latest, latest) / frames as f32
        };
        (0..outputs.height).map(power).collect()
    }
}

/// Tells from one talker's level whether they are speaking.
#[derive(Clone, Default)]
pub struct Activity {
    pub level_db: f32,
    floor_db: Option<f32>,
    silent_seconds: f32,
}

impl Activity {
    /// Takes their level and the loudest talker's over the last `seconds`, and whether they made an onset.
    pub fn update(&mut self, level_db: f32, loudest_db: f32, onset: bool, seconds: f32) {
        let risen = self.floor_db.map_or(level_db - 20.0, |floor| {
            floor + FLOOR_RISE_DB_PER_S * seconds
        });
        // Digital silence says nothing about the room's noise.
        let floor_db = if level_db > LOWEST_DB {
            risen.min(level_db)
        } else {
            risen
        };
        let stands_out = level_db > floor_db + OVER_FLOOR_DB || onset;
        let speaking = stands_out && level_db > loudest_db - LEAK_DB && level_db > LOWEST_DB;
        self.silent_seconds = if speaking {
            0.0
        } else {
            self.silent_seconds + seconds
        };
        (self.level_db, self.floor_db) = (level_db, Some(floor_db.min(0.0)));
    }

    pub fn is_speaking(&self) -> bool {
        self.silent_seconds < GAP_SECONDS
    }
}
