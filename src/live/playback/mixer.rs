//! What the listener hears: slots placed on a device's channels. After `new`, nothing here allocates.

use std::f32::consts::FRAC_PI_2;

use serde::Serialize;

use crate::separator::MICS;

/// The time constant of every change of gain.
const GLIDE_S: f32 = 0.005;
/// The time over which loudness is compared.
const LOUDNESS_S: f32 = 3.0;
/// How far the mixture is turned down or up to match.
const MATCH_RANGE: (f32, f32) = (0.1, 2.0);
const LIMITER_CEILING: f32 = 0.98;
const LIMITER_RELEASE_S: f32 = 0.1;
/// The most slots there can be.
const SLOTS: usize = *MICS.end();

/// A volume control.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Fader {
    /// The gain when it is not muted.
    pub gain_db: f32,
    /// Whether it is silent.
    pub muted: bool,
}

impl Fader {
    fn gain(self) -> f32 {
        if self.muted {
            0.0
        } else {
            from_db(self.gain_db)
        }
    }
}

pub fn from_db(gain_db: f32) -> f32 {
    10f32.powf(gain_db / 20.0)
}

/// The listener's choices. They act on the playback device alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Mix {
    /// The one slot that is heard, if not all are.
    pub solo: Option<usize>,
    /// Whether the plain microphone is heard instead, as loud as the slots would be.
    pub mixture: bool,
    /// Acts on everything.
    pub master: Fader,
    /// One for each slot.
    pub slots: Vec<Fader>,
}

/// Audio to play in place of the live sound, at the pipeline's rate. The [`Mix`] applies to it too.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Clip {
    /// One microphone.
    pub mixture: Vec<f32>,
    /// As many interleaved frames of all the slots.
    pub slots: Vec<f32>,
}

/// A gain that moves smoothly.
#[derive(Clone, Copy, Default)]
struct Glide {
    value: f32,
    target: f32,
}

impl Glide {
    fn next(&mut self, step: f32) -> f32 {
        let next = self.value + step * (self.target - self.value);
        let arrived = next == self.value || (self.target - next).abs() < 1e-6;
        self.value = if arrived { self.target } else { next };
        self.value
    }
}

/// Puts a clip in the place of the live sound, with a fade at each end.
pub struct ClipPlayer {
    clip: Clip,
    position: usize,
    /// Where the fade back to the live sound ends.
    end: usize,
    fade_frames: usize,
}

impl ClipPlayer {
    pub fn new(rate_hz: u32) -> Self {
        Self {
            clip: Clip::default(),
            position: 0,
            end: 0,
            fade_frames: rate_hz as usize / 50,
        }
    }

    /// Frames played so far, while a clip plays.
    pub fn position(&self) -> Option<usize> {
        (self.position < self.end).then_some(self.position)
    }

    pub fn fade_out(&mut self) {
        self.end = self.end.min(self.position + self.fade_frames);
    }

    pub fn stop(&mut self) {
        self.end = self.position;
    }

    /// Starts a clip and hands back the last one, which should have ended.
    pub fn start(&mut self, clip: Clip) -> Clip {
        (self.position, self.end) = (0, clip.mixture.len());
        std::mem::replace(&mut self.clip, clip)
    }

    pub fn apply(&mut self, mixture: &mut [f32], slots: &mut [f32]) {
        let width = slots.len() / mixture.len().max(1);
        let live = mixture.iter_mut().zip(slots.chunks_exact_mut(width.max(1)));
        for (at, (mixture, slots)) in (self.position..self.end).zip(live) {
            let share = (at.min(self.end - at) as f32 / self.fade_frames as f32).min(1.0);
            *mixture += share * (self.clip.mixture[at] - *mixture);
            for (live, clip) in slots.iter_mut().zip(&self.clip.slots[at * width..]) {
                *live += share * (clip - *live);
            }
            self.position = at + 1;
        }
    }
}

