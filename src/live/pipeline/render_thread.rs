//! The thread between capture and playback. It never allocates, frees, locks, logs or waits on another.
//!
//! Everything that it needs arrives ready-made as an [`RenderCommand`], and what that replaces goes back the
//! same way to be freed.

use std::mem::replace;
use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};

use super::capture::Intake;
use super::tap::TapInlet;
use crate::live::feedback::HowlGuard;
use crate::live::metrics::{Metrics, Totals};
use crate::live::playback::Outlet;
use crate::live::playback::{Clip, ClipPlayer, Mix, Mixer};
use crate::live::sync::Writer;
use crate::separator::{Filters, Renderer, Settings};

/// Frames rendered at a time, at most.
const CHUNK_FRAMES: usize = 256;
/// How often orders are looked at when no audio comes.
const IDLE: Duration = Duration::from_millis(20);
/// After this long without a pause it takes one, so that real-time priority cannot lock a machine up.
const LONGEST_SPELL: Duration = Duration::from_millis(50);
pub const MOST_TAPS: usize = 32;

/// The way to a playback device.
pub struct Speaker {
    pub mixer: Mixer,
    pub guard: Option<HowlGuard>,
    pub outlet: Outlet,
}

pub enum RenderCommand {
    Input(Intake),
    Speaker(Box<Speaker>),
    Tap(TapInlet),
    Filters(Filters),
    Mix(Mix),
    Clip(Clip),
    Suppress(bool),
    /// The mic that stands for the mixture.
    Reference(usize),
    /// Undoes the turning down after a howl.
    TurnUp,
}

/// The worker's ties to the other threads.
pub struct Ties {
    pub orders: Receiver<RenderCommand>,
    pub spent: Sender<RenderCommand>,
    pub learner_queue: Writer,
    pub learner: Thread,
    pub metrics: Arc<Metrics>,
    pub totals: Arc<Totals>,
}

pub struct Worker {
    renderer: Renderer,
    ties: Ties,
    rate_hz: f64,
    mic_count: usize,
    slot_count: usize,
    intake: Option<Intake>,
    speaker: Option<Box<Speaker>>,
    taps: Vec<TapInlet>,
    mix: Mix,
    player: ClipPlayer,
    next_clip: Option<Clip>,
    reference: usize,
    /// Mic samples on their way to meet the slots made from them, as a circular buffer.
    held: Vec<f32>,
    held_at: usize,
    /// Frames still to come out of the renderer before the first input frame does.
    lead_in: usize,
    mics: Vec<f32>,
    slots: Vec<f32>,
    tapped: Vec<f32>,
    mixture: Vec<f32>,
    lanes: Vec<f32>,
}

impl Worker {
    pub fn new(renderer: Renderer, settings: &Settings, ties: Ties) -> Self {
        let (mic_count, slot_count) = (settings.mics, settings.slot_count());
        let chunk = |channels: usize| vec![0.0; CHUNK_FRAMES * channels];
        let worker = Self {
            ties,
            rate_hz: settings.rate_hz.into(),
            mic_count,
            slot_count,
            intake: None,
            speaker: None,
            taps: Vec::with_capacity(MOST_TAPS),
            mix: Mix::default(),
            player: ClipPlayer::new(settings.rate_hz),
            next_clip: None,
            reference: 0,
            held: vec![0.0; renderer.delay_frames() * mic_count],
            held_at: 0,
            lead_in: renderer.delay_frames(),
            mics: chunk(mic_count),
            slots: chunk(slot_count),
            tapped: chunk(mic_count + slot_count),
            mixture: chunk(1),
            lanes: chunk(slot_count.max(2)),
            renderer,
        };
        worker.publish();
        worker
    }

    /// Renders until the pipeline stops, then gives out what the renderer still holds.
    pub fn run(&mut self) {
        loop {
            let stopping = self.ties.metrics.stopping.get();
            let started = Instant::now();
            self.obey();
            let mut frames = 0;
            while started.elapsed() < LONGEST_SPELL {
                match self.render_input() {
                    0 => break,
                    more => frames += more,
                }
            }
            self.publish();
            let busy = started.elapsed();
            if frames > 0 {
                self.ties.metrics.block_times.add(busy);
                self.ties.metrics.render_busy_s.add(busy.as_secs_f64());
            }
            if busy >= LONGEST_SPELL {
                thread::sleep(Duration::from_millis(1));
            } else if stopping {
                return self.flush();
            } else {
                thread::park_timeout(IDLE);
            }
        }
    }

    fn obey(&mut self) {
        // Each turn hands back one thing at most, and only this thread fills that channel.
        while !self.ties.spent.is_full() {
            let spent = if let Some(closed) = self.taps.iter().position(TapInlet::is_closed) {
                Some(RenderCommand::Tap(self.taps.swap_remove(closed)))
            } else if let Some(speaker) = self.speaker.take_if(|s| s.outlet.is_closed()) {
                Some(RenderCommand::Speaker(speaker))
            } else if let Some(clip) = self.next_clip.take_if(|_| self.player.position().is_none())
            {
                Some(RenderCommand::Clip(self.player.start(clip)))
            } else if let Ok(order) = self.ties.orders.try_recv() {
                self.carry_out(order)
            } else {
                return;
            };
            if let Some(spent) = spent {
                let _ = self.ties.spent.try_send(spent);
            }
        }
    }

