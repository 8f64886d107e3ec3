//! What a separated chunk says about the talkers and the mics.

use std::f32::consts::PI;

use num_complex::Complex32;

use crate::dsp::lanes::{LANES, TINY, dot};
use crate::dsp::levels::decibels;
use crate::dsp::rate::Rate;
use crate::dsp::stack::Stack;
use crate::separator::input::mic_health::MicHealth;
use crate::separator::plan::Plan;
use crate::separator::report::{Mic, MicState, Report, Talker};
use crate::separator::settings::Settings;
use crate::separator::talkers::{Activity, LONGEST_TDOA_SECONDS, Tdoa};

const REPORTS_PER_SECOND: u32 = 4;
/// What is this far below the loudest moment of its chunk is not speech.
const BELOW_PEAK_DB: f32 = 50.0;
/// Each fault, and for what share of a chunk's sound a mic must show it to be left out. In a mix that
/// was panned, one talker alone makes the channels look like copies.
const FAULTS: [(MicState, f32); 3] = [
    (MicState::Dead, 0.5),
    (MicState::Noise, 0.5),
    (MicState::Copy, 0.95),
];
/// The first looks at the mics find no fault.
const SETTLING_SECONDS: f32 = 0.5;
/// The resolution of a TDOA: 3 mm of path.
const TDOA_STEP_SECONDS: f32 = 7.8125e-6;

/// Each mic's state over a chunk.
pub fn mic_states(mics: &[Vec<f32>], rate: Rate) -> Vec<MicState> {
    let (mut health, mut looks) = (MicHealth::new(mics.len(), rate), Vec::new());
    let hop = health.hop;
    for start in (0..mics[0].len().saturating_sub(hop)).step_by(hop) {
        let latest = Vec::from_iter(mics.iter().map(|mic| mic[start..][..hop].to_vec()));
        health.look(&latest, true);
        let silent = latest.iter().flatten().all(|&sample| sample == 0.0);
        if !silent && health.states.iter().any(|&state| state != MicState::Dead) {
            looks.push(health.states.clone());
        }
    }
    let looks = &looks[rate.hops(SETTLING_SECONDS, hop).min(looks.len() / 2)..];
    let state = |mic: usize| {
        let shown = |&(fault, share): &(MicState, f32)| {
            looks.iter().filter(|states| states[mic] == fault).count() as f32
                >= share * looks.len() as f32
        };
        let fault = FAULTS.into_iter().find(shown);
        fault.map_or(MicState::Good, |(fault, _)| fault)
    };
    (0..mics.len()).map(state).collect()
}

pub struct Reporter {
    rate_hz: u32,
    frame: u64,
    /// For each slot.
    activities: Vec<Activity>,
    spoken: Vec<bool>,
    azimuths_deg: Vec<Option<f32>>,
}

impl Reporter {
    pub fn new(settings: &Settings) -> Self {
        Self {
            rate_hz: settings.rate_hz,
            frame: 0,

            activities: vec![Activity::default(); settings.slot_count()],
            spoken: vec![false; settings.slot_count()],
            azimuths_deg: vec![None; settings.slot_count()],
        }
    }

    /// Notes a talker's direction, from their spatial covariance over the `used` mics.
    pub fn locate(&mut self, slot: usize, covariance: &Stack, used: &[usize], plan: &Plan) {
        if plan.positions_m.is_some() {
            let mut tdoa = Tdoa(vec![f32::NAN; plan.channels]);
            for (row, &mic) in used.iter().enumerate() {
                tdoa.0[mic] = delay(covariance, row, plan.rate);
            }
            self.azimuths_deg[slot] = tdoa.azimuth_deg(plan);
        }
    }

    /// The reports over the next `raw` frames, which were separated into `tracks`.
    pub fn reports(
        &mut self,
        raw: &[f32],
        states: &[MicState],
        tracks: &[Vec<f32>],
    ) -> Vec<Report> {
        let (span, mics) = ((self.rate_hz / REPORTS_PER_SECOND) as usize, states.len());
        let blocks = raw.chunks(span * mics);
        let level = |n: usize, track: &Vec<f32>| {
            let samples = &track[n * span..track.len().min((n + 1) * span)];
            decibels(dot(samples, samples) / samples.len() as f32)
        };
        let levels = |n: usize| tracks.iter().map(|track| level(n, track)).collect();
        let levels: Vec<Vec<f32>> = (0..blocks.len()).map(levels).collect();
        let peak_db = loudest(&levels.concat());
        // A first pass, in which nobody counts as speaking, finds the floors.
        if self.frame == 0 {
            levels.iter().for_each(|db| self.listen(db, f32::INFINITY));
        }
        let report = |(n, block): (usize, &[f32])| {
            self.frame += (block.len() / mics) as u64;
            self.listen(&levels[n], peak_db - BELOW_PEAK_DB);
            let mic = |(mic, &state): (Mic, &MicState)| Mic { state, ..mic };
            Report {
                frame: self.frame,
                talkers: self.talkers(&levels[n]),
                mics: Mic::measure(block, mics).zip(states).map(mic).collect(),
            }
        };
        blocks.enumerate().map(report).collect()
    }

    /// Takes each slot's level over the next span. Nobody at or below `least_db` is speaking.
    fn listen(&mut self, levels_db: &[f32], least_db: f32) {
        let (loudest_db, seconds) = (loudest(levels_db), 1.0 / REPORTS_PER_SECOND as f32);
        for (activity, &level_db) in self.activities.iter_mut().zip(levels_db) {
            activity.update(level_db, loudest_db, level_db > least_db, seconds);
        }
    }

    /// Everyone who has spoken.
    fn talkers(&mut self, levels_db: &[f32]) -> Vec<Talker> {
        let talker = |(slot, &level_db): (usize, &f32)| {
            let active = self.activities[slot].is_active();
            self.spoken[slot] |= active;
            self.spoken[slot].then(|| Talker {
                id: slot as u32 + 1,
                slot,
                active,
                level_db,
                azimuth_deg: self.azimuths_deg[slot],
                learning: false,
            })
        };
        levels_db.iter().enumerate().filter_map(talker).collect()
    }
}

fn loudest(levels_db: &[f32]) -> f32 {
    levels_db.iter().copied().fold(f32::MIN, f32::max)
}

/// How much later than the first a mic hears a talker, by GCC-PHAT on their spatial covariance.
fn delay(covariance: &Stack, row: usize, rate: Rate) -> f32 {
    let bins = covariance.layers * LANES;
    let crosses = (0..bins).map(|bin| covariance.at_bin(bin, row, 0));
    let phases: Vec<Complex32> = crosses.map(|cross| cross / (cross.norm() + TINY)).collect();
    let height = |delay: f32| {
        let turn = Complex32::cis(PI * delay / bins as f32);
        let horner = |sum: Complex32, phase: &Complex32| sum * turn + phase;
        (phases.iter().rfold(Complex32::ZERO, horner).re, delay)
    };
    let reach = (LONGEST_TDOA_SECONDS / TDOA_STEP_SECONDS).round() as i32;
    let heights = (-reach..=reach).map(|step| height(step as f32 * (TDOA_STEP_SECONDS * rate.0)));
    let peak = heights.max_by(|a, b| a.0.total_cmp(&b.0));
    peak.map_or(0.0, |(_, delay)| delay)
}
