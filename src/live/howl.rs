//! Turns the playback down when it feeds back into the microphones. After `new`, nothing here allocates.
//!
//! Listening cannot tell a howl from a note, so there are two steps. A sound is *suspect* if one
//! frequency keeps growing long after any note's attack, or if the signal stays at full scale. The
//! output then dips for a moment. If the sound at the microphone falls with it, it was ours.

use std::sync::Arc;

use num_complex::Complex32;
use realfft::{RealFftPlanner, RealToComplex};

use super::mixer::from_db;

const HOP_S: f32 = 0.016;
/// A spectrum spans this many hops.
const HOPS: usize = 2;
/// A tone holds at least this share of the power.
const TONE_SHARE: f32 = 0.25;
/// A tone has ended once it is this far below its peak.
const TONE_SAG_DB: f32 = 3.0;
/// Growth in a tone's first moments is a note's attack.
const ATTACK_S: f32 = 0.08;
/// No vowel grows by `GROWTH_DB` on one frequency for this long.
const TONE_S: f32 = 0.22;
const GROWTH_DB: f32 = 12.0;
/// A peak that counts as full scale, and how long it must last.
const LOUD: f32 = 0.7;
const LOUD_S: f32 = 0.16;
const DIP_DB: f32 = 24.0;
/// How long a dip lasts, beyond the time that it takes to reach the loudspeaker.
const DIP_S: f32 = 0.2;
/// The fall at the microphone that proves feedback.
const PROOF_DB: f32 = 6.0;
/// The dip goes on for this long after proof, while the room rings out.
const RING_OUT_S: f32 = 0.3;
const TURN_DOWN_DB: f32 = 12.0;
const MOST_TURNED_DOWN_DB: f32 = 60.0;
const RECOVERY_DB_PER_S: f32 = 1.0 / 300.0;
/// A sound found innocent is not tried again for this long, unless it gets `PROOF_DB` louder.
const INNOCENT_S: f32 = 20.0;

/// One frequency that has been the strongest for a while.
#[derive(Clone, Copy)]
struct Tone {
    bin: usize,
    age_s: f32,
    after_attack_db: f32,
    peak_db: f32,
}

enum Stage {
    Listening,
    Trying { left_s: f32, peak_db: f32 },
    RingingOut { left_s: f32 },
}

pub(super) struct HowlGuard {
    fft: Arc<dyn RealToComplex<f32>>,
    window: Vec<f32>,
    recent: Vec<f32>,
    filled: usize,
    windowed: Vec<f32>,
    spectrum: Vec<Complex32>,
    scratch: Vec<Complex32>,
    output_peak: f32,
    tone: Option<Tone>,
    loud_s: f32,
    stage: Stage,
    innocent_db: f32,
    innocent_left_s: f32,
    pub turned_down_db: f32,
}

impl HowlGuard {
    pub fn new(rate_hz: u32) -> Self {
        let length = (HOP_S * rate_hz as f32) as usize * HOPS;
        let fft = RealFftPlanner::new().plan_fft_forward(length);
        let hann = |i| {
            (std::f32::consts::PI * i as f32 / length as f32)
                .sin()
                .powi(2)
        };
        Self {
            window: (0..length).map(hann).collect(),
            recent: vec![0.0; length],
            filled: 0,
            windowed: fft.make_input_vec(),
            spectrum: fft.make_output_vec(),
            scratch: fft.make_scratch_vec(),
            fft,
            output_peak: 0.0,
            tone: None,
            loud_s: 0.0,
            stage: Stage::Listening,
            innocent_db: 0.0,
            innocent_left_s: 0.0,
            turned_down_db: 0.0,
        }
    }

    /// The gain that the output is to have.
    pub fn gain(&self) -> f32 {
        let listening = matches!(self.stage, Stage::Listening);
        from_db(-self.turned_down_db - if listening { 0.0 } else { DIP_DB })
    }

