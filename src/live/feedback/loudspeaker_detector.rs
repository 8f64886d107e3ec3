//! Finds "talkers" who are only our loudspeaker, repeating the real ones.
//!
//! Such a slot is a filtered copy of what other slots carried one round trip earlier, so it is
//! coherent with them at that lag. A person is not, and once they have shown that they are left alone.

use std::collections::VecDeque;
use std::ops::Range;

use num_complex::Complex32;

use crate::dsp::hann::HannFft;
use crate::separator::{Settings, Talker};

/// Long enough for most of a room's echo, and for a loudspeaker that is further away than it says.
const WINDOW_S: f32 = 0.256;
/// The band that is compared.
const BAND_HZ: (f32, f32) = (200.0, 3900.0);
const BINS: Range<usize> = (BAND_HZ.0 * WINDOW_S) as usize..(BAND_HZ.1 * WINDOW_S) as usize;
/// Spectra of a talker's speech, two to a window, on which they are judged.
const EVIDENCE: usize = 24;
/// The share of a slot that the others must explain, beyond what chance does.
const COHERENT: f32 = 0.5;
const LONGEST_LOOP_S: f32 = 1.0;

/// Sums over the spectra of one slot's speech, against one other slot, for each bin.
#[derive(Clone, Default)]
struct Pair {
    cross: Vec<Complex32>,
    /// The part of the cross-spectrum's power that comes from each spectrum with itself.
    chance: Vec<f32>,
    other_power: Vec<f32>,
}

impl Pair {
    fn add(&mut self, own: &[Complex32], other: &[Complex32]) {
        self.cross.resize(BINS.len(), Complex32::ZERO);
        self.chance.resize(BINS.len(), 0.0);
        self.other_power.resize(BINS.len(), 0.0);
        for (bin, (own, other)) in own.iter().zip(other).enumerate() {
            let cross = own * other.conj();
            self.cross[bin] += cross;
            self.chance[bin] += cross.norm_sqr();
            self.other_power[bin] += other.norm_sqr();
        }
    }

    /// The mean coherence, less what it would be by chance.
    fn coherence(&self, own_power: &[f32]) -> f32 {
        let (mut explained, mut possible) = (0.0, f32::MIN_POSITIVE);
        for (bin, cross) in self.cross.iter().enumerate() {
            let product = own_power[bin] * self.other_power[bin] + f32::MIN_POSITIVE;
            explained += (cross.norm_sqr() - self.chance[bin]) / product;
            possible += 1.0 - self.chance[bin] / product;
        }
        explained / possible
    }
}

/// The evidence on one talker.
struct Trial {
    id: u32,
    spectra: usize,
    power: Vec<f32>,
    /// Against each slot, a round trip earlier and a round trip later.
    earlier: Vec<Pair>,
    later: Vec<Pair>,
}

pub struct LoudspeakerDetector {
    fft: HannFft,
    rate_hz: f64,
    /// The latest samples of each slot.
    history: Vec<VecDeque<f32>>,
    history_frames: usize,
    fresh_frames: usize,
    trials: Vec<Trial>,
}

impl LoudspeakerDetector {
    pub fn new(settings: &Settings) -> Self {
        let rate_hz = settings.rate_hz as f32;
        let length = (WINDOW_S * rate_hz) as usize / 2 * 2;
        let history_frames =
            length + ((settings.delay_seconds + LONGEST_LOOP_S) * rate_hz) as usize;
        Self {
            fft: HannFft::new(length, length),
            rate_hz: rate_hz.into(),
            history: vec![vec![0.0; history_frames].into(); settings.slot_count()],
            history_frames,
            fresh_frames: 0,
            trials: Vec::new(),
        }
    }

    /// Takes frames of slots, and gives the ids of talkers who have just been found to be echoes.
    pub fn hear(&mut self, slots: &[f32], talkers: &[Talker], round_trip_s: f64) -> Vec<u32> {
        self.trials
            .retain(|trial| talkers.iter().any(|talker| talker.id == trial.id));
        let lag =
            ((round_trip_s * self.rate_hz) as usize).min(self.history_frames - self.fft.length());
        let mut echoes = Vec::new();
        for frame in slots.chunks_exact(self.history.len()) {
            for (history, &sample) in self.history.iter_mut().zip(frame) {
                history.pop_front();
                history.push_back(sample);
            }
            self.fresh_frames = (self.fresh_frames + 1) % (self.fft.length() / 2);
            if self.fresh_frames == 0 {
                let judged = talkers
                    .iter()
                    .filter(|t| t.active && self.is_echo(t, talkers, lag));
                echoes.extend(judged.map(|talker| talker.id));
            }
        }
        echoes
    }

