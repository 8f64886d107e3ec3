//! Does for the audio threads what they may not: frees their memory and says what is wrong.

use std::thread;
use std::time::Duration;

use crossbeam_channel::Receiver;

use super::Link;
use super::learner_thread::LearnerCommand;
use super::render_thread::RenderCommand;
use super::tap::Consumer;
use crate::config::Array;
use crate::live::feedback::LoudspeakerDetector;
use crate::live::sync::now_s;
use crate::live::{Dropouts, Handle, Load, State, Status, Tap, Trouble};
use crate::separator::MicState;

const TICK: Duration = Duration::from_millis(50);
/// Load and drop-outs are summed over this time.
const PERIOD_S: f64 = 1.0;
/// Digital silence is reported after this long.
const SILENT_S: f64 = 2.0;
/// A thread that is busy for more than this share of the time cannot keep up.
const OVERLOAD: f64 = 0.9;
/// Periods for which overload must last before it is reported, and must be gone before that is withdrawn.
const OVERLOAD_PERIODS: u32 = 3;

pub struct Supervisor {
    spent: Receiver<RenderCommand>,
    link: Link,
    handle: Handle,
    period_start_s: f64,
    /// Running totals as of the period's start.
    busy_s: Load,
    frame: u64,
    overruns: u64,
    dropouts: Dropouts,
    strain: u32,
    /// When every mic was last in use, or all were silent.
    mics_fine_at_s: f64,
    echoes: Option<(Tap, LoudspeakerDetector)>,
}

impl Supervisor {
    pub fn new(spent: Receiver<RenderCommand>, link: Link, handle: Handle) -> Self {
        Self {
            spent,
            link,
            period_start_s: now_s(),
            busy_s: Load::default(),
            frame: 0,
            overruns: 0,
            dropouts: Dropouts::new(&handle.totals),
            strain: 0,
            mics_fine_at_s: now_s(),
            echoes: None,
            handle,
        }
    }

    pub fn run(mut self) {
        loop {
            // It polls, for the renderer would have to take a lock to wake it.
            thread::sleep(TICK);
            self.spent.try_iter().for_each(drop);
            if self.link.metrics.stopping.get() {
                return;
            }
            let status = self.handle.status();
            self.watch_mics(&status);
            self.handle.warn(Trouble::Silence, self.silence(&status));
            self.handle.warn(Trouble::Feedback, feedback(&status));
            self.find_echoes(&status);
            if now_s() - self.period_start_s >= PERIOD_S {
                self.measure_load(&status);
                self.log_dropouts(status.dropouts);
            }
        }
    }

    /// Reports lag behind the audio, so a fault counts only once it has lasted.
    fn watch_mics(&mut self, status: &Status) {
        let silent = self.link.metrics.silent_frames.get() > 0 || status.state == State::Waiting;
        let faults = unused_mics(status).filter(|_| !silent);
        if faults.is_none() {
            self.mics_fine_at_s = now_s();
        }
        let lasted = now_s() - self.mics_fine_at_s > PERIOD_S;
        self.handle.warn(Trouble::Mics, faults.filter(|_| lasted));
    }

    fn silence(&self, status: &Status) -> Option<String> {
        let Link {
            metrics, settings, ..
        } = &self.link;
        if (metrics.silent_frames.get() as f64) < SILENT_S * f64::from(settings.rate_hz) {
            return None;
        }
        let array = status
            .array
            .as_deref()
            .and_then(|name| Array::named(name).ok());
        let firmware = array.and_then(|array| array.firmware.as_deref());
        let channels = &status.mic_channels;
        Some(match metrics.others_sound.get() {
            true => format!(
                "the mic channels {channels:?} are all zero while others carry sound: the array's firmware \
                 gives processed audio only. Flash its {}, or pick other channels with --mics",
                firmware.unwrap_or("raw firmware"),
            ),
            false => "every microphone gives digital silence. Check that the input is not muted, and that \
                      this program has permission to use the microphone (macOS: System Settings > Privacy & \
                      Security > Microphone; Windows: Settings > Privacy & security > Microphone)"
                .into(),
        })
    }

