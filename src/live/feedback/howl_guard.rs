//! Turns the playback down when it feeds back into the microphones. After `new`, nothing here allocates.
//!
//! Listening cannot tell a howl from a note, so a suspect sound is tried: the output dips for a moment.
//! If the sound at the microphone falls with it and comes back with it, it was ours; a note or a vowel
//! that happened to end does not come back. A sound that is merely loud and steady, as a howl is once
//! an amplifier clips, gets a dip only if it flinches at a gap too short to be missed.

use super::howl_detector::{HOP_S, Hop, HowlDetector, Sign};
use crate::live::playback::from_db;

const DIP_DB: f32 = 24.0;
/// How long a dip lasts, beyond the time that it takes to come back.
const DIP_S: f32 = 0.2;
/// The fall at the microphone that proves feedback.
const PROOF_DB: f32 = 6.0;
const GAP_S: f32 = 0.03;
/// A flinch leaves the sound's range by this much.
const FLINCH_DB: f32 = 1.0;
/// A howl is back this soon after the output is or, if it is slow or speech hides it, is suspect again this soon.
const RETURN_S: f32 = 0.2;
const RELAPSE_S: f32 = 5.0;
/// The dip goes on for this long after proof, while the room rings out.
const RING_OUT_S: f32 = 0.3;
const TURN_DOWN_DB: f32 = 12.0;
const MOST_TURNED_DOWN_DB: f32 = 60.0;
const RECOVERY_DB_PER_S: f32 = 1.0 / 300.0;
/// A sound that has stood a dip gets no other until it has stopped for this long, or is `PROOF_DB` louder.
const INNOCENT_S: f32 = 20.0;

#[derive(Clone, Copy)]
enum Stage {
    Listening,
    Gap {
        range_db: (f32, f32),
        flinch_db: f32,
    },
    /// `sure` says that a fall is proof enough: the sound has come back once already, or is huge.
    Dip {
        peak_db: f32,
        sure: bool,
    },
    Released {
        trough_db: f32,
    },
    RingingOut,
}

pub struct HowlGuard {
    detector: HowlDetector,
    stage: Stage,
    stage_s: f32,
    innocent_db: f32,
    innocent_left_s: f32,
    relapse_left_s: f32,
    pub turned_down_db: f32,
}

impl HowlGuard {
    pub fn new(rate_hz: u32) -> Self {
        Self {
            detector: HowlDetector::new(rate_hz),
            stage: Stage::Listening,
            stage_s: 0.0,
            innocent_db: 0.0,
            innocent_left_s: 0.0,
            relapse_left_s: 0.0,
            turned_down_db: 0.0,
        }
    }

    /// The gain that the output is to have.
    pub fn gain(&self) -> f32 {
        let dipped = match self.stage {
            Stage::Listening | Stage::Released { .. } => false,
            Stage::Gap { .. } => self.stage_s < GAP_S,
            Stage::Dip { .. } | Stage::RingingOut => true,
        };
        from_db(-self.turned_down_db - if dipped { DIP_DB } else { 0.0 })
    }

    /// Takes a block of one mic, the peak of what was played meanwhile, and the time that audio takes
    /// to reach the loudspeaker and to come back from the mic. True when it has just found a howl.
    pub fn hear(&mut self, mic: impl Iterator<Item = f32>, output_peak: f32, loop_s: f32) -> bool {
        let mut found = false;
        for sample in mic {
            let Some(hop) = self.detector.hear(sample, output_peak) else {
                continue;
            };
            self.stage_s += HOP_S;
            self.innocent_left_s -= HOP_S;
            self.relapse_left_s -= HOP_S;
            self.turned_down_db = (self.turned_down_db - RECOVERY_DB_PER_S * HOP_S).max(0.0);
            if let Some(next) = self.judge(hop, loop_s) {
                if matches!(next, Stage::RingingOut) {
                    self.turned_down_db =
                        (self.turned_down_db + TURN_DOWN_DB).min(MOST_TURNED_DOWN_DB);
                    found = true;
                }
                if matches!(self.stage, Stage::RingingOut | Stage::Dip { .. }) {
                    self.detector.forget();
                }
                (self.stage, self.stage_s) = (next, 0.0);
            }
        }
        found
    }

