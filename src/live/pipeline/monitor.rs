//! What the listener hears: the slots or a clip, mixed for the playback device. Only `new` allocates.

use std::sync::Arc;

use crate::live::feedback::HowlGuard;
use crate::live::metrics::{Metrics, Totals};
use crate::live::playback::{Clip, ClipPlayer, Mix, Mixer, Outlet};
use crate::separator::{BLOCK_FRAMES, Rendered, Settings};

/// The way to a playback device.
pub struct Speaker {
    pub mixer: Mixer,
    pub guard: Option<HowlGuard>,
    pub outlet: Outlet,
}

pub struct Monitor {
    speaker: Option<Box<Speaker>>,
    mix: Mix,
    player: ClipPlayer,
    next_clip: Option<Clip>,
    mics: usize,
    mixture: Vec<f32>,
    lanes: Vec<f32>,
    metrics: Arc<Metrics>,
    totals: Arc<Totals>,
}

/// Each `set_` and `take_` gives what is no longer needed, to be freed elsewhere.
impl Monitor {
    pub fn new(settings: &Settings, metrics: Arc<Metrics>, totals: Arc<Totals>) -> Self {
        Self {
            speaker: None,
            mix: Mix::default(),
            player: ClipPlayer::new(settings.rate_hz),
            next_clip: None,
            mics: settings.mics,
            mixture: Vec::with_capacity(BLOCK_FRAMES),
            lanes: vec![0.0; BLOCK_FRAMES * settings.slot_count().max(2)],
            metrics,
            totals,
        }
    }

    pub fn set_speaker(&mut self, mut speaker: Box<Speaker>) -> Option<Box<Speaker>> {
        speaker.mixer.set(&self.mix);
        if let Some(guard) = &mut speaker.guard {
            guard.turned_down_db = self.metrics.render.turned_down_db.get() as f32;
        }
        self.speaker.replace(speaker)
    }

    pub fn take_closed_speaker(&mut self) -> Option<Box<Speaker>> {
        self.speaker.take_if(|speaker| speaker.outlet.is_closed())
    }

    pub fn set_mix(&mut self, mix: Mix) -> Mix {
        self.speaker.iter_mut().for_each(|s| s.mixer.set(&mix));
        std::mem::replace(&mut self.mix, mix)
    }

    pub fn set_clip(&mut self, clip: Clip) -> Option<Clip> {
        self.player.fade_out();
        self.next_clip.replace(clip)
    }

    /// Without input no fade goes on, and a clip that has been replaced must not be kept.
    pub fn skip_fade(&mut self) {
        if self.next_clip.is_some() {
            self.player.stop();
        }
    }

    /// Starts the next clip once the last has faded out.
    pub fn take_ended_clip(&mut self) -> Option<Clip> {
        let next = (self.next_clip).take_if(|_| self.player.position().is_none())?;
        Some(self.player.start(next))
    }

    pub fn turn_up(&mut self) {
        self.metrics.render.turned_down_db.set(0.0);
        let guards = self.speaker.iter_mut().flat_map(|s| &mut s.guard);
        guards.for_each(|guard| guard.turned_down_db = 0.0);
    }

    /// One more than the frames played of a clip, or 0 without one.
    pub fn clip_position(&self) -> u64 {
        self.player.position().map_or(0, |frames| frames as u64 + 1)
    }

    pub fn outlet(&self) -> Option<&Outlet> {
        self.speaker.as_ref().map(|speaker| &speaker.outlet)
    }

    /// Plays what came out of the renderer, and listens for a howl in what went in.
    pub fn play(&mut self, input: &[f32], rendered: Rendered) {
        self.mixture.clear();
        self.mixture.extend(rendered.mixture());
        self.player.apply(&mut self.mixture, rendered.slots);
        let Some(speaker) = &mut self.speaker else {
            return;
        };
        let lanes = &mut self.lanes[..self.mixture.len() * speaker.mixer.lanes()];
        let duck = speaker.guard.as_ref().map_or(1.0, HowlGuard::gain);
        let peak = (speaker.mixer).process(&self.mixture, rendered.slots, duck, lanes);
        speaker.outlet.write(lanes);
        if let Some(guard) = &mut speaker.guard {
            let (frames, metrics) = (input.chunks_exact(self.mics), &self.metrics);
            let mic = frames.map(|frame| frame[rendered.assignment.reference]);
            let howled = guard.hear(mic, peak, metrics.loop_s() as f32);
            (metrics.render.turned_down_db).set(guard.turned_down_db.into());
            self.totals.howls.add(howled.into());
        }
    }
}
