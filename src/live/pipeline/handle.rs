//! Watches and steers a live run from any thread. No audio thread touches its lock.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender, TrySendError, bounded};
use parking_lot::{Mutex, MutexGuard};
use serde::Deserialize;

use super::Link;
use super::learner_thread::LearnerCommand;
use super::render_thread::RenderCommand;
use super::tap::Consumer;
use crate::config::GAINS_DB;
use crate::live::io::recorder::Recorder;
use crate::live::metrics::Totals;
use crate::live::sync::now_s;
use crate::live::{
    BlockTimes, Clip, Delay, Dropouts, Error, Fader, State, Status, Tap, Trouble, Warning,
};
use crate::separator::{Filters, Report, Settings};

/// A device that has been quiet for this long is not running.
const STALE_S: f64 = 1.0;
const QUEUED_REPORTS: usize = 256;

/// Something for a live run to do. On the playback device each acts without a click.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case", deny_unknown_fields)]
#[allow(missing_docs)]
pub enum Command {
    /// Play one slot alone, or all of them.
    Solo { slot: Option<usize> },
    /// Play the plain microphone instead, as loud as the slots would be.
    Mixture { on: bool },
    /// Silence one slot, or everything.
    Mute { slot: Option<usize>, on: bool },
    /// Set the gain of one slot, or of everything, which also undoes the turning down after a howl.
    Gain { slot: Option<usize>, db: f32 },
    /// Switch the post-filter, for every output.
    Suppress { on: bool },
    /// Forget every talker.
    Forget,
    /// Start or stop recording, where [`Handle::record_to`] has said.
    Record { on: bool },
    /// Have the learner ignore what it hears. It does so by itself while a clip plays.
    PauseLearning { on: bool },
}

/// What is shared. The fields of `status` that no meter gives are kept up to date there.
#[derive(Default)]
pub struct Board {
    pub link: Option<Link>,
    pub status: Status,
    pub filters: Option<Arc<Filters>>,
    warnings: BTreeMap<Trouble, String>,
    subscribers: Vec<Sender<Report>>,
}

/// Has a lock of its own, because starting and stopping wait for the disk.
#[derive(Default)]
struct Recording {
    wanted: bool,
    folder: Option<PathBuf>,
    with_mics: bool,
    recorder: Option<Recorder>,
}

/// A cheap, cloneable handle on a live run. It outlives pipelines and devices, so make it first.
#[derive(Clone, Default)]
pub struct Handle {
    board: Arc<Mutex<Board>>,
    recording: Arc<Mutex<Recording>>,
    pub(in crate::live) totals: Arc<Totals>,
}

impl Handle {
    /// Everything about the run now.
    pub fn status(&self) -> Status {
        let board = self.board();
        let warning = |(&kind, message): (_, &String)| Warning {
            kind,
            message: message.clone(),
        };
        let mut status = Status {
            dropouts: Dropouts::new(&self.totals),
            reconnects: self.totals.reconnects.get(),
            howls: self.totals.howls.get(),
            warnings: board.warnings.iter().map(warning).collect(),
            ..board.status.clone()
        };
        let Some(Link {
            metrics, settings, ..
        }) = &board.link
        else {
            return status;
        };
        let fresh = |at_s: f64| at_s > 0.0 && now_s() - at_s < STALE_S;
        if !fresh(metrics.captured_at_s.get()) {
            status
                .talkers
                .iter_mut()
                .for_each(|talker| talker.active = false);
        } else if status.talkers.is_empty() {
            status.state = State::Listening;
        } else {
            status.state = State::Separating;
        }
        let clip_frames = metrics.clip_position.get().checked_sub(1);
        Status {
            positions_m: settings.positions_m.clone(),
            slots: settings.slot_count(),
            frame: metrics.rendered.get(),
            delay: Delay::new(metrics, fresh(metrics.played_at_s.get())),
            block_times: BlockTimes::new(metrics),
            drift_ppm: metrics.drift_ppm.get(),
            realtime: metrics.realtime.get(),
            clip_position_s: clip_frames.map(|frames| frames as f64 / f64::from(settings.rate_hz)),
            turned_down_db: metrics.turned_down_db.get(),
            ..status
        }
    }

    /// Carries a command out, within a block of audio. Only stopping a recording takes long.
    pub fn send(&self, command: Command) -> Result<(), Error> {
        if let Command::Record { on } = command {
            return self.record(on);
        }
        let mut board = self.board();
        let Board { link, status, .. } = &mut *board;
        let link = link.as_ref().ok_or(Error::NotRunning)?;
        match command {
            Command::Solo { slot } => {
                fader(status, slot)?;
                status.mix.solo = slot;
            }
            Command::Mixture { on } => status.mix.mixture = on,
            Command::Mute { slot, on } => fader(status, slot)?.muted = on,
            Command::Gain { db, .. } if !GAINS_DB.contains(&db) => {
                let (least, most) = GAINS_DB.into_inner();
                return Err(Error::Refused(format!(
                    "the gain must be {least} to {most} dB, not {db}"
                )));
            }
            Command::Gain { slot, db } => {
                fader(status, slot)?.gain_db = db;
                if slot.is_none() {
                    link.order(RenderCommand::TurnUp)?;
                }
            }
            Command::Suppress { on } => {
                status.suppress = on;
                link.order(RenderCommand::Suppress(on))?;
            }
            Command::Forget => link.teach(LearnerCommand::Forget)?,
            Command::PauseLearning { on } => status.learning_paused = on,
            Command::Record { .. } => {}
        }
        link.order(RenderCommand::Mix(status.mix.clone()))
    }

