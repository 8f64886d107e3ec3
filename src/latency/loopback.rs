//! A measurement through devices whose output is connected to their input.
//!
//! Noise is played as a clip, in place of the slots, and is found again in the slots. That is once
//! round the whole loop, and since the slots are not played meanwhile, nothing can howl.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use super::correlate::round_trip;
use super::measurement::{Error, Measurement, SEARCH_S, SETTLING_S, check_seconds, downmix};
use super::simulated::{Card, conversation};
use crate::config::Config;
use crate::dsp::levels::GAINS_DB;
use crate::live::devices::USUAL_BUFFER_MS;
use crate::live::{self, Clip, Command, Handle, Options, Session, State, Status, Trouble};
use crate::separator::Settings;

/// The noise's peaks, for an RMS of -25 dBFS.
const NOISE_PEAK: f32 = 0.1;
/// The clip outlasts the measurement by this much.
const SPARE_S: f32 = 3.0;
/// How long devices may take to start.
const PATIENCE: Duration = Duration::from_secs(4);
/// No whole number of milliseconds, so that it does not keep step with the blocks.
const POLL: Duration = Duration::from_micros(9_700);

/// Plays noise on the config's output, and finds it again after its input's first mic and the separator.
///
/// Noise teaches the learner nothing, so a second pipeline separates a simulated conversation meanwhile,
/// in blocks of the same size. It loads the machine as real use would, and gives the block times.
pub fn loopback(config: &Config, seconds: f32) -> Result<Measurement, Error> {
    check_seconds(seconds)?;
    let mut devices = Devices::open(config)?;
    let settings = devices.handle.settings().ok_or(live::Error::NotRunning)?;
    let longest_s = SEARCH_S + settings.delay_seconds;
    let heard = conversation(&settings, SETTLING_S + seconds + longest_s);
    let block_ms = devices.poll()?.block_times.deadline_ms;
    let block = (block_ms * f64::from(settings.rate_hz) / 1e3).round() as usize;
    let mut card = Card::start(&settings, &heard, block.max(1))?;

    let done = AtomicBool::new(false);
    let echo = thread::scope(|scope| {
        scope.spawn(|| card.run(|| !done.load(Relaxed)));
        let echo = devices.sound(&settings, seconds, longest_s);
        done.store(true, Relaxed);
        echo
    })?;
    let block_times = card.handle.status().block_times;
    devices.session.finish()?;
    drop(card);

    let first_mic = echo.statuses[1].mic_channels[0];
    let found = round_trip(&echo.sent, &echo.received, settings.rate_hz, longest_s);
    let asked = (seconds, config.buffer_ms.unwrap_or(USUAL_BUFFER_MS));
    let run = Measurement::new(&settings, asked, echo.statuses, found);
    if found.is_none() && (run.dropouts.total() == 0 || echo.received.iter().all(|&x| x == 0.0)) {
        return Err(Error::NoSignal(first_mic));
    }
    Ok(Measurement { block_times, ..run })
}

/// The noise and the sum of the slots from the same moment on, and the status then and at the end.
struct Echo {
    sent: Vec<f32>,
    received: Vec<f32>,
    statuses: [Status; 2],
}

struct Devices {
    session: Session,
    handle: Handle,
}

impl Devices {
    /// Runs a session, turned right down and not learning, until audio flows both ways.
    fn open(config: &Config) -> Result<Self, live::Error> {
        if !config.source().is_device() || config.outputs().iter().any(|output| !output.is_device())
        {
            return Err(live::Error::Refused(
                "a loopback needs devices as its input and output: `unbabble devices` lists them"
                    .into(),
            ));
        }
        let config = Config {
            gain_db: Some(*GAINS_DB.start()),
            slot: Some(0),
            feedback_guard: Some(false),
            ..config.clone()
        };
        let options = Options {
            realtime: true,
            ..Options::default()
        };
        let handle = Handle::default();
        let session = Session::start(config, &handle, options)?;
        let mut devices = Self { session, handle };
        devices.poll()?;
        devices.handle.send(Command::PauseLearning { on: true })?;
        let started = Instant::now();
        loop {
            let status = devices.poll()?;
            let flowing = status.state != State::Waiting && status.delay.resampler_ms > 0.0;
            // Servers change their block size as streams start.
            if flowing && status.frame > devices.handle.settings().map_or(0, settling_frames) {
                return Ok(devices);
            } else if !flowing && started.elapsed() > PATIENCE {
                let why = "the devices opened, but no audio flows: try a larger buffer";
                return Err(live::Error::Unavailable(why.into()));
            }
        }
    }