    /// Gives what is left over.
    fn carry_out(&mut self, order: RenderCommand) -> Option<RenderCommand> {
        match order {
            RenderCommand::Input(intake) => {
                while self.render_input() > 0 {}
                return self.intake.replace(intake).map(RenderCommand::Input);
            }
            RenderCommand::Speaker(mut speaker) => {
                speaker.mixer.set(&self.mix);
                if let Some(guard) = &mut speaker.guard {
                    guard.turned_down_db = self.ties.metrics.turned_down_db.get() as f32;
                }
                return self.speaker.replace(speaker).map(RenderCommand::Speaker);
            }
            RenderCommand::Tap(tap) if self.taps.len() == MOST_TAPS => {
                return Some(RenderCommand::Tap(tap));
            }
            RenderCommand::Tap(tap) => self.taps.push(tap),
            RenderCommand::Filters(filters) => {
                return self.renderer.install(filters).map(RenderCommand::Filters);
            }
            RenderCommand::Mix(mix) => {
                self.speaker.iter_mut().for_each(|s| s.mixer.set(&mix));
                return Some(RenderCommand::Mix(replace(&mut self.mix, mix)));
            }
            RenderCommand::Clip(clip) => {
                self.player.fade_out();
                return self.next_clip.replace(clip).map(RenderCommand::Clip);
            }
            RenderCommand::Suppress(on) => self.renderer.set_suppress(on),
            RenderCommand::Reference(mic) => self.reference = mic.min(self.mic_count - 1),
            RenderCommand::TurnUp => {
                self.ties.metrics.turned_down_db.set(0.0);
                let guards = self.speaker.iter_mut().flat_map(|s| &mut s.guard);
                guards.for_each(|guard| guard.turned_down_db = 0.0);
            }
        }
        None
    }

    /// Renders one chunk of what is waiting, and counts its frames.
    fn render_input(&mut self) -> usize {
        let Some(intake) = &mut self.intake else {
            return 0;
        };
        let frames = intake.queue.read(&mut self.mics);
        if frames == 0 {
            return 0;
        }
        intake.read += frames as u64;
        let captured_at_s = intake.stamp.origin_s.get() + intake.read as f64 / self.rate_hz;
        let rest = intake.stamp.end.get() - intake.read;

        let heard = (self.ties.learner_queue).write(&self.mics[..frames * self.mic_count]);
        self.render(frames);
        if let Some(speaker) = &self.speaker {
            speaker.outlet.stamp(captured_at_s, rest);
        }
        let metrics = &self.ties.metrics;
        metrics.unheard.add(frames - heard);
        metrics.rendered.add(frames);
        if metrics.rendered.get() >= metrics.learner_due.get() {
            self.ties.learner.unpark();
        }
        frames
    }

    fn flush(&mut self) {
        self.mics.fill(0.0);
        let mut left = self.held.len() / self.mic_count;
        let mut rested = Instant::now();
        while left > 0 {
            self.render(left.min(CHUNK_FRAMES));
            left = left.saturating_sub(CHUNK_FRAMES);
            if rested.elapsed() > LONGEST_SPELL {
                thread::sleep(Duration::from_millis(1));
                rested = Instant::now();
            }
        }
    }

    /// Separates the first `frames` of `self.mics` and hands them to every output.
    fn render(&mut self, frames: usize) {
        let mics = &self.mics[..frames * self.mic_count];
        let slots = &mut self.slots[..frames * self.slot_count];
        if self.renderer.process(mics, slots).is_err() {
            slots.fill(0.0);
        }

        let width = self.mic_count + self.slot_count;
        let tapped = &mut self.tapped[..frames * width];
        let mixture = &mut self.mixture[..frames];
        let inputs = (mics.chunks_exact(self.mic_count)).zip(slots.chunks_exact(self.slot_count));
        let outputs = tapped.chunks_exact_mut(width).zip(&mut *mixture);
        for ((mics, slots), (frame, mixture)) in inputs.zip(outputs) {
            let (late_mics, late_slots) = frame.split_at_mut(self.mic_count);
            late_slots.copy_from_slice(slots);
            late_mics.copy_from_slice(mics);
            if let Some(held) = self
                .held
                .get_mut(self.held_at..self.held_at + self.mic_count)
            {
                late_mics.swap_with_slice(held);
                self.held_at = (self.held_at + self.mic_count) % self.held.len();
            }
            let reference = late_mics[self.reference];
            *mixture = if reference.is_finite() {
                reference
            } else {
                0.0
            };
        }
        let early = self.lead_in.min(frames);
        self.lead_in -= early;
        for tap in &mut self.taps {
            tap.write(&tapped[early * width..], frames - early, &self.ties.totals);
        }

        self.player.apply(mixture, slots);
        if let Some(speaker) = &mut self.speaker {
            let lanes = &mut self.lanes[..frames * speaker.mixer.lanes()];
            let duck = speaker.guard.as_ref().map_or(1.0, HowlGuard::gain);
            let peak = speaker.mixer.process(mixture, slots, duck, lanes);
            speaker.outlet.write(lanes);
            if let Some(guard) = &mut speaker.guard {
                let metrics = &self.ties.metrics;
                let mic = mics.iter().skip(self.reference).step_by(self.mic_count);
                let howled = guard.hear(mic.copied(), peak, metrics.loop_s() as f32);
                metrics.turned_down_db.set(guard.turned_down_db.into());
                self.ties.totals.howls.add(howled.into());
            }
        }
    }

    fn publish(&self) {
        let metrics = &self.ties.metrics;
        let delay_s = self.renderer.delay_frames() as f64 / self.rate_hz;
        metrics.separator_delay_s.set(delay_s);
        let position = self.player.position().map_or(0, |frames| frames + 1);
        metrics.clip_position.set(position as u64);
        (metrics.congested).set(self.taps.iter().any(TapInlet::is_congested));
    }
}
