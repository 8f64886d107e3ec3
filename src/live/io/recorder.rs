//! Records a file per talker, one of what no talker gets, and the raw mics on request.
//!
//! The unassigned file is a working mic less the talkers' files, so whatever is heard is in some file,
//! however the separator fares.

use std::collections::VecDeque;
use std::path::PathBuf;

use super::take::Take;
use super::working_mic::{FRAME_S, WorkingMic};
use crate::dsp::levels::Levels;
use crate::live::error::Error;
use crate::live::pipeline::Handle;
use crate::live::pipeline::board::Board;
use crate::live::pipeline::sink::Sink;
use crate::live::status::Trouble;
use crate::separator::{Assignment, Settings};

const UNASSIGNED: &str = "unassigned";
/// A talker is found only after their first words, so this much of a slot without one is kept for them.
const PRELUDE_S: usize = 3;
/// Speech is this many times the noise floor (9 dB), which rises by this factor a second (1.5 dB).
const OVER_FLOOR: f32 = 8.0;
const FLOOR_RISE_PER_S: f32 = 1.41;
/// This much unassigned speech is more than first words, and other sound undoes it at this pace.
const WARNING_S: f32 = 3.0;
const RECOVERY: f32 = 0.25;

impl Handle {
    /// Says where the next recording goes (by default into `recordings`), and if it has the raw mics.
    pub fn record_to(&self, folder: Option<PathBuf>, with_mics: bool) {
        let folder = folder.unwrap_or("recordings".into());
        self.recording.lock().recorder = Some(Box::new(move |settings, board| {
            board.warn(Trouble::Deleted, None);
            let recorder = Recorder::new(folder.clone(), with_mics, settings, board)?;
            board.lock().recording = Some(recorder.take.stem.clone());
            Ok(Box::new(recorder))
        }));
    }
}

struct Recorder {
    take: Take,
    folder: PathBuf,
    with_mics: bool,
    settings: Settings,
    board: Board,
    frames: u64,
    has_talker: bool,
    /// For each slot, its latest samples that belong to nobody.
    preludes: Vec<VecDeque<f32>>,
    working_mic: WorkingMic,
    noise_floor: f32,
    unassigned_speech_s: f32,
}

impl Recorder {
    fn new(
        folder: PathBuf,
        with_mics: bool,
        settings: &Settings,
        board: &Board,
    ) -> Result<Self, Error> {
        let mut take = Take::new(&folder, settings.rate_hz)?;
        take.write((UNASSIGNED, 1), 0, &[])?;
        if with_mics {
            take.write(("mics", settings.mics), 0, &[])?;
        }
        tracing::info!("recording to {}-*.wav", take.stem.display());
        Ok(Self {
            take,
            folder,
            with_mics,
            settings: settings.clone(),
            board: board.clone(),
            frames: 0,
            has_talker: false,
            preludes: vec![VecDeque::new(); settings.slot_count()],
            working_mic: WorkingMic::new(settings),
            noise_floor: f32::INFINITY,
            unassigned_speech_s: 0.0,
        })
    }

    /// Goes on in new files. What was deleted stays deleted, and what was moved is complete.
    fn start_again(&mut self) -> Result<(), Error> {
        let next = Self::new(
            self.folder.clone(),
            self.with_mics,
            &self.settings,
            &self.board,
        )?;
        self.hand_over(Some(next.take.stem.clone()));
        let message = format!(
            "the recording's files in {} were deleted or moved, so it goes on in new ones",
            self.folder.display()
        );
        self.board.warn(Trouble::Deleted, Some(message));
        // The new take may have the old one's name.
        std::mem::take(&mut std::mem::replace(self, next).take.stem);
        Ok(())
    }

    /// Changes the name in the status, unless a later recording's stands there.
    fn hand_over(&self, stem: Option<PathBuf>) {
        let mut board = self.board.lock();
        if board.recording.as_ref() == Some(&self.take.stem) {
            board.recording = stem;
        }
    }

    /// Warns while the unassigned file has most of the speech.
    fn watch(&mut self, mixture: &[f32], unassigned: &[f32]) {
        let length = (FRAME_S * self.settings.rate_hz as f32) as usize;
        let variance = |samples: &[f32]| Levels::new(samples, 1).variances[0];
        for (mixture, unassigned) in mixture.chunks(length).zip(unassigned.chunks(length)) {
            let (power, seconds) = (
                variance(mixture),
                FRAME_S * mixture.len() as f32 / length as f32,
            );
            if mixture.len() == length && power > 0.0 {
                self.noise_floor = power.min(self.noise_floor * FLOOR_RISE_PER_S.powf(seconds));
            }
            let counts =
                power > OVER_FLOOR * self.noise_floor && variance(unassigned) > power / 2.0;
            let change = if counts { seconds } else { -RECOVERY * seconds };
            self.unassigned_speech_s =
                (self.unassigned_speech_s + change).clamp(0.0, 2.0 * WARNING_S);
        }
        if self.unassigned_speech_s > WARNING_S {
            let path = self.take.path(UNASSIGNED);
            let message = format!(
                "speech that no talker gets is going into {}",
                path.display()
            );
            self.board.warn(Trouble::Unassigned, Some(message));
        } else if self.unassigned_speech_s == 0.0 {
            self.board.warn(Trouble::Unassigned, None);
        }
    }
}

impl Sink for Recorder {
    fn write(&mut self, mics: &[f32], slots: &[f32], assignment: &Assignment) -> Result<(), Error> {
        if !self.take.is_in_place() {
            self.start_again()?;
        }
        if self.with_mics {
            (self.take).write(("mics", self.settings.mics), self.frames, mics)?;
        }
        let mixture = self.working_mic.follow(mics, assignment.reference);
        let (mut unassigned, width) = (mixture.clone(), self.preludes.len());
        for (slot, prelude) in self.preludes.iter_mut().enumerate() {
            let samples = slots.chunks_exact(width).map(|frame| frame[slot]);
            let Some(id) = assignment.talkers[slot] else {
                prelude.extend(samples);
                let longest = PRELUDE_S * self.settings.rate_hz as usize;
                prelude.drain(..prelude.len().saturating_sub(longest));
                continue;
            };
            let name = format!("talker-{id}");
            // For someone who is back, it holds everyone else too.
            if self.take.has(&name) {
                prelude.clear();
            }
            let at = self.frames - prelude.len() as u64;
            let track: Vec<f32> = prelude.drain(..).chain(samples.clone()).collect();
            self.take.write((&name, 1), at, &track)?;
            (unassigned.iter_mut().zip(samples)).for_each(|(rest, sample)| *rest -= sample);
            self.has_talker = true;
        }
        self.take.write((UNASSIGNED, 1), self.frames, &unassigned)?;
        self.frames += mixture.len() as u64;
        self.watch(&mixture, &unassigned);
        Ok(self.take.close_idle(self.frames)?)
    }

    fn finish(mut self: Box<Self>) -> Result<(), Error> {
        if !self.has_talker && self.frames > 0 {
            let path = self.take.path(UNASSIGNED);
            tracing::warn!(
                "no talker was found: what was heard is in {}",
                path.display()
            );
        }
        Ok(self.take.finish()?)
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.hand_over(None);
        if self.board.lock().recording.is_none() {
            self.board.warn(Trouble::Unassigned, None);
            self.board.warn(Trouble::Deleted, None);
        }
    }
}