    /// The status a moment later. Unlike `run`, a measurement does not wait for a missing device.
    fn poll(&mut self) -> Result<Status, live::Error> {
        self.session.step()?;
        thread::sleep(POLL);
        let status = self.handle.status();
        let mut warnings = status.warnings.iter();
        match warnings.find(|warning| matches!(warning.kind, Trouble::Input | Trouble::Output)) {
            Some(warning) => Err(live::Error::Unavailable((warning.message).replacen(
                "waiting for",
                "cannot find",
                1,
            ))),
            None => Ok(status),
        }
    }

    fn sound(&mut self, settings: &Settings, seconds: f32, longest_s: f32) -> Result<Echo, Error> {
        let (rate_hz, slot_count) = (f64::from(settings.rate_hz), settings.slot_count());
        let frames = |seconds: f32| (f64::from(seconds) * rate_hz) as usize;
        let (from, to) = (frames(SETTLING_S), frames(SETTLING_S + seconds));
        let end = to + frames(longest_s);
        let mut rng = fastrand::Rng::with_seed(1);
        let noise = (0..end + frames(SPARE_S)).map(|_| NOISE_PEAK * (2.0 * rng.f32() - 1.0));
        let noise: Vec<f32> = noise.collect();
        let in_every_slot = |&x| std::iter::repeat_n(x, slot_count);
        let mut tap = self.handle.tap(SPARE_S)?;
        self.handle.play(Clip {
            slots: noise.iter().flat_map(in_every_slot).collect(),
            mixture: noise.clone(),
        })?;

        let (mut received, mut mics, mut slots) = (Vec::new(), Vec::new(), Vec::new());
        let (mut starts, mut settled) = (Vec::new(), None);
        let last = loop {
            let status = self.poll()?;
            tap.read(&mut mics, &mut slots)
                .ok_or(live::Error::NotRunning)?;
            received.extend(downmix(&slots, slot_count));
            let Some(position_s) = status.clip_position_s else {
                match starts.is_empty() {
                    true => continue,
                    false => return Err(held_up()),
                }
            };
            if starts.is_empty() {
                self.handle.send(Command::Gain {
                    slot: None,
                    db: 0.0,
                })?;
            }
            let position = (position_s * rate_hz).round() as usize;
            starts.push(received.len() as isize - position as isize);
            if position >= end {
                break status;
            } else if position >= from {
                settled.get_or_insert(status);
            }
        };
        self.handle.send(Command::Mute {
            slot: None,
            on: true,
        })?;
        // Where in the tap the clip began: exact at each poll that no block was rendered during.
        starts.sort_unstable();
        let start = starts[starts.len() / 2].saturating_add_unsigned(from);
        let received = received.get(start as usize..);
        let (Some(received), Some(settled), 0) = (received, settled, tap.lost_frames()) else {
            return Err(held_up());
        };
        Ok(Echo {
            sent: noise[from..to].to_vec(),
            received: received.to_vec(),
            statuses: [settled, last],
        })
    }
}

/// Until the streams have settled and the tap is no longer waiting for what `delay` holds back.
fn settling_frames(settings: Settings) -> u64 {
    ((1.5 * SETTLING_S + settings.delay_seconds) * settings.rate_hz as f32) as u64
}

fn held_up() -> Error {
    live::Error::Unavailable("the measurement was held up for seconds: try it again".into()).into()
}
