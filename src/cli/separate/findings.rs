//! Sums up the learner's reports for a person: who spoke, and which microphones were left out.

use std::collections::BTreeMap;

use super::tracks::Kind;
use crate::separator::{MicState, Report};

const FAULTS: [(MicState, &str); 3] = [
    (MicState::Dead, "gives digital silence"),
    (
        MicState::Noise,
        "carries noise that the other channels do not",
    ),
    (MicState::Copy, "is a copy of another channel"),
];

#[derive(Default)]
struct Talker {
    slot: usize,
    speaking_seconds: f64,
    /// When they last spoke.
    azimuth_deg: Option<f32>,
}

#[derive(Default)]
pub struct Findings {
    /// The file's channel for each mic.
    channels: Vec<usize>,
    rate_hz: u32,
    /// The time of the last report.
    seconds: f64,
    /// Time in which not every mic was dead.
    sound_seconds: f64,
    /// Time in which copies left only one mic.
    mono_seconds: f64,
    /// For each channel and kind of fault: when it began, and how long it lasted in all.
    faults: BTreeMap<(usize, &'static str), (f64, f64)>,
    talkers: BTreeMap<u32, Talker>,
}

impl Findings {
    pub fn new(channels: &[usize], rate_hz: u32) -> Self {
        Self {
            channels: channels.to_vec(),
            rate_hz,
            ..Self::default()
        }
    }

    pub fn add(&mut self, report: &Report) {
        let start = std::mem::replace(
            &mut self.seconds,
            report.frame as f64 / f64::from(self.rate_hz),
        );
        let span = self.seconds - start;
        for heard in &report.talkers {
            let talker = self.talkers.entry(heard.id).or_default();
            talker.slot = heard.slot;
            if heard.active {
                talker.speaking_seconds += span;
                talker.azimuth_deg = heard.azimuth_deg;
            }
        }
        let count = |state| report.mics.iter().filter(|mic| mic.state == state).count();
        // Silence on every channel is a gap in the recording, and no fault of a mic.
        if count(MicState::Dead) == self.channels.len() {
            return;
        }
        self.sound_seconds += span;
        if count(MicState::Good) == 1 && count(MicState::Copy) > 0 {
            self.mono_seconds += span;
        }
        for (mic, &channel) in report.mics.iter().zip(&self.channels) {
            if let Some((_, fault)) = FAULTS.iter().find(|(state, _)| *state == mic.state) {
                self.faults
                    .entry((channel, fault))
                    .or_insert((start, 0.0))
                    .1 += span;
            }
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        // A mic counts as good until it has been heard for a moment, so this is never all of the time.
        if self.talkers.is_empty() && self.sound_seconds < self.seconds / 2.0 {
            let why = "every microphone gives digital silence: check the mute switch, the recorder's \
                       permission to use the microphone, and --mics";
            return vec![why.into()];
        }
        if self.mono_seconds > self.sound_seconds / 2.0 {
            let why = "the channels are copies of one signal, so nothing can be separated: this is mono \
                       sound saved with more channels. Record the array's raw microphones";
            return vec![why.into()];
        }
        let fault = |(&(channel, fault), (start, total)): (&(usize, &str), &(f64, f64))| {
            format!(
                "channel {channel} {fault}, so it was left out for {total:.1} s, first at {start:.1} s"
            )
        };
        let nobody = self
            .talkers
            .is_empty()
            .then(|| "no talker was found".into());
        self.faults.iter().map(fault).chain(nobody).collect()
    }

    /// Who is on the track that holds these keys.
    pub fn describe(&self, kind: Kind, keys: &[u32]) -> String {
        let is_on_track = |&(id, talker): &(&u32, &Talker)| match kind {
            Kind::Talker => keys.contains(id),
            Kind::Slot => keys.contains(&(talker.slot as u32)),
        };
        let describe = |(id, talker): (&u32, &Talker)| {
            let direction = talker
                .azimuth_deg
                .map(|deg| format!(" at {deg:.0}°"))
                .unwrap_or_default();
            format!(
                "talker {id}{direction}, who speaks for {:.0} s",
                talker.speaking_seconds
            )
        };
        let talkers: Vec<_> = self
            .talkers
            .iter()
            .filter(is_on_track)
            .map(describe)
            .collect();
        if talkers.is_empty() {
            "no talker".into()
        } else {
            talkers.join("; ")
        }
    }
}