    fn measure_load(&mut self, status: &Status) {
        let Link {
            metrics, settings, ..
        } = &self.link;
        let (now_s, since_s) = (now_s(), metrics.learning_since_s.get());
        let busy_s = Load {
            renderer: metrics.render_busy_s.get(),
            learner: metrics.learner_busy_s.get()
                + if since_s > 0.0 { now_s - since_s } else { 0.0 },
        };
        // A source that is faster than real time keeps the threads busy on purpose.
        let audio_s = status.frame.saturating_sub(self.frame) as f64 / f64::from(settings.rate_hz);
        let period_s = audio_s.max(now_s - self.period_start_s);
        let share = |now_s: f64, before_s: f64| ((now_s - before_s) / period_s).clamp(0.0, 1.0);
        let load = Load {
            renderer: share(busy_s.renderer, self.busy_s.renderer),
            learner: share(busy_s.learner, self.busy_s.learner),
        };
        self.handle.board().status.load = load;
        let overran = metrics.learner_overruns.get() > self.overruns;
        (self.period_start_s, self.busy_s, self.frame) = (now_s, busy_s, status.frame);
        self.overruns = metrics.learner_overruns.get();

        self.strain = match load.renderer.max(load.learner) > OVERLOAD {
            _ if overran => OVERLOAD_PERIODS,
            true => (self.strain + 1).min(OVERLOAD_PERIODS),
            false => self.strain.saturating_sub(1),
        };
        let message = match load.renderer > OVERLOAD {
            true => {
                "this machine cannot keep up with the audio. Try a lower --rate, or fewer --mics"
            }
            false => {
                "this machine cannot keep up, so learning has slowed down; the audio goes on. Try --effort low"
            }
        };
        match self.strain {
            0 => self.handle.warn(Trouble::Overload, None),
            OVERLOAD_PERIODS => self.handle.warn(Trouble::Overload, Some(message.into())),
            _ => {}
        }
    }

    fn log_dropouts(&mut self, dropouts: Dropouts) {
        let Dropouts {
            input,
            output,
            consumers,
        } = dropouts;
        if consumers > self.dropouts.consumers {
            tracing::warn!(
                consumers,
                "audio was lost because a pipe's reader or the disk is too slow"
            );
        }
        if input + output > self.dropouts.input + self.dropouts.output {
            tracing::warn!(
                input,
                output,
                "the audio dropped out. If it often does, raise --buffer-ms or --margin-ms"
            );
        }
        self.dropouts = dropouts;
    }

    /// Dismisses talkers who are our own loudspeaker.
    fn find_echoes(&mut self, status: &Status) {
        let Link {
            metrics, settings, ..
        } = &self.link;
        if !metrics.guarded.get() || now_s() - metrics.played_at_s.get() > PERIOD_S {
            self.echoes = None;
            return;
        }
        if self.echoes.is_none() {
            let tap = self.link.tap(1.0, Consumer::Watcher).ok();
            self.echoes = tap.map(|tap| (tap, LoudspeakerDetector::new(settings)));
        }
        let Some((tap, finder)) = &mut self.echoes else {
            return;
        };
        let (mut mics, mut slots) = (Vec::new(), Vec::new());
        tap.read(&mut mics, &mut slots);
        let round_trip_s = metrics.separator_delay_s.get() + metrics.loop_s();
        for id in finder.hear(&slots, &status.talkers, round_trip_s) {
            tracing::warn!(
                id,
                "a talker turned out to be the loudspeaker and is ignored. Headphones avoid this"
            );
            let _ = self.link.teach(LearnerCommand::Dismiss(id));
        }
    }
}

fn unused_mics(status: &Status) -> Option<String> {
    let faults = status
        .mics
        .iter()
        .zip(&status.mic_channels)
        .filter_map(|(mic, channel)| {
            let fault = match mic.state {
                MicState::Good => return None,
                MicState::Dead => "is dead",
                MicState::Noise => "is only noise",
                MicState::Copy => "is a copy of another",
            };
            Some(format!("channel {channel} {fault}"))
        });
    let faults: Vec<String> = faults.collect();
    let outcome = match status.mics.len() - faults.len() {
        0 | 1 => {
            "so nothing can be separated. The input must carry raw microphones: check the array's \
                  firmware, --channels and --mics"
        }
        _ => "so only the other microphones are used",
    };
    (!faults.is_empty()).then(|| format!("{}, {outcome}", faults.join(", ")))
}

fn feedback(status: &Status) -> Option<String> {
    // In steps of 6 dB, so that the slow recovery is not news all the time.
    let about_db = (status.turned_down_db / 6.0).ceil() * 6.0;
    (about_db > 0.0).then(|| {
        format!(
            "feedback: the microphones hear the loudspeaker, so playback is turned down by up to {about_db} dB. \
             Use headphones, or move the loudspeaker away"
        )
    })
}
