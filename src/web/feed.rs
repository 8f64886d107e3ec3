//! The thread that reads the pipeline's audio and prepares the streams. It never waits for a client.

use std::sync::Weak;
use std::thread;
use std::time::Duration;

use axum::extract::ws::Utf8Bytes;
use serde_json::json;

use super::replay::{self, ReplayBuffer};
use super::shared::Shared;
use super::spectra::Analyser;
use crate::live::{Clip, Mixer, Tap};

const TICK: Duration = Duration::from_millis(33);
const TICKS_PER_STATE: usize = 3;
const TAP_S: f32 = 2.0;
const STEREO: usize = 2;

/// Follows one pipeline after another, for as long as the server exists.
pub(super) fn run(shared: &Weak<Shared>) {
    let mut feed: Option<Feed> = None;
    for tick in (0..TICKS_PER_STATE).cycle() {
        let Some(shared) = shared.upgrade() else {
            return;
        };
        if feed.as_mut().and_then(|feed| feed.step(&shared)).is_none() {
            feed = shared.handle.tap(TAP_S).ok().map(Feed::new);
            shared.begin(
                feed.as_ref()
                    .map(|feed| ReplayBuffer::new(feed.tap.settings())),
            );
        }
        if tick == 0 {
            shared.broadcast_state();
        }
        thread::sleep(TICK);
    }
}

struct Feed {
    tap: Tap,
    mixer: Mixer,
    analyser: Analyser,
    mix_format: Utf8Bytes,
    tracks_format: Utf8Bytes,
    spectra_format: Utf8Bytes,
}

impl Feed {
    fn new(tap: Tap) -> Self {
        let (rate_hz, slots) = (tap.settings().rate_hz, tap.settings().slot_count());
        let pcm_format = |channels: usize| json!({ "type": "format", "encoding": "s16le", "rate_hz": rate_hz, "channels": channels });
        let analyser = Analyser::new(rate_hz, 1 + slots);
        Self {
            tap,
            mixer: Mixer::new(slots, STEREO, rate_hz),
            mix_format: pcm_format(STEREO).to_string().into(),
            tracks_format: pcm_format(1 + slots).to_string().into(),
            spectra_format: analyser.format().to_string().into(),
            analyser,
        }
    }

    /// Passes on all that has come. `None` once the pipeline has ended.
    fn step(&mut self, shared: &Shared) -> Option<()> {
        let (mut mics, mut slots) = (Vec::new(), Vec::new());
        let status = shared.handle.status();
        // Locked first, so that no erasure comes between reading audio and keeping it.
        let mut buffer = shared.buffer.lock();
        let frames = self.tap.read(&mut mics, &mut slots)?;
        let mut mixture = replay::mixture(&mics, self.tap.settings().mics, &status);
        buffer.as_mut()?.pass(&mics, &mut mixture, &mut slots);
        drop(buffer);

        if shared.mix.has_clients() {
            let mut stereo = vec![0.0; STEREO * frames];
            self.mixer.set(&status.mix);
            self.mixer.process(&mixture, &slots, 1.0, &mut stereo);
            shared.mix.send_bytes(&self.mix_format, pcm(&stereo));
        }
        let tracks = replay::tracks(&Clip { mixture, slots });
        if shared.tracks.has_clients() {
            shared.tracks.send_bytes(&self.tracks_format, pcm(&tracks));
        }
        if shared.events.has_clients() {
            let columns = self.analyser.process(&tracks);
            shared.events.send_bytes(&self.spectra_format, columns);
        }
        Some(())
    }
}

/// The cast saturates, so nothing wraps.
fn pcm(samples: &[f32]) -> Vec<u8> {
    let bytes = |sample: &f32| ((sample * 32768.0).round() as i16).to_le_bytes();
    samples.iter().flat_map(bytes).collect()
}
