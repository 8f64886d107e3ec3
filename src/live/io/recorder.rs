//! Records a file per talker, and the raw mics on request. No file is ever replaced.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tracing_subscriber::fmt::format;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};

use crate::files::{WriteError, Writer};
use crate::live::pipeline::Link;
use crate::live::pipeline::tap::Consumer;
use crate::live::sync::Flag;
use crate::live::{Error, Handle, Tap, Trouble, spawn};
use crate::separator::{Settings, Talker};

/// How long the disk may stall before audio is lost.
const QUEUE_S: f32 = 5.0;
/// Files are brought up to date this often.
const TICK: Duration = Duration::from_millis(100);
/// A talker is found only after their first words, so this much of an empty slot is kept for them.
const PRELUDE_S: usize = 3;
/// A talker who comes later than this gets a file that starts then, not hours of silence.
const LONGEST_PADDING_S: u64 = 600;

pub struct Recorder {
    stop: Arc<Flag>,
    thread: JoinHandle<Result<(), WriteError>>,
}

impl Recorder {
    pub fn start(
        folder: &Path,
        with_mics: bool,
        link: &Link,
        handle: &Handle,
    ) -> Result<Self, Error> {
        let stem = free_stem(folder).map_err(WriteError::at(folder))?;
        let take = Take::new(&stem, with_mics, &link.settings)?;
        let tap = link.tap(QUEUE_S, Consumer::LosslessOutput)?;
        tracing::info!("recording to {}-*.wav", stem.display());
        handle.warn(Trouble::Recording, None);
        handle.board().status.recording = Some(stem);

        let stop = Arc::<Flag>::default();
        let (stopped, handle) = (Arc::clone(&stop), handle.clone());
        let thread = spawn("recorder", move || {
            let outcome = take.record(tap, &stopped, &handle);
            handle.board().status.recording = None;
            let failure = outcome.as_ref().err();
            handle.warn(
                Trouble::Recording,
                failure.map(|error| format!("recording has stopped: {error}")),
            );
            outcome
        })?;
        Ok(Self { stop, thread })
    }

    pub fn has_ended(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn finish(self) -> Result<(), Error> {
        self.stop.set(true);
        self.thread.thread().unpark();
        Ok(self
            .thread
            .join()
            .map_err(|_| Error::Thread("recorder"))??)
    }
}

/// The time in UTC, made unlike the start of any name in a folder that can be written to.
fn free_stem(folder: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    tempfile::tempfile_in(folder)?;
    let mut time = String::new();
    SystemTime
        .format_time(&mut format::Writer::new(&mut time))
        .map_err(io::Error::other)?;
    let time = time
        .split('.')
        .next()
        .unwrap_or_default()
        .replace([':', '-'], "")
        + "Z";
    let names = fs::read_dir(folder)?
        .flatten()
        .map(|entry| entry.file_name());
    let taken: Vec<_> = names
        .filter(|name| name.to_string_lossy().starts_with(&time))
        .collect();
    let mut stems = (1..).map(|take| {
        if take == 1 {
            time.clone()
        } else {
            format!("{time}.{take}")
        }
    });
    let is_free = |stem: &String| {
        !taken
            .iter()
            .any(|name| name.to_string_lossy().starts_with(stem))
    };
    Ok(folder.join(stems.find(is_free).unwrap_or_default()))
}

/// The files of one recording.
struct Take {
    stem: PathBuf,
    rate_hz: u32,
    frames: u64,
    mics: Option<Writer>,
    talkers: BTreeMap<u32, Writer>,
    /// For each slot, its latest samples that belong to nobody.
    preludes: Vec<VecDeque<f32>>,
}

impl Take {
    fn new(stem: &Path, with_mics: bool, settings: &Settings) -> Result<Self, WriteError> {
        let mut take = Self {
            stem: stem.to_owned(),
            rate_hz: settings.rate_hz,
            frames: 0,
            mics: None,
            talkers: BTreeMap::new(),
            preludes: vec![VecDeque::new(); settings.slot_count()],
        };
        take.mics = with_mics
            .then(|| take.create("mics", settings.mics))
            .transpose()?;
        Ok(take)
    }

    fn create(&self, name: &str, channels: usize) -> Result<Writer, WriteError> {
        let mut path = self.stem.clone().into_os_string();
        path.push(format!("-{name}.wav"));
        Writer::create(path, channels, self.rate_hz)
    }

