//! Hears the signs of a howl in one microphone. After `new`, nothing here allocates.

use num_complex::Complex32;

use crate::dsp::hann::HannFft;

/// The time between spectra, each of which spans two hops.
pub const HOP_S: f32 = 0.016;

/// A DC offset and rumble are no howl.
const LOWEST_HZ: f32 = 130.0;

/// A swell has ended once it is this far below its peak, or its spectrum has jumped.
const SAG_DB: f32 = 2.0;
const SMOOTH: f32 = 0.8;
/// Growth in a swell's first moments is a note's attack, and more than this in one hop is a new sound.
const ATTACK_S: f32 = 0.08;
const STEP_DB: f32 = 3.0;
/// No vowel swells by this much for this long.
const GROWTH_DB: f32 = 12.0;
const GROWTH_S: f32 = 0.22;

/// A peak that counts as full scale, and how long it must last.
const LOUD: f32 = 0.7;
const LOUD_S: f32 = 0.16;

/// A steady sound stays within this range, this far above the quietest recent moment.
const STEADY_DB: f32 = 3.0;
const ABOVE_FLOOR_DB: f32 = 15.0;
/// It is suspect soon if it is this much louder than any earlier one, and otherwise late and ever more rarely.
const LOUDER_DB: f32 = 3.0;
const SOON_S: f32 = 0.22;
const LATE_S: f32 = 3.0;
/// How fast the loudest and the quietest moments are forgotten.
const FORGET_DB_PER_S: f32 = 0.2;
const ONSET_HOPS: usize = 16;
/// Spectra with a cosine above this are the same sound.
const ALIKE: f32 = 0.85;

#[derive(Clone, Copy)]
pub enum Sign {
    /// It keeps growing, or the signal stays at full scale.
    Runaway,
    /// It does not change. Its latest levels lie between these two.
    Steady((f32, f32)),
}

pub struct Hop {
    pub level_db: f32,
    pub sign: Option<Sign>,
    /// Whether it sounds like the suspect that was last marked.
    pub same_sound: bool,
    /// Whether it has swollen as nothing but a howl does.
    pub huge: bool,
}

/// A sound that has not got quieter for a while.
#[derive(Default)]
struct Swell {
    age_s: f32,
    peak_db: f32,
    growth_db: f32,
}

/// A level that has held for a while.
#[derive(Default)]
struct Plateau {
    range_db: (f32, f32),
    age_s: f32,
    suspect_at_s: f32,
}

pub struct HowlDetector {
    fft: HannFft,
    recent: Vec<f32>,
    filled: usize,
    spectrum: Vec<Complex32>,
    peak: f32,
    loud_s: f32,
    swell: Swell,
    previous: Vec<Complex32>,
    plateau: Plateau,
    /// The spectrum of the sound on trial.
    suspect: Vec<Complex32>,
    /// The latest levels, which may be the start of the present sound.
    onset_db: [f32; ONSET_HOPS],
    floor_db: f32,
    /// The loudest moment before those in `onset_db`.
    loudest_db: f32,
}

impl HowlDetector {
    pub fn new(rate_hz: u32) -> Self {
        let length = (HOP_S * rate_hz as f32) as usize * 2;
        let silence = vec![Complex32::ZERO; length / 2 + 1];
        Self {
            fft: HannFft::new(length, length),
            recent: vec![0.0; length],
            filled: 0,
            spectrum: silence.clone(),
            previous: silence.clone(),
            suspect: silence,
            peak: 0.0,
            loud_s: 0.0,
            swell: Swell::default(),
            plateau: Plateau::default(),
            onset_db: [f32::NEG_INFINITY; ONSET_HOPS],
            floor_db: f32::INFINITY,
            loudest_db: f32::NEG_INFINITY,
        }
    }

    /// Makes the present sound the one that later hops are compared with.
    pub fn mark(&mut self) {
        self.suspect.copy_from_slice(&self.spectrum);
    }

    /// Forgets how loud a tried sound was, so that the next is suspected as soon.
    pub fn forget(&mut self) {
        self.loudest_db = f32::NEG_INFINITY;
        self.onset_db.fill(f32::NEG_INFINITY);
    }