    /// The next stage, if this one is over.
    fn judge(&mut self, hop: Hop, loop_s: f32) -> Option<Stage> {
        let Hop {
            level_db,
            sign,
            same_sound,
            huge,
        } = hop;
        let innocent = self.innocent_left_s > 0.0 && level_db < self.innocent_db + PROOF_DB;
        let dip = |sure| {
            Some(Stage::Dip {
                peak_db: level_db,
                sure,
            })
        };
        match (&mut self.stage, sign) {
            (Stage::Listening, Some(Sign::Runaway)) if innocent => {
                self.innocent_left_s = INNOCENT_S;
                None
            }
            (Stage::Listening | Stage::Gap { .. }, Some(Sign::Runaway)) if !innocent => {
                self.detector.mark();
                dip(same_sound && self.relapse_left_s > 0.0)
            }
            (Stage::Listening, Some(Sign::Steady(range_db))) => {
                self.detector.mark();
                Some(Stage::Gap {
                    range_db,
                    flinch_db: 0.0,
                })
            }
            (Stage::Listening, _) => None,
            (
                Stage::Gap {
                    range_db: (low_db, high_db),
                    flinch_db,
                },
                _,
            ) => {
                let outside_db = (*low_db - level_db).max(level_db - *high_db);
                if *flinch_db > FLINCH_DB && same_sound && outside_db < *flinch_db / 2.0 {
                    return dip(true);
                }
                *flinch_db = flinch_db.max(outside_db);
                (self.stage_s > RETURN_S + loop_s).then_some(Stage::Listening)
            }
            (Stage::Dip { peak_db, sure }, _) => {
                *peak_db = peak_db.max(level_db);
                *sure |= huge;
                match (level_db < *peak_db - PROOF_DB, *sure) {
                    (true, true) => Some(Stage::RingingOut),
                    (true, false) => Some(Stage::Released {
                        trough_db: level_db,
                    }),
                    _ if self.stage_s < DIP_S + loop_s => None,
                    _ => {
                        (self.innocent_db, self.innocent_left_s) = (*peak_db, INNOCENT_S);
                        Some(Stage::Listening)
                    }
                }
            }
            (Stage::Released { trough_db }, _) => {
                *trough_db = trough_db.min(level_db);
                self.relapse_left_s = RELAPSE_S;
                if self.stage_s > loop_s && same_sound && level_db > *trough_db + PROOF_DB {
                    return Some(Stage::RingingOut);
                }
                (self.stage_s > RETURN_S + loop_s).then_some(Stage::Listening)
            }
            (Stage::RingingOut, _) => (self.stage_s > RING_OUT_S).then_some(Stage::Listening),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::f32::consts::TAU;

    use realfft::RealFftPlanner;

    use super::*;
    use crate::live::playback::{Mix, Mixer};
    use crate::room::{Room, circle, voice};

    const RATE: usize = 16_000;
    const BLOCK: usize = 80;

    /// From the output back to the mic.
    struct Path {
        response: Vec<f32>,
        delay_s: f32,
        /// Where the amplifier clips.
        ceiling: f32,
    }

    impl Path {
        /// Its gain is `gain_db` at its strongest frequency, or else on average.
        fn new(rt60_s: f32, delay_s: f32, gain_db: f32, at_peak: bool) -> Self {
            let room = Room::new(&circle(2, 0.03), rt60_s, RATE as u32);
            let mut response = room.responses(room.seat(delay_s * 9e3, 0.8)).swap_remove(0);
            response.truncate(3000);
            let fft = RealFftPlanner::new().plan_fft_forward(1 << 15);
            let (mut padded, mut spectrum) = (response.clone(), fft.make_output_vec());
            padded.resize(1 << 15, 0.0);
            fft.process(&mut padded, &mut spectrum).unwrap();
            let size = match at_peak {
                true => spectrum.iter().map(|x| x.norm()).fold(0.0, f32::max),
                false => response.iter().map(|x| x * x).sum::<f32>().sqrt(),
            };
            response
                .iter_mut()
                .for_each(|x| *x *= from_db(gain_db) / size);
            Self {
                response,
                delay_s,
                ceiling: 1.0,
            }
        }
    }

    struct Outcome {
        /// The longest time for which the output stayed 6 dB above the sound's loudest block, and above -40 dBFS.
        howl_s: f32,
        howls: u32,
        dipped_s: f32,
    }

    fn run(sound: &[f32], path: Option<&Path>) -> Outcome {
        let (mut guard, mut mixer) = (HowlGuard::new(RATE as u32), Mixer::new(1, 1, RATE as u32));
        mixer.set(&Mix::default());
        let power = |block: &[f32]| block.iter().map(|x| x * x).sum::<f32>();
        let audible = power(&[from_db(-40.0); BLOCK]);
        let loudest = sound
            .chunks(BLOCK)
            .map(|block| 4.0 * power(block))
            .fold(audible, f32::max);
        let mut air = [sound, &[0.0; 2 * RATE]].concat();
        let mut outcome = Outcome {
            howl_s: 0.0,
            howls: 0,
            dipped_s: 0.0,
        };
        let (block_s, mut loud_s) = (BLOCK as f32 / RATE as f32, 0.0);
        let delay_s = path.map_or(0.03, |path| path.delay_s);
        for start in (0..sound.len() - BLOCK).step_by(BLOCK) {
            let mic: Vec<f32> = air[start..][..BLOCK]
                .iter()
                .map(|x| x.clamp(-1.0, 1.0))
                .collect();
            let mut played = [0.0; BLOCK];
            let peak = mixer.process(&mic, &mic, guard.gain(), &mut played);
            outcome.howls += u32::from(guard.hear(mic.into_iter(), peak, delay_s));
            outcome.dipped_s += if guard.gain() < 1.0 { block_s } else { 0.0 };
            loud_s = if power(&played) > loudest {
                loud_s + block_s
            } else {
                0.0
            };
            outcome.howl_s = outcome.howl_s.max(loud_s);
            let Some(path) = path else { continue };
            for (at, x) in (start + (delay_s * RATE as f32) as usize..).zip(played) {
                let x = x.clamp(-path.ceiling, path.ceiling);
                air[at..]
                    .iter_mut()
                    .zip(&path.response)
                    .for_each(|(y, h)| *y += x * h);
            }
        }
        outcome
    }

    fn speech(index: usize, seconds: usize, level_db: f32) -> Vec<f32> {
        let mut speech = voice(index, RATE as u32);
        speech.truncate(seconds * RATE);
        let size = (speech.iter().map(|x| x * x).sum::<f32>() / speech.len() as f32).sqrt();
        speech
            .iter()
            .map(|x| x * from_db(level_db) / size)
            .collect()
    }

    #[test]
    fn a_howl_ends_within_half_a_second() {
        let mut random = fastrand::Rng::with_seed(1);
        let hiss: Vec<f32> = (0..8 * RATE).map(|_| (random.f32() - 0.5) * 1e-3).collect();
        let sounds = [speech(0, 8, -30.0), speech(1, 8, -45.0), hiss];
        let mut worst_s = 0f32;
        for (rt60_s, delay_s) in [(0.0, 0.012), (0.3, 0.03), (0.6, 0.02), (0.3, 0.06)] {
            for (at_peak, ceiling) in [(true, 1.0), (false, 1.0), (true, 0.2)] {
                let path = Path {
                    ceiling,
                    ..Path::new(rt60_s, delay_s, 6.0, at_peak)
                };
                for sound in &sounds {
                    let Outcome { howl_s, howls, .. } = run(sound, Some(&path));
                    worst_s = worst_s.max(if howls == 0 { 8.0 } else { howl_s });
                }
            }
        }
        println!("the longest howl lasted {worst_s:.2} s");
        assert!(worst_s <= 0.5, "{worst_s}");
    }

    #[test]
    fn speech_is_left_alone_even_with_an_echo() {
        let path = Path::new(0.3, 0.03, -10.0, true);
        for index in 0..3 {
            assert_eq!(run(&speech(index, 30, -20.0), None).dipped_s, 0.0);
            assert_eq!(run(&speech(index, 30, -30.0), Some(&path)).dipped_s, 0.0);
        }
    }

    #[test]
    fn notes_are_not_taken_for_a_howl() {
        // Notes of 1.5 s with pauses, a chord or a whistle with vibrato, each with its attack.
        let notes = |size: f32, attack_s: f32, partials: &[f32]| -> Vec<f32> {
            let sample = |s: f32| {
                let (note, within_s) = ((s / 2.0).floor(), s % 2.0);
                let shape = (within_s / attack_s)
                    .min((1.5 - within_s) / 0.05)
                    .clamp(0.0, 1.0);
                let phase = TAU * within_s * (1.0 + note / 12.0) + 0.001 * (TAU * 5.0 * s).sin();
                size * shape * partials.iter().map(|hz| (phase * hz).sin()).sum::<f32>()
            };
            (0..10 * RATE)
                .map(|at| sample(at as f32 / RATE as f32))
                .collect()
        };
        for partials in [&[1400.0][..], &[262.0, 330.0, 392.0]] {
            for attack_s in [0.001, 0.05, 0.15] {
                let outcome = run(&notes(0.2, attack_s, partials), None);
                assert!(
                    outcome.howls == 0 && outcome.dipped_s < 0.05,
                    "{}",
                    outcome.dipped_s
                );
            }
            for seconds in [0.3, 0.35, 0.4, 0.45, 0.5] {
                let mut short = notes(0.2, 0.01, partials);
                short[(seconds * RATE as f32) as usize..].fill(0.0);
                assert_eq!(run(&short, None).howls, 0, "{seconds}");
            }
            // A swell, or a note at full scale, is tried and found innocent.
            for (size, attack_s) in [(0.2, 1.0), (0.95, 0.02)] {
                let outcome = run(&notes(size, attack_s, partials), None);
                assert_eq!(outcome.howls, 0);
                assert!(outcome.dipped_s < 0.6, "{size}: {}", outcome.dipped_s);
            }
        }
    }
}
