//! Follows a mic that hears the room, through faults that the learner has not noticed or cannot judge.
//!
//! Speech changes its level all the time, and what a faulty mic gives (silence, hiss, hum, static) does
//! not. A mic's *modulation* is its recent mean change of level from one frame of 20 ms to the next.

use crate::dsp::levels::{LOWEST_DB, Levels, decibels};
use crate::separator::Settings;

pub const FRAME_S: f32 = 0.02;
/// The time over which modulation is averaged, and the most that one frame adds to it.
const MEMORY_S: f32 = 0.2;
const LARGEST_CHANGE_DB: f32 = 6.0;
/// No room dies away by this much in a frame, so such a fall is a fault. Such a rise may be one too, if
/// another mic does not share it, and then only this much of the past counts.
const FAULT_DB: f32 = 20.0;
const KEPT_AFTER_RISE: f32 = 0.25;
/// Another mic stands in for the reference if it has this many times its modulation, or simply more
/// while some mic is [`FAULT_DB`] louder than the reference.
const MARGIN: f32 = 2.0;

pub struct WorkingMic {
    frame_length: usize,
    levels_db: Vec<f32>,
    modulations_db: Vec<f32>,
}

impl WorkingMic {
    pub fn new(settings: &Settings) -> Self {
        Self {
            frame_length: (FRAME_S * settings.rate_hz as f32) as usize,
            levels_db: vec![LOWEST_DB; settings.mics],
            modulations_db: vec![0.0; settings.mics],
        }
    }

    /// The reference mic of these interleaved frames, and another wherever that fails.
    pub fn follow(&mut self, mics: &[f32], reference: usize) -> Vec<f32> {
        let (width, mut samples) = (self.levels_db.len(), Vec::new());
        for piece in mics.chunks(self.frame_length * width) {
            if 2 * piece.len() > self.frame_length * width {
                self.measure(piece);
            }
            let mic = piece.iter().skip(self.best(reference)).step_by(width);
            samples.extend(mic.map(|&x| if x.is_finite() { x } else { 0.0 }));
        }
        samples
    }

    fn measure(&mut self, piece: &[f32]) {
        let powers = Levels::new(piece, self.levels_db.len()).variances;
        let step = |(last, power): (&mut f32, f32)| {
            let before = std::mem::replace(last, decibels(power));
            // Coming out of digital silence says nothing of speech.
            (*last - before) * f32::from(before > LOWEST_DB)
        };
        let steps_db: Vec<f32> = self.levels_db.iter_mut().zip(powers).map(step).collect();
        let is_shared = steps_db.iter().all(|&step_db| step_db > LARGEST_CHANGE_DB);
        for (modulation, step_db) in self.modulations_db.iter_mut().zip(steps_db) {
            if step_db > FAULT_DB && !is_shared {
                *modulation *= KEPT_AFTER_RISE;
            }
            let change_db = step_db.abs().min(LARGEST_CHANGE_DB);
            *modulation += FRAME_S / MEMORY_S * (change_db - *modulation);
            if step_db < -FAULT_DB {
                *modulation = 0.0;
            }
        }
    }

    fn best(&self, reference: usize) -> usize {
        let is_faint = (self.levels_db.iter()).any(|db| db - self.levels_db[reference] > FAULT_DB);
        let merit = |mic: usize| match self.levels_db[mic] > LOWEST_DB {
            true if mic == reference && !is_faint => MARGIN * self.modulations_db[mic],
            true => self.modulations_db[mic],
            false => -1.0,
        };
        let better = |best, mic| if merit(mic) > merit(best) { mic } else { best };
        (0..self.levels_db.len()).fold(reference, better)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::{Room, Scene, circle, voice};

    /// The share of the speech's energy that is kept, when these mics give noise of this size from 3 to 7 s.
    fn kept(mics: usize, faulty: &[usize], size: f32) -> f32 {
        let room = Room::new(&circle(mics, 0.04), 0.3, 16_000);
        let mut scene = Scene::new(room.clone(), 1);
        scene.add_talker(voice(1, 16_000), room.seat(30.0, 1.2));
        let clean = scene.render(10 * 16_000).mix;
        let (mut spoilt, mut random) = (clean.clone(), fastrand::Rng::with_seed(1));
        for frame in spoilt.chunks_mut(mics).skip(3 * 16_000).take(4 * 16_000) {
            (faulty.iter()).for_each(|&mic| frame[mic] = size * (random.f32() - 0.5));
        }
        let mut follower = WorkingMic::new(&Settings::new(mics, 16_000));
        let pieces = spoilt.chunks(1700 * mics);
        let followed = pieces.flat_map(|piece| follower.follow(piece, 0));
        let (mut kept, mut all) = (0.0, 0.0);
        for (sample, frame) in followed.zip(clean.chunks(mics)) {
            let working = if faulty.contains(&0) {
                frame
            } else {
                &frame[..1]
            };
            kept += frame[0].powi(2) * f32::from(working.contains(&sample));
            all += frame[0].powi(2);
        }
        kept / all
    }

    #[test]
    fn speech_is_kept_through_silence_hiss_and_static_on_any_mics_but_one() {
        assert_eq!(kept(4, &[], 0.0), 1.0);
        for size in [0.0, 3e-4, 3e-3, 0.1, 4.0] {
            for (mics, faulty) in [(2, &[0][..]), (2, &[1]), (4, &[0, 1, 2]), (4, &[1, 2, 3])] {
                let kept = kept(mics, faulty, size);
                assert!(kept > 0.98, "{faulty:?} of {mics} at {size}: {kept}");
            }
        }
    }
}
