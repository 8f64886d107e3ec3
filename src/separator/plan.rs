//! The sizes that follow from the settings, shared by the renderer and the learner.

use super::settings::Settings;
use crate::dsp::convolver::Layout;
use crate::dsp::rate::Rate;

/// The algorithmic delay, which is all spent on look-ahead: the renderer has no block to wait for.
const DELAY_SECONDS: f64 = 0.004;
/// Speech needs no learning above 7 or 8 kHz, so faster input is decimated to no less than this.
const LEAST_LEARNING_RATE_HZ: u32 = 14_000;
/// The longest window, which must span most of a room's reverberation.
const WINDOW_SECONDS: f32 = 0.512;
/// More mics than this add more unknowns than half a minute of speech can settle.
const USUAL_MICS: usize = 8;

#[derive(Clone, Debug)]
pub struct Plan {
    /// Channels in an input frame.
    pub channels: usize,
    pub slots: usize,
    /// The channels that are filtered.
    pub mics: Vec<usize>,
    /// Input frames per frame of the learner's audio.
    pub factor: usize,
    /// The rate of the learner's audio. The learner counts time in these frames.
    pub rate: Rate,
    /// The learner's longest window.
    pub window: usize,
    /// Input frames that a filter sees beyond the one that it renders.
    pub lookahead_frames: usize,
    /// The position of each of `mics`.
    pub positions_m: Option<Vec<[f32; 2]>>,
}

impl Plan {
    pub fn new(settings: &Settings) -> Self {
        let factor = (settings.rate_hz / LEAST_LEARNING_RATE_HZ).max(1) as usize;
        let rate = Rate(settings.rate_hz as f32 / factor as f32);
        let (channels, slots) = (settings.mics, settings.slot_count());
        let used = channels.min(USUAL_MICS.max(slots + 2));
        let mics: Vec<usize> = (0..used)
            .map(|n| (n * (channels - 1) + (used - 1) / 2) / (used - 1))
            .collect();
        let pick = |all: &Vec<_>| mics.iter().map(|&mic| all[mic]).collect();
        Self {
            channels,
            slots,
            positions_m: settings.positions_m.as_ref().map(pick),
            mics,
            factor,
            rate,
            window: rate.window(WINDOW_SECONDS),
            lookahead_frames: (DELAY_SECONDS * f64::from(settings.rate_hz)) as usize - 1,
        }
    }

    /// The frames in a block of history, and in a step through a recording.
    pub fn block(&self) -> usize {
        self.window / 2
    }

    /// The input frames by which interpolating a learnt filter spreads it either way.
    pub fn interpolation_reach(&self) -> usize {
        if self.factor == 1 {
            0
        } else {
            20 * self.factor
        }
    }

    /// The look-ahead that is left for a learnt filter, in the learner's frames.
    pub fn learnt_lookahead(&self) -> usize {
        (self.lookahead_frames - self.interpolation_reach()) / self.factor
    }

    pub fn layout(&self) -> Layout {
        Layout {
            inputs: self.mics.len(),
            outputs: self.slots,
            head: if self.factor == 1 { 64 } else { 128 },
            taps: self.window / 2 * self.factor + 2 * self.interpolation_reach() + self.factor,
        }
    }
}