    fn record(mut self, mut tap: Tap, stop: &Flag, handle: &Handle) -> Result<(), WriteError> {
        let (mut mics, mut slots) = (Vec::new(), Vec::new());
        let mut stopping = false;
        while !stopping {
            thread::park_timeout(TICK);
            stopping = stop.get() | tap.read(&mut mics, &mut slots).is_none();
            let talkers = handle.board().status.talkers.clone();
            self.write(&mics, &slots, &talkers)?;
        }
        let mut files = self.mics.into_iter().chain(self.talkers.into_values());
        files.try_for_each(Writer::finish)
    }

    fn write(&mut self, mics: &[f32], slots: &[f32], talkers: &[Talker]) -> Result<(), WriteError> {
        if slots.is_empty() {
            return Ok(());
        }
        if let Some(file) = &mut self.mics {
            file.write(mics).and_then(|()| file.flush())?;
        }
        // Ids are never used again, so whoever has lost their slot has finished.
        self.talkers
            .retain(|id, _| talkers.iter().any(|talker| talker.id == *id));
        let width = self.preludes.len();
        self.frames += (slots.len() / width) as u64;
        for slot in 0..width {
            self.preludes[slot].extend(slots.iter().skip(slot).step_by(width));
            let Some(talker) = talkers.iter().find(|talker| talker.slot == slot) else {
                let prelude = &mut self.preludes[slot];
                prelude.drain(
                    ..prelude
                        .len()
                        .saturating_sub(PRELUDE_S * self.rate_hz as usize),
                );
                continue;
            };
            let samples: Vec<f32> = self.preludes[slot].drain(..).collect();
            let mut file = match self.talkers.remove(&talker.id) {
                Some(file) => file,
                None => self.welcome(talker.id, self.frames - samples.len() as u64)?,
            };
            file.write(&samples).and_then(|()| file.flush())?;
            self.talkers.insert(talker.id, file);
        }
        Ok(())
    }

    /// A file whose next sample is the recording's frame `start`.
    fn welcome(&self, id: u32, start: u64) -> Result<Writer, WriteError> {
        let rate_hz = u64::from(self.rate_hz);
        let (name, padding) = match start / rate_hz {
            late_s if late_s > LONGEST_PADDING_S => {
                (format!("talker-{id}-from-{late_s}s"), start % rate_hz)
            }
            _ => (format!("talker-{id}"), start),
        };
        let mut file = self.create(&name, 1)?;
        let second = vec![0.0; self.rate_hz as usize];
        while file.frames() < padding {
            file.write(&second[..(padding - file.frames()).min(rate_hz) as usize])?;
        }
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::Reader;

    fn talker(id: u32, slot: usize) -> Talker {
        Talker {
            id,
            slot,
            active: true,
            level_db: 0.0,
            azimuth_deg: None,
            learning: false,
        }
    }

    #[test]
    fn files_go_by_talker_and_line_up_with_the_start() {
        let folder = tempfile::tempdir().unwrap();
        let mut take = Take::new(&folder.path().join("t"), false, &Settings::new(2, 8000)).unwrap();
        let second = |value: f32| [value, -value].repeat(8000);
        for value in 1..=4 {
            take.write(&[], &second(value as f32), &[talker(1, 0)])
                .unwrap();
        }
        take.write(&[], &second(5.0), &[talker(1, 0), talker(2, 1)])
            .unwrap();
        take.write(&[], &second(6.0), &[talker(3, 0), talker(2, 1)])
            .unwrap();
        take.frames += 8000 * 3600;
        take.write(&[], &second(7.0), &[talker(4, 0)]).unwrap();

        let seconds = |name: &str| -> Vec<f32> {
            let mut file =
                Reader::open(folder.path().join(format!("t-talker-{name}.wav"))).unwrap();
            file.read_to_end()
                .unwrap()
                .into_iter()
                .step_by(8000)
                .collect()
        };
        assert_eq!(seconds("1"), [1.0, 2.0, 3.0, 4.0, 5.0]);
        assert_eq!(seconds("2"), [0.0, -2.0, -3.0, -4.0, -5.0, -6.0]);
        assert_eq!(seconds("3"), [0.0, 0.0, 0.0, 0.0, 0.0, 6.0]);
        assert_eq!(seconds("4-from-3606s"), [7.0]);
    }

    #[test]
    fn recordings_in_one_second_get_names_of_their_own() {
        let folder = tempfile::tempdir().unwrap();
        for _ in 0..12 {
            Take::new(
                &free_stem(folder.path()).unwrap(),
                true,
                &Settings::new(2, 8000),
            )
            .unwrap();
        }
        assert_eq!(folder.path().read_dir().unwrap().count(), 12);
    }
}
