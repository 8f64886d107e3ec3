//! A measurement without hardware: a thread plays the part of a sound card.

use std::thread;
use std::time::{Duration, Instant};

use super::correlate::round_trip;
use super::measurement::{Error, Measurement, SEARCH_S, SETTLING_S, check_seconds, downmix};
use crate::config::Config;
use crate::live::devices::USUAL_BUFFER_MS;
use crate::live::priority::{Role, promote};
use crate::live::{self, Capture, Handle, Options, Pipeline, PlaybackFormat};
use crate::room::{Room, Scene, circle, voice};
use crate::separator::Settings;

const USUAL_CHANNELS: usize = 4;
const USUAL_RATE_HZ: u32 = 48_000;
/// The conversation repeats after this long.
const LONGEST_CONVERSATION_S: f32 = 30.0;

/// What these mics hear of two people who talk at once, for 30 s at most.
pub fn conversation(settings: &Settings, seconds: f32) -> Vec<f32> {
    let positions_m = (settings.positions_m.clone()).unwrap_or(circle(settings.mics, 0.04));
    let room = Room::new(&positions_m, 0.3, settings.rate_hz);
    let mut scene = Scene::new(room.clone(), 1);
    for (index, azimuth_deg) in [40.0, 160.0].into_iter().enumerate() {
        scene.add_talker(voice(index, settings.rate_hz), room.seat(azimuth_deg, 1.2));
    }
    let frames = seconds.min(LONGEST_CONVERSATION_S) * settings.rate_hz as f32;
    scene.render(frames as usize).mix
}

/// Separates a simulated conversation in real time, and finds the first mic's sound in what is played.
///
/// The config gives the input's shape (by default four mics at 48 kHz), the buffer, the margin and how
/// to separate. The simulated card plays at the input's rate and has no delay beyond its blocks.
pub fn simulated(config: &Config, seconds: f32) -> Result<Measurement, Error> {
    check_seconds(seconds)?;
    let settings = settings(config).map_err(live::Error::from)?;
    let (rate_hz, lanes) = (settings.rate_hz, settings.slot_count());
    let buffer_ms = config.buffer_ms.unwrap_or(USUAL_BUFFER_MS);
    let frames = |seconds: f32| (seconds * rate_hz as f32).round() as usize;
    let margin = config.margin_ms.map(|ms| Duration::from_secs_f32(ms / 1e3));
    // Long enough for the last of the signal to come out.
    let tail_s = settings.delay_seconds + (0.003 * buffer_ms + 0.05);
    let tail_s = tail_s + margin.unwrap_or_default().as_secs_f32();
    let heard = conversation(&settings, SETTLING_S + seconds + tail_s);
    let block = frames(buffer_ms / 1e3);
    let mut card = Card::start(&settings, &heard, block)?;
    let format = PlaybackFormat {
        channels: lanes,
        rate_hz,
        margin,
    };
    let mut playback = card.pipeline.playback(format, false)?;

    // The first block is played from the moment at which the first one has been captured.
    let (mut played, mut samples) = (vec![0.0; block], vec![0.0; block * lanes]);
    let (from, to) = (frames(SETTLING_S), frames(SETTLING_S + seconds));
    let end = to + frames(tail_s);
    played.reserve(end + block);
    let mut run_until = |card: &mut Card, end: usize| {
        let missed = card.run(|| {
            playback.pull(&mut samples, |sample| sample);
            played.extend(downmix(&samples, lanes));
            played.len() < end
        });
        missed.map(|missed| (card.handle.status(), missed))
    };
    let (settled, _) = run_until(&mut card, from)?;
    let (mut last, missed) = run_until(&mut card, end)?;
    last.dropouts.input += missed;
    card.pipeline.check()?;
    card.pipeline.finish()?;

    let first_mic = heard.iter().step_by(settings.mics).cycle();
    let sent: Vec<f32> = first_mic.take(to).skip(from).copied().collect();
    let longest_s = SEARCH_S + settings.delay_seconds;
    let found = round_trip(&sent, &played[from..], rate_hz, longest_s);
    let statuses = [settled, last];
    Ok(Measurement::new(
        &settings,
        (seconds, buffer_ms),
        statuses,
        found,
    ))
}

fn settings(config: &Config) -> Result<Settings, crate::config::Invalid> {
    config.validate()?;
    let array = config.preset()?;
    let named = config.mics.iter().flatten().max().map(|mic| mic + 1);
    let channels = (config.channels.or(array.map(|array| array.channels))).or(named);
    let rate_hz = config.rate.or(array.map(|array| array.rate_hz));
    let channels = channels.unwrap_or(USUAL_CHANNELS);
    Ok((config.settings(array, channels, rate_hz.unwrap_or(USUAL_RATE_HZ))?).1)
}

/// A pipeline whose input is a recording that repeats, a block at a time by the clock.
pub(super) struct Card<'a> {
    pipeline: Pipeline,
    pub handle: Handle,
    capture: Capture,
    heard: std::iter::Cycle<std::slice::Iter<'a, f32>>,
    block: Vec<f32>,
    period: Duration,
    due: Instant,
}

impl<'a> Card<'a> {
    pub fn start(settings: &Settings, heard: &'a [f32], frames: usize) -> Result<Self, Error> {
        let handle = Handle::default();
        let options = Options {
            realtime: true,
            ..Options::default()
        };
        let pipeline = Pipeline::start(settings, &handle, options)?;
        let mics: Vec<usize> = (0..settings.mics).collect();
        Ok(Self {
            capture: pipeline.capture(mics.len(), &mics)?,
            pipeline,
            handle,
            heard: heard.iter().cycle(),
            block: vec![0.0; frames * mics.len()],
            period: Duration::from_secs_f64(frames as f64 / f64::from(settings.rate_hz)),
            due: Instant::now(),
        })
    }

    /// Captures blocks on a thread like a device's, and calls `go_on` after each until that says false.
    /// Counts the times that it fell a whole block behind, when a real card would have lost audio.
    pub fn run(&mut self, mut go_on: impl FnMut() -> bool + Send) -> Result<u64, Error> {
        let callbacks = || {
            promote(Role::Callback);
            let (mut missed, mut behind) = (0, true);
            loop {
                (self.block.iter_mut().zip(&mut self.heard)).for_each(|(to, from)| *to = *from);
                self.due += self.period;
                thread::sleep(self.due.saturating_duration_since(Instant::now()));
                let was_behind = std::mem::replace(&mut behind, self.due.elapsed() > self.period);
                missed += u64::from(behind && !was_behind);
                self.capture.push(&self.block, |sample| sample);
                if !go_on() {
                    return missed;
                }
            }
        };
        let missed = thread::scope(|scope| scope.spawn(callbacks).join());
        Ok(missed.map_err(|_| live::Error::Thread("card"))?)
    }
}