    /// Plays a clip on the playback device in place of the live sound, and pauses learning meanwhile.
    /// It replaces any clip that is playing, so an empty one goes back to the live sound.
    pub fn play(&self, clip: Clip) -> Result<(), Error> {
        let link = self.link()?;
        let slots = link.settings.slot_count();
        let finite = clip
            .mixture
            .iter()
            .chain(&clip.slots)
            .all(|x| x.is_finite());
        if clip.slots.len() != clip.mixture.len() * slots || !finite {
            let rule =
                format!("a clip needs {slots} finite slot samples for each of the mixture's");
            return Err(Error::Refused(rule));
        }
        link.order(RenderCommand::Clip(clip))
    }

    /// The settings that the present pipeline was started with.
    pub fn settings(&self) -> Option<Settings> {
        self.link().ok().map(|link| link.settings)
    }

    /// The newest filters, which fit a renderer made with [`settings`](Self::settings).
    pub fn filters(&self) -> Option<Arc<Filters>> {
        self.board().filters.clone()
    }

    /// A copy of the audio from now on, with room for `seconds` (0.1 to 60) between reads. It ends with
    /// the pipeline; ask again then. A pipeline serves 32 taps, and one more would end at once.
    pub fn tap(&self, seconds: f32) -> Result<Tap, Error> {
        let seconds = if seconds > 0.1 {
            seconds.min(60.0)
        } else {
            0.1
        };
        self.link()?.tap(seconds, Consumer::Watcher)
    }

    /// Every report from now on, of this pipeline and later ones. A slow reader misses some.
    pub fn reports(&self) -> Receiver<Report> {
        let (sender, receiver) = bounded(QUEUED_REPORTS);
        self.board().subscribers.push(sender);
        receiver
    }

    /// Says where the next recording goes (by default into `recordings`), and if it has the raw mics.
    pub fn record_to(&self, folder: Option<PathBuf>, with_mics: bool) {
        let mut recording = self.recording.lock();
        (recording.folder, recording.with_mics) = (folder, with_mics);
    }

    fn record(&self, on: bool) -> Result<(), Error> {
        self.recording.lock().wanted = on;
        self.board().status.recording_wanted = on;
        if on {
            self.resume_recording()
        } else {
            self.end_recording()
        }
    }

    /// Starts a recorder if one is wanted and there is audio for it.
    pub(in crate::live) fn resume_recording(&self) -> Result<(), Error> {
        let mut recording = self.recording.lock();
        recording.recorder.take_if(|recorder| recorder.has_ended());
        if let (Ok(link), true, None) = (self.link(), recording.wanted, &recording.recorder) {
            let folder = recording.folder.clone().unwrap_or("recordings".into());
            let started = Recorder::start(&folder, recording.with_mics, &link, self);
            recording.wanted = started.is_ok();
            recording.recorder = Some(started?);
        }
        Ok(())
    }

    /// Completes the files. A recording that is still wanted goes on with the next pipeline.
    pub(in crate::live) fn end_recording(&self) -> Result<(), Error> {
        self.recording
            .lock()
            .recorder
            .take()
            .map_or(Ok(()), Recorder::finish)
    }

    pub(in crate::live) fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock()
    }

    pub(in crate::live) fn link(&self) -> Result<Link, Error> {
        self.board().link.clone().ok_or(Error::NotRunning)
    }

    pub(in crate::live) fn publish(&self, report: Report) {
        let mut board = self.board();
        board.subscribers.retain(|subscriber| {
            !matches!(
                subscriber.try_send(report.clone()),
                Err(TrySendError::Disconnected(_))
            )
        });
        (board.status.mics, board.status.talkers) = (report.mics, report.talkers);
    }

    /// Sets or clears a warning, and logs it if it is news.
    pub(in crate::live) fn warn(&self, kind: Trouble, message: Option<String>) {
        let Some(message) = message else {
            self.board().warnings.remove(&kind);
            return;
        };
        let before = self.board().warnings.insert(kind, message.clone());
        if before.as_ref() != Some(&message) {
            tracing::warn!(kind = format!("{kind:?}").to_lowercase(), "{message}");
        }
    }
}

fn fader(status: &mut Status, slot: Option<usize>) -> Result<&mut Fader, Error> {
    let Some(slot) = slot else {
        return Ok(&mut status.mix.master);
    };
    let slots = status.mix.slots.len();
    let refusal = || {
        Error::Refused(format!(
            "there are {slots} slots, counted from 0, so no slot {slot}"
        ))
    };
    status.mix.slots.get_mut(slot).ok_or_else(refusal)
}
