//! The thread between capture and playback. It never allocates, frees, locks, logs or waits on another.

use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use ringbuf::traits::{Consumer, Observer, Producer};
use ringbuf::{HeapCons, HeapProd};

use super::capture::InputQueue;
use super::fan_out::FanOut;
use super::learner_queue::BlockWriter;
use super::link::{Link, RenderCommand};
use super::monitor::Monitor;
use super::tap::TapInlet;
use crate::live::metrics::{Metrics, Totals};
use crate::live::sync::now_s;
use crate::separator::{BLOCK_FRAMES, Renderer};

/// How often commands are looked at when no audio comes.
const IDLE: Duration = Duration::from_millis(20);
/// After this long without a pause it takes one, so that real-time priority cannot lock a machine up.
const LONGEST_SPELL: Duration = Duration::from_millis(50);
/// What only more input can complete, a fade or the end of a tap, waits this long for it.
const STALLED_S: f64 = 0.5;

pub struct RenderThread {
    renderer: Renderer,
    commands: HeapCons<RenderCommand>,
    /// What commands have replaced, on its way to be freed.
    spent: HeapProd<RenderCommand>,
    input: Option<InputQueue>,
    learner: (BlockWriter, Thread),
    fan_out: FanOut,
    monitor: Monitor,
    metrics: Arc<Metrics>,
    rate_hz: f64,
    mics: Vec<f32>,
}

impl RenderThread {
    pub fn new(
        renderer: Renderer,
        (commands, spent): (HeapCons<RenderCommand>, HeapProd<RenderCommand>),
        learner: (BlockWriter, Thread),
        Link {
            settings, metrics, ..
        }: &Link,
        totals: &Arc<Totals>,
    ) -> Self {
        let thread = Self {
            renderer,
            commands,
            spent,
            input: None,
            learner,
            fan_out: FanOut::new(settings, Arc::clone(totals)),
            monitor: Monitor::new(settings, Arc::clone(metrics), Arc::clone(totals)),
            metrics: Arc::clone(metrics),
            rate_hz: settings.rate_hz.into(),
            mics: vec![0.0; BLOCK_FRAMES * settings.mics],
        };
        thread.publish();
        thread
    }

    /// Renders until the pipeline stops, then gives out what the renderer still holds.
    pub fn run(&mut self) {
        loop {
            let (stopping, started) = (self.metrics.stopping.get(), Instant::now());
            let mut frames = 0;
            while started.elapsed() < LONGEST_SPELL {
                // Counted first, so that a command takes effect before any frame that came after it.
                let waiting = self.waiting_frames();
                self.obey();
                frames += self.render(waiting);
                if self.waiting_frames() == 0 {
                    break;
                }
            }
            self.publish();
            let busy = started.elapsed();
            if frames > 0 {
                self.metrics.render.block_times.add(busy);
                self.metrics.render.busy_s.add(busy.as_secs_f64());
            }
            if busy >= LONGEST_SPELL {
                thread::sleep(Duration::from_millis(1));
            } else if stopping {
                return self.drain(true);
            } else {
                if now_s() - self.metrics.input.at_s.get() > STALLED_S {
                    self.monitor.skip_fade();
                    if self.fan_out.cut_short() {
                        self.drain(false);
                    }
                }
                thread::park_timeout(IDLE);
            }
        }
    }

    fn obey(&mut self) {
        // Each turn hands back one thing at most.
        while !self.spent.is_full() {
            let spent = if let Some(tap) = self.fan_out.remove_ended() {
                Some(RenderCommand::Tap(tap))
            } else if let Some(speaker) = self.monitor.take_closed_speaker() {
                Some(RenderCommand::Speaker(speaker))
            } else if let Some(clip) = self.monitor.take_ended_clip() {
                Some(RenderCommand::Clip(clip))
            } else if let Some(command) = self.commands.try_pop() {
                self.carry_out(command)
            } else {
                return;
            };
            self.spent.push_iter(spent.into_iter());
        }
    }

    /// Gives what is left over.
    fn carry_out(&mut self, command: RenderCommand) -> Option<RenderCommand> {
        use RenderCommand::*;
        match command {
            Input(input) => {
                while self.render(BLOCK_FRAMES) > 0 {}
                return self.input.replace(input).map(Input);
            }
            Speaker(speaker) => return self.monitor.set_speaker(speaker).map(Speaker),
            Tap(tap) => return self.fan_out.add(tap).map(Tap),
            Filters(filters) => return self.renderer.install(filters).map(Filters),
            Mix(mix) => return Some(Mix(self.monitor.set_mix(mix))),
            Clip(clip) => return self.monitor.set_clip(clip).map(Clip),
            Suppress(on) => self.renderer.set_suppress(on),
            TurnUp => self.monitor.turn_up(),
        }
        None
    }

    fn waiting_frames(&self) -> usize {
        self.input.as_ref().map_or(0, |input| input.queue.frames())
    }

    /// Renders one block of what is waiting, of `most` frames at most, and counts them.
    fn render(&mut self, most: usize) -> usize {
        let width = self.mics.len() / BLOCK_FRAMES;
        let mics = &mut self.mics[..most.min(BLOCK_FRAMES) * width];
        let frames = (self.input.as_mut()).map_or(0, |input| input.queue.read(mics));
        let Some(input) = self.input.as_mut().filter(|_| frames > 0) else {
            return 0;
        };
        input.read += frames as u64;
        let captured_at_s = input.stamp.origin_s.get() + input.read as f64 / self.rate_hz;
        let rest = input.stamp.end.get() - input.read;

        let (block, rendered) = self.renderer.render(&mics[..frames * width]);
        let heard = self.learner.0.write(block);
        self.fan_out.write(block.raw, &rendered);
        self.monitor.play(block.raw, rendered);
        if let Some(outlet) = self.monitor.outlet() {
            outlet.stamp(captured_at_s, rest);
        }
        let metrics = &self.metrics;
        metrics.render.unheard.add(frames - heard);
        metrics.render.frames.add(frames);
        if metrics.render.frames.get() >= metrics.learner.due.get() {
            self.learner.1.unpark();
        }
        frames
    }

    /// Gives the taps, and the listener too if it is `audible`, all that the renderer holds.
    fn drain(&mut self, audible: bool) {
        let mut rested = Instant::now();
        self.renderer.drain(|rendered| {
            self.fan_out.write(&[], &rendered);
            if audible {
                self.monitor.play(&[], rendered);
            }
            if rested.elapsed() > LONGEST_SPELL {
                thread::sleep(Duration::from_millis(1));
                rested = Instant::now();
            }
        });
    }

    fn publish(&self) {
        let metrics = &self.metrics.render;
        (metrics.delay_s).set(self.renderer.delay_frames() as f64 / self.rate_hz);
        metrics.clip_position.set(self.monitor.clip_position());
        (metrics.congested).set(self.fan_out.taps().any(TapInlet::is_congested));
    }
}