pub struct Mixer {
    slots: usize,
    lanes: usize,
    rate_hz: f32,
    /// For each lane, the gain of each slot.
    weights: Vec<Glide>,
    mixture_weight: Glide,
    /// The weights that would apply if the mixture were not chosen.
    placed: Vec<f32>,
    hears_mixture: bool,
    master: f32,
    volume: Glide,
    slot_powers: [f32; SLOTS],
    mixture_power: f32,
    limiter_gain: f32,
}

impl Mixer {
    /// A silent mixer for a device with this many channels.
    pub fn new(slots: usize, channels: usize, rate_hz: u32) -> Self {
        let lanes = channels.clamp(1, slots.max(2));
        Self {
            slots,
            lanes,
            rate_hz: rate_hz as f32,
            weights: vec![Glide::default(); lanes * slots],
            mixture_weight: Glide::default(),
            placed: vec![0.0; lanes * slots],
            hears_mixture: false,
            master: 0.0,
            volume: Glide::default(),
            slot_powers: [0.0; SLOTS],
            mixture_power: 0.0,
            limiter_gain: 1.0,
        }
    }

    /// How many of the device's channels are used.
    pub fn lanes(&self) -> usize {
        self.lanes
    }

    pub fn set(&mut self, mix: &Mix) {
        let (slots, lanes) = (self.slots, self.lanes);
        for (index, weight) in self.placed.iter_mut().enumerate() {
            let (lane, slot) = (index / slots, index % slots);
            let place = match mix.solo.or((slots == 1).then_some(0)) {
                Some(solo) => f32::from(slot == solo),
                // Evenly from the first lane to the last, at constant power between two lanes.
                None => {
                    let at = (slot * (lanes - 1)) as f32 / (slots - 1) as f32;
                    ((1.0 - (at - lane as f32).abs()).max(0.0) * FRAC_PI_2).sin()
                }
            };
            *weight = place * mix.slots.get(slot).map_or(1.0, |fader| fader.gain());
        }
        for (weight, placed) in self.weights.iter_mut().zip(&self.placed) {
            weight.target = if mix.mixture { 0.0 } else { *placed };
        }
        self.hears_mixture = mix.mixture;
        self.master = mix.master.gain();
    }

    /// Mixes one block into `lanes`, turned down by `duck` and limited to full scale.
    /// Gives the peak before limiting.
    pub fn process(&mut self, mixture: &[f32], slots: &[f32], duck: f32, lanes: &mut [f32]) -> f32 {
        self.match_loudness(mixture, slots);
        self.volume.target = self.master * duck;
        let step = 1.0 / (GLIDE_S * self.rate_hz);
        let release = 1.0 / (LIMITER_RELEASE_S * self.rate_hz);
        let mut block_peak = 0f32;
        let inputs = mixture.iter().zip(slots.chunks_exact(self.slots));
        for ((mixture, slots), frame) in inputs.zip(lanes.chunks_exact_mut(self.lanes)) {
            let volume = self.volume.next(step);
            let mixture = mixture * self.mixture_weight.next(step);
            let rows = self.weights.chunks_exact_mut(self.slots);
            for (sample, weights) in frame.iter_mut().zip(rows) {
                let placed = weights.iter_mut().zip(slots).map(|(w, x)| w.next(step) * x);
                *sample = volume * (mixture + placed.sum::<f32>());
            }
            let peak = frame.iter().fold(0f32, |peak, x| peak.max(x.abs()));
            block_peak = block_peak.max(peak);
            let released = (self.limiter_gain * (1.0 + release)).clamp(1e-3, 1.0);
            self.limiter_gain = released.min(LIMITER_CEILING / peak);
            frame.iter_mut().for_each(|x| *x *= self.limiter_gain);
        }
        block_peak
    }

