//! A private PipeWire server, and microphones that can be plugged into it.

use std::fs;

use crate::harness::{Folder, Process, eventually};
use crate::{MICS, RATE};

pub const RESPEAKER: &str = "ReSpeaker 4 Mic Array (UAC1.0)";
/// Blocks and a margin that a busy machine can keep to.
pub const RELAXED: &str = "--buffer-ms 64 --margin-ms 130";

pub fn channel_map(channels: usize) -> String {
    let names: Vec<String> = (0..channels).map(|index| format!("AUX{index}")).collect();
    names.join(",")
}

pub struct Server<'a> {
    folder: &'a Folder,
    _script: Process,
}

impl<'a> Server<'a> {
    /// It has the 4-channel `array` and `speaker`, and the `tap` that hears both.
    pub fn start(folder: &'a Folder) -> Self {
        let _ = fs::remove_file(folder.path("server.pid"));
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/virtual-array.sh");
        let hold = "echo $VA_SERVER_PID >server.pid; exec sleep 600";
        let line = format!("VA_RATE={RATE} exec '{script}' {MICS} sh -c '{hold}'");
        let script = folder.shell(&line, "server.log");
        assert!(
            eventually(|| folder.text("server.pid").ends_with('\n')),
            "{}",
            script.log()
        );
        Self {
            folder,
            _script: script,
        }
    }

    pub fn crash(self) {
        self.folder
            .shell("kill -9 $(cat server.pid)", "kill.log")
            .ends_with(0);
    }

    /// Waits until the server has a port with this in its name.
    #[track_caller]
    pub fn has_port(&self, name: &str) {
        let line = format!("until pw-link -io | grep -c '{name}'; do sleep 0.05; done");
        self.folder.shell(&line, "ports.log").ends_with(0);
    }

    /// The source `mic`, which gives what is played into `air`. Dropping it unplugs it.
    pub fn plug(&self, name: &str, channels: usize) -> Process {
        let map = channel_map(channels);
        let both = format!("audio.channels={channels} audio.position=[{map}]");
        let line = format!(
            "exec pw-loopback -c {channels} --capture-props '{{media.class=Audio/Sink node.name=air {both}}}' \
             --playback-props '{{media.class=Audio/Source node.name=mic node.description=\"{name}\" {both}}}'"
        );
        let loopback = self.folder.shell(&line, "loopback.log");
        self.has_port(&format!("air:playback_AUX{}", channels - 1));
        loopback
    }

    pub fn play(&self, file: &str, channels: usize, target: &str) -> Process {
        let (map, stay) = (channel_map(channels), "-P '{node.dont-reconnect=true}'");
        let stay = if target == "air" { stay } else { "" };
        let line = format!("exec pw-play --target {target} {stay} --channel-map {map} {file}");
        self.folder.shell(&line, "play.log")
    }

    /// Records the array's channels and then the speaker's into `tap.wav`, until SIGINT.
    pub fn record_tap(&self) -> Process {
        let (channels, map) = (2 * MICS, channel_map(2 * MICS));
        let line = format!(
            "exec pw-record --target tap -P '{{stream.capture.sink=true}}' --format f32 --rate {RATE} \
             --channels {channels} --channel-map {map} tap.wav"
        );
        let recorder = self.folder.shell(&line, "record.log");
        self.has_port("pw-record:");
        recorder
    }
}

/// Where in `heard` these frames of `played` are, if they came through unchanged. Both are one channel.
pub fn locate(played: &[f32], heard: &[f32]) -> Option<usize> {
    let same = |window: &[f32]| window.iter().zip(played).all(|(a, b)| (a - b).abs() < 1e-6);
    heard.windows(played.len()).rposition(same)
}

/// How many frames the sum of `slots` lags behind `mic`, where `slots` starts with it and is longer.
pub fn lag(mic: &[f32], slots: &[f32], channels: usize) -> usize {
    // Differences whiten speech, which sharpens the peak.
    let whiten = |x: &[f32]| -> Vec<f32> { x.windows(2).map(|pair| pair[1] - pair[0]).collect() };
    let sum: Vec<f32> = slots
        .chunks_exact(channels)
        .map(|frame| frame.iter().sum())
        .collect();
    let (mic, sum) = (whiten(mic), whiten(&sum));
    let matches = sum
        .windows(mic.len())
        .map(|late| late.iter().zip(&mic).map(|(a, b)| a * b).sum::<f32>());
    matches
        .enumerate()
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .unwrap()
        .0
}