    /// Takes a block of one mic, the peak of what was played meanwhile, and the time that audio takes
    /// to reach the loudspeaker and to come back from the mic. True when it has just found a howl.
    pub fn hear(&mut self, mic: impl Iterator<Item = f32>, output_peak: f32, loop_s: f32) -> bool {
        let mut found = false;
        self.output_peak = self.output_peak.max(output_peak);
        for sample in mic {
            self.recent[self.filled] = if sample.is_finite() { sample } else { 0.0 };
            self.filled += 1;
            if self.filled == self.recent.len() {
                found |= self.judge(loop_s);
                let hop = self.recent.len() / HOPS;
                self.recent.copy_within(hop.., 0);
                self.filled -= hop;
                self.output_peak = output_peak;
            }
        }
        found
    }

    fn judge(&mut self, loop_s: f32) -> bool {
        let (level_db, growing) = self.follow_tone();
        let peak = (self.recent.iter()).fold(self.output_peak, |peak, x| peak.max(x.abs()));
        self.loud_s = if peak > LOUD {
            self.loud_s + HOP_S
        } else {
            0.0
        };
        self.innocent_left_s -= HOP_S;
        self.turned_down_db = (self.turned_down_db - RECOVERY_DB_PER_S * HOP_S).max(0.0);

        match &mut self.stage {
            Stage::Listening => {
                let innocent = self.innocent_left_s > 0.0 && level_db < self.innocent_db + PROOF_DB;
                if growing || self.loud_s > LOUD_S {
                    if innocent {
                        self.innocent_left_s = INNOCENT_S;
                    } else {
                        self.stage = Stage::Trying {
                            left_s: DIP_S + loop_s,
                            peak_db: level_db,
                        };
                    }
                }
            }
            Stage::Trying { left_s, peak_db } => {
                *left_s -= HOP_S;
                *peak_db = peak_db.max(level_db);
                if level_db < *peak_db - PROOF_DB {
                    self.turned_down_db =
                        (self.turned_down_db + TURN_DOWN_DB).min(MOST_TURNED_DOWN_DB);
                    self.stage = Stage::RingingOut { left_s: RING_OUT_S };
                    return true;
                } else if *left_s <= 0.0 {
                    (self.innocent_db, self.innocent_left_s) = (*peak_db, INNOCENT_S);
                    self.stage = Stage::Listening;
                }
            }
            Stage::RingingOut { left_s } => {
                *left_s -= HOP_S;
                if *left_s <= 0.0 {
                    self.stage = Stage::Listening;
                }
            }
        }
        false
    }

    /// The level of the latest spectrum, and whether its strongest tone grows as a howl does.
    fn follow_tone(&mut self) -> (f32, bool) {
        for ((windowed, x), w) in self.windowed.iter_mut().zip(&self.recent).zip(&self.window) {
            *windowed = x * w;
        }
        // The buffers were made by this plan, so their lengths cannot be refused.
        let _ = (self.fft).process_with_scratch(
            &mut self.windowed,
            &mut self.spectrum,
            &mut self.scratch,
        );
        // A DC offset is no sound.
        self.spectrum[..2].fill(Complex32::ZERO);
        let power = |bins: &[Complex32]| bins.iter().map(Complex32::norm_sqr).sum::<f32>() + 1e-30;
        let around = |bin: usize| {
            power(&self.spectrum[bin.saturating_sub(1)..self.spectrum.len().min(bin + 2)])
        };
        let total = power(&self.spectrum);
        let powers = self.spectrum.iter().map(Complex32::norm_sqr).enumerate();
        let strongest = powers
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map_or(0, |(bin, _)| bin);

        let goes_on = |tone: &Tone| {
            let level = around(tone.bin);
            level > TONE_SHARE * total && 10.0 * level.log10() > tone.peak_db - TONE_SAG_DB
        };
        let mut tone = self.tone.filter(goes_on).unwrap_or(Tone {
            bin: strongest,
            age_s: 0.0,
            after_attack_db: 0.0,
            peak_db: f32::NEG_INFINITY,
        });
        let tone_db = 10.0 * around(tone.bin).log10();
        tone.age_s += HOP_S;
        tone.peak_db = tone.peak_db.max(tone_db);
        if tone.age_s <= ATTACK_S {
            tone.after_attack_db = tone.peak_db;
        }
        self.tone = Some(tone);
        let growing = tone.age_s > TONE_S && tone_db > tone.after_attack_db + GROWTH_DB;
        (10.0 * total.log10(), growing)
    }
}