    fn match_loudness(&mut self, mixture: &[f32], slots: &[f32]) {
        // Far below any microphone's noise, and far above the denormals.
        const FLOOR: f32 = 1e-20;
        let step = 1.0 / (LOUDNESS_S * self.rate_hz);
        let follow = |power: &mut f32, x: f32| *power += step * ((x * x).min(4.0) + FLOOR - *power);
        for (&mixture, slots) in mixture.iter().zip(slots.chunks_exact(self.slots)) {
            follow(&mut self.mixture_power, mixture);
            (self.slot_powers.iter_mut().zip(slots)).for_each(|(power, &x)| follow(power, x));
        }
        let powers = self.slot_powers[..self.slots].iter().cycle();
        let separated: f32 = self.placed.iter().zip(powers).map(|(w, p)| w * w * p).sum();
        let matched = (separated / (self.lanes as f32 * self.mixture_power + FLOOR)).sqrt();
        self.mixture_weight.target = match self.hears_mixture {
            true => matched.clamp(MATCH_RANGE.0, MATCH_RANGE.1),
            false => 0.0,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RATE_HZ: u32 = 16_000;

    /// The gain from each slot to each lane, once settled.
    fn placement(slots: usize, channels: usize, mix: &Mix) -> Vec<Vec<f32>> {
        let gains = |slot| {
            let mut mixer = Mixer::new(slots, channels, RATE_HZ);
            mixer.set(mix);
            let frame: Vec<f32> = (0..slots).map(|s| f32::from(s == slot) / 2.0).collect();
            let mut lanes = vec![0.0; 2000 * mixer.lanes()];
            mixer.process(&[0.0; 2000], &frame.repeat(2000), 1.0, &mut lanes);
            let last = &lanes[1999 * mixer.lanes()..];
            last.iter().map(|x| (x * 200.0).round() / 100.0).collect()
        };
        (0..slots).map(gains).collect()
    }

    #[test]
    fn slots_get_a_channel_each_or_are_spread_from_left_to_right() {
        let all = Mix::default();
        let own = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        assert_eq!(placement(3, 8, &all), own);
        assert_eq!(
            placement(3, 2, &all),
            [[1.0, 0.0], [0.71, 0.71], [0.0, 1.0]]
        );
        assert_eq!(placement(2, 1, &all), [[1.0], [1.0]]);
        assert_eq!(placement(1, 2, &all), [[1.0, 1.0]]);
        let solo = Mix {
            solo: Some(1),
            ..all
        };
        assert_eq!(placement(2, 2, &solo), [[0.0, 0.0], [1.0, 1.0]]);
    }

    #[test]
    fn controls_and_clips_make_no_click_and_the_mixture_is_as_loud() {
        let tone = |hz: f32, at: usize| (at as f32 * hz / RATE_HZ as f32 * 4.0 * FRAC_PI_2).sin();
        let (mut mixer, mut player) = (Mixer::new(2, 1, RATE_HZ), ClipPlayer::new(RATE_HZ));
        let (mut mix, mut heard) = (Mix::default(), Vec::new());
        const STEP: usize = 8_011;
        for step in 0..9 {
            match step {
                1 => mix.solo = Some(1),
                2 => mix.mixture = true,
                3 => mix.mixture = false,
                4 => mix.master.muted = true,
                5 => mix.master.muted = false,
                6 => drop(player.start(Clip {
                    mixture: vec![0.4; 20_000],
                    slots: vec![0.3; 40_000],
                })),
                7 => player.fade_out(),
                8 => mix.master.gain_db = 6.0,
                _ => {}
            }
            mixer.set(&mix);
            for at in step * STEP..(step + 1) * STEP {
                let mut slots = [0.3 * tone(50.0, at), 0.1 * tone(70.0, at)];
                let (mut mixture, mut lane) = ([slots[0] + slots[1]], [0.0]);
                player.apply(&mut mixture, &mut slots);
                mixer.process(&mixture, &slots, 1.0, &mut lane);
                heard.push(lane[0]);
            }
        }
        let jumps = heard.windows(2).map(|pair| (pair[1] - pair[0]).abs());
        assert!(jumps.fold(0.0, f32::max) < 0.012);
        let level_db = |step: usize| {
            let settled = &heard[step * STEP + 1600..][..6400];
            10.0 * (settled.iter().map(|x| x * x).sum::<f32>() / 6400.0).log10()
        };
        assert!((level_db(2) - level_db(1)).abs() < 0.5);
        assert!(level_db(4) < -120.0);
        assert!((heard[7 * STEP - 1] - 0.3).abs() < 1e-4);
        assert!((level_db(8) - level_db(1) - 6.0).abs() < 0.2);
    }
}
