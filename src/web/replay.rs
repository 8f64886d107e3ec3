//! The last seconds of the microphones, to be separated again. They never touch the disk.

use std::collections::VecDeque;
use std::io::Cursor;

use axum::body::Bytes;

use crate::files::Writer;
use crate::live::{Clip, ClipPlayer, Error, Handle, Status};
use crate::separator::{MicState, Renderer, Settings};

const PLAYED_S: usize = 15;
/// The rest is for the filters to settle on: started in the middle of a sound, they thump.
const KEPT_S: usize = PLAYED_S + 2;
/// After a replay, the page, the loudspeaker and the room still hold some of it.
const AFTER_S: f32 = 0.7;
const SPLICE_S: f32 = 0.01;

/// What one pipeline has heard, and the replay of it.
pub(super) struct ReplayBuffer {
    pub settings: Settings,
    mics: VecDeque<f32>,
    /// Fades out and in around what is left out.
    gain: f32,
    /// Frames still to be left out.
    skip_frames: usize,
    /// Whether the next block was heard before an erasure.
    is_stale: bool,
    /// Does for the streams what the pipeline's own player does for the playback device.
    player: ClipPlayer,
    starts: bool,
    /// The last that was played.
    pub clip: Option<Clip>,
    /// That as a file, which all who download it share.
    file: Option<Bytes>,
}

impl ReplayBuffer {
    pub fn new(settings: &Settings) -> Self {
        Self {
            mics: VecDeque::with_capacity(KEPT_S * settings.rate_hz as usize * settings.mics),
            gain: 0.0,
            skip_frames: 0,
            is_stale: false,
            player: ClipPlayer::new(settings.rate_hz),
            starts: false,
            clip: None,
            file: None,
            settings: settings.clone(),
        }
    }

    /// Drops the kept audio and the last replay, and will leave out what is still on its way here.
    pub fn erase(&mut self) {
        *self = Self::new(&self.settings);
        self.is_stale = true;
    }

    pub fn rate_hz(&self) -> u32 {
        self.settings.rate_hz
    }

    /// Remembers the mics or, during a replay, puts that in the place of the live sound.
    pub fn pass(&mut self, mics: &[f32], mixture: &mut [f32], slots: &mut [f32]) {
        if let (true, None, Some(clip)) = (self.starts, self.player.position(), &self.clip) {
            self.player.start(clip.clone());
            self.starts = false;
        }
        let rate_hz = self.rate_hz() as f32;
        if std::mem::take(&mut self.is_stale) || self.player.position().is_some() {
            let after = (AFTER_S + self.settings.delay_seconds) * rate_hz;
            self.skip_frames = mixture.len() + after as usize;
        }
        self.player.apply(mixture, slots);

        let (width, step) = (self.settings.mics, 1.0 / (SPLICE_S * rate_hz));
        for frame in mics.chunks_exact(width) {
            let step = if self.skip_frames > 0 { -step } else { step };
            self.skip_frames = self.skip_frames.saturating_sub(1);
            self.gain = (self.gain + step).clamp(0.0, 1.0);
            if self.gain > 0.0 {
                if self.mics.len() == KEPT_S * self.settings.rate_hz as usize * width {
                    self.mics.drain(..width);
                }
                self.mics.extend(frame.iter().map(|x| x * self.gain));
            }
        }
    }

    pub fn copy(&self) -> (Settings, Vec<f32>) {
        (self.settings.clone(), self.mics.iter().copied().collect())
    }

    pub fn play(&mut self, clip: Clip) {
        self.player.fade_out();
        (self.clip, self.file, self.starts) = (Some(clip), None, true);
    }

    pub fn stop(&mut self) {
        self.player.fade_out();
        self.starts = false;
    }

    /// The last replay as a WAV file of [`tracks`].
    pub fn wav(&mut self) -> Option<Bytes> {
        if self.file.is_none() {
            let (mut bytes, channels) = (Cursor::new(Vec::new()), 1 + self.settings.slot_count());
            let mut writer = Writer::new(&mut bytes, "".as_ref(), channels, self.rate_hz()).ok()?;
            writer.write(&tracks(self.clip.as_ref()?)).ok()?;
            drop(writer);
            self.file = Some(bytes.into_inner().into());
        }
        self.file.clone()
    }

    /// The seconds played and the seconds in all, during a replay.
    pub fn progress_s(&self) -> Option<(f64, f64)> {
        let played = self.starts.then_some(0).or(self.player.position())?;
        let seconds = |frames| frames as f64 / f64::from(self.rate_hz());
        Some((seconds(played), seconds(self.clip.as_ref()?.mixture.len())))
    }
}

/// The mic that stands for the mixture: the first that works.
pub(super) fn mixture(mics: &[f32], width: usize, status: &Status) -> Vec<f32> {
    let good = status
        .mics
        .iter()
        .position(|mic| mic.state == MicState::Good);
    let samples = mics.iter().skip(good.unwrap_or(0) % width).step_by(width);
    samples
        .map(|&x| if x.is_finite() { x } else { 0.0 })
        .collect()
}

/// Separates remembered audio with the newest filters.
pub(super) fn separate(
    settings: Settings,
    mut mics: Vec<f32>,
    handle: &Handle,
) -> Result<Clip, Error> {
    let status = handle.status();
    let settings = Settings {
        suppress: status.suppress,
        delay_seconds: 0.0,
        ..settings
    };
    let mut renderer = Renderer::new(&settings)?;
    if let Some(filters) = handle.filters() {
        renderer.install(filters.as_ref().clone());
    }
    let mut mixture = mixture(&mics, settings.mics, &status);
    let (late, width) = (renderer.delay_frames(), settings.slot_count());
    mics.resize(mics.len() + late * settings.mics, 0.0);
    let mut slots = vec![0.0; (mixture.len() + late) * width];
    renderer.process(&mics, &mut slots)?;
    let settling = mixture
        .len()
        .saturating_sub(PLAYED_S * settings.rate_hz as usize);
    mixture.drain(..settling);
    slots.drain(..(settling + late) * width);
    Ok(Clip { mixture, slots })
}

/// Frames of the mixture followed by every slot.
pub(super) fn tracks(clip: &Clip) -> Vec<f32> {
    let width = clip.slots.len() / clip.mixture.len().max(1);
    let frames = clip.mixture.iter().zip(clip.slots.chunks(width.max(1)));
    let samples = frames.flat_map(|(mixture, slots)| [mixture].into_iter().chain(slots));
    samples.copied().collect()
}