    fn spectrum(&mut self, slot: usize, lag: usize) -> Vec<Complex32> {
        let start = self.history_frames - self.fft.length() - lag;
        self.fft.spectrum(self.history[slot].range(start..))[BINS].to_vec()
    }

    fn is_echo(&mut self, talker: &Talker, talkers: &[Talker], lag: usize) -> bool {
        let known = self.trials.iter().position(|trial| trial.id == talker.id);
        if known.is_some_and(|index| self.trials[index].spectra >= EVIDENCE) {
            return false;
        }
        let pairs = vec![Pair::default(); self.history.len()];
        let mut trial = known.map_or_else(
            || Trial {
                id: talker.id,
                spectra: 0,
                power: vec![0.0; BINS.len()],
                earlier: pairs.clone(),
                later: pairs,
            },
            |index| self.trials.swap_remove(index),
        );
        let (now, before) = (
            self.spectrum(talker.slot, 0),
            self.spectrum(talker.slot, lag),
        );
        (trial.power.iter_mut().zip(&now)).for_each(|(power, x)| *power += x.norm_sqr());
        for other in talkers.iter().filter(|other| other.id != talker.id) {
            trial.earlier[other.slot].add(&now, &self.spectrum(other.slot, lag));
            trial.later[other.slot].add(&before, &self.spectrum(other.slot, 0));
        }
        trial.spectra += 1;

        // With a short round trip a voice and its echo are coherent either way, but more so the right way.
        let explained =
            |pairs: &[Pair]| pairs.iter().map(|p| p.coherence(&trial.power)).sum::<f32>();
        let (follows, leads) = (explained(&trial.earlier), explained(&trial.later));
        let is_echo = trial.spectra == EVIDENCE && follows > COHERENT && follows > leads;
        self.trials.push(trial);
        is_echo
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::{Room, circle, voice};

    const RATE: usize = 16_000;

    /// Who is dismissed among two people and a loudspeaker, when each slot leaks into the others.
    fn dismissed(round_trip_s: f64, loudspeaker: bool) -> Vec<u32> {
        let frames = 8 * RATE;
        let room = Room::new(&circle(2, 0.03), 0.3, RATE as u32);
        let response = room.responses(room.seat(70.0, 0.8)).swap_remove(0);
        let size = response.iter().map(|h| h * h).sum::<f32>().sqrt();
        let mut voices: Vec<Vec<f32>> = (0..3).map(|index| voice(index, RATE as u32)).collect();
        if loudspeaker {
            voices[2].fill(0.0);
            for at in 0..frames {
                let played = (voices[0][at] + voices[1][at]) * 0.3 / size;
                let echo = &mut voices[2][at + (round_trip_s * RATE as f64) as usize..];
                echo.iter_mut()
                    .zip(&response[..3000])
                    .for_each(|(y, h)| *y += played * h);
            }
        }
        let frame = |at: usize| {
            let all: f32 = voices.iter().map(|voice| voice[at]).sum();
            voices.iter().map(move |voice| voice[at] + 0.05 * all)
        };
        let slots: Vec<f32> = (0..frames).flat_map(frame).collect();
        let talker = |slot: usize| Talker {
            id: slot as u32 + 1,
            slot,
            active: true,
            level_db: 0.0,
            azimuth_deg: None,
            learning: false,
        };
        let settings = Settings {
            delay_seconds: 2.0,
            ..Settings::new(3, RATE as u32)
        };
        let mut finder = LoudspeakerDetector::new(&settings);
        let (before, after) = slots.split_at(3 * 3 * RATE);
        let mut ids = finder.hear(before, &[0, 1].map(talker), round_trip_s);
        ids.extend(finder.hear(after, &[0, 1, 2].map(talker), round_trip_s));
        ids
    }

    #[test]
    fn the_loudspeaker_is_dismissed_and_people_are_not() {
        for round_trip_s in [0.02, 0.06, 0.25, 2.03] {
            assert_eq!(dismissed(round_trip_s, true), [3], "{round_trip_s}");
            assert_eq!(dismissed(round_trip_s, false), [0; 0], "{round_trip_s}");
        }
    }
}