    /// Takes a sample and the present peak of the output. Once in every hop it says what it hears.
    pub fn hear(&mut self, sample: f32, output_peak: f32) -> Option<Hop> {
        let sample = if sample.is_finite() {
            sample.clamp(-1e3, 1e3)
        } else {
            0.0
        };
        self.peak = self.peak.max(output_peak).max(sample.abs());
        self.recent[self.filled] = sample;
        self.filled += 1;
        if self.filled < self.recent.len() {
            return None;
        }
        self.spectrum
            .copy_from_slice(self.fft.spectrum(&self.recent));
        self.filled /= 2;
        self.recent.copy_within(self.filled.., 0);
        self.spectrum[..(LOWEST_HZ * 2.0 * HOP_S) as usize].fill(Complex32::ZERO);
        let level_db = 10.0 * (power(&self.spectrum) + 1e-30).log10();

        let loud = std::mem::take(&mut self.peak) > LOUD;
        self.loud_s = if loud { self.loud_s + HOP_S } else { 0.0 };
        let runaway = self.swell_runs_away(level_db) || self.loud_s > LOUD_S;
        let steady = self.plateau_lasts(level_db).map(Sign::Steady);
        let sign = steady.or(runaway.then_some(Sign::Runaway));
        let same_sound = likeness(&self.spectrum, &self.suspect) > ALIKE;
        Some(Hop {
            level_db,
            sign,
            same_sound,
            huge: self.swell.growth_db > 2.0 * GROWTH_DB,
        })
    }

    fn swell_runs_away(&mut self, level_db: f32) -> bool {
        let swell = &mut self.swell;
        if level_db < swell.peak_db - SAG_DB || likeness(&self.spectrum, &self.previous) < SMOOTH {
            *swell = Swell {
                peak_db: level_db,
                ..Swell::default()
            };
        }
        self.previous.copy_from_slice(&self.spectrum);
        swell.age_s += HOP_S;
        if swell.age_s > ATTACK_S {
            swell.growth_db += (level_db - swell.peak_db).clamp(0.0, STEP_DB);
        }
        swell.peak_db = swell.peak_db.max(level_db);
        swell.growth_db > GROWTH_DB
            && swell.age_s > GROWTH_S
            && level_db > self.loudest_db + LOUDER_DB
    }

    fn plateau_lasts(&mut self, level_db: f32) -> Option<(f32, f32)> {
        let forgotten_db = FORGET_DB_PER_S * HOP_S;
        self.floor_db = (self.floor_db + forgotten_db).min(level_db);
        self.loudest_db = (self.loudest_db - forgotten_db).max(self.onset_db[0]);
        self.onset_db.rotate_left(1);
        self.onset_db[ONSET_HOPS - 1] = level_db;

        let (low_db, high_db) = self.plateau.range_db;
        self.plateau.range_db = (low_db.min(level_db), high_db.max(level_db));
        self.plateau.age_s += HOP_S;
        let (low_db, high_db) = self.plateau.range_db;
        if high_db - low_db > STEADY_DB {
            self.plateau = Plateau {
                range_db: (level_db, level_db),
                age_s: 0.0,
                suspect_at_s: if level_db > self.loudest_db + LOUDER_DB {
                    SOON_S
                } else {
                    LATE_S
                },
            };
        }
        let plateau = &mut self.plateau;
        if plateau.age_s < plateau.suspect_at_s || level_db < self.floor_db + ABOVE_FLOOR_DB {
            return None;
        }
        plateau.suspect_at_s = (4.0 * plateau.age_s).max(LATE_S);
        let latest = self.onset_db[ONSET_HOPS / 2..].iter();
        Some(latest.fold((level_db, level_db), |(low, high), &db| {
            (low.min(db), high.max(db))
        }))
    }
}

/// The cosine between two magnitude spectra.
fn likeness(a: &[Complex32], b: &[Complex32]) -> f32 {
    let product = |(a, b): (&Complex32, &Complex32)| (a.norm_sqr() * b.norm_sqr()).sqrt();
    a.iter().zip(b).map(product).sum::<f32>() / (power(a).sqrt() * power(b).sqrt() + 1e-30)
}

fn power(bins: &[Complex32]) -> f32 {
    bins.iter().map(Complex32::norm_sqr).sum()
}
