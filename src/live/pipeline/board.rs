//! The state of a live run that outlives pipelines and devices. No audio thread touches its lock.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender, TrySendError, bounded};
use parking_lot::{Mutex, MutexGuard};

use super::link::Link;
use crate::live::error::Error;
use crate::live::metrics::Totals;
use crate::live::playback::Mix;
use crate::live::status::{
    BlockTimes, Delay, Dropouts, Load, Port, State, Status, Trouble, Warning,
};
use crate::live::sync::now_s;
use crate::separator::{Filters, Report};

/// A device that has been quiet for this long is not running.
const STALE_S: f64 = 1.0;
const QUEUED_REPORTS: usize = 256;

#[derive(Clone, Default)]
pub struct Board {
    entries: Arc<Mutex<Entries>>,
    pub totals: Arc<Totals>,
}

#[derive(Default)]
pub struct Entries {
    pub link: Option<Link>,
    pub devices: Devices,
    pub controls: Controls,
    pub report: Report,
    pub filters: Option<Arc<Filters>>,
    pub load: Load,
    /// How the names of the files that are being recorded begin.
    pub recording: Option<PathBuf>,
    warnings: BTreeMap<Trouble, String>,
    subscribers: Vec<Sender<Report>>,
}

/// What the pipeline is attached to.
#[derive(Default)]
pub struct Devices {
    pub input: Option<Port>,
    pub output: Option<Port>,
    pub mic_channels: Vec<usize>,
    /// The preset's name.
    pub array: Option<String>,
    /// Why that array's mics would be silent while its other channels are not, and the fix.
    pub silence_advice: Option<String>,
}

/// What commands have set.
#[derive(Default)]
pub struct Controls {
    pub mix: Mix,
    pub suppress: bool,
    pub learning_paused: bool,
    pub record: bool,
}

impl Board {
    pub fn lock(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock()
    }

    pub fn link(&self) -> Result<Link, Error> {
        self.lock().link.clone().ok_or(Error::NotRunning)
    }

    /// The frames that the present pipeline has been given.
    pub fn captured(&self) -> u64 {
        self.link()
            .map_or(0, |link| link.metrics.input.frames.get())
    }

    pub fn status(&self) -> Status {
        let board = self.lock();
        let (devices, controls) = (&board.devices, &board.controls);
        let warnings = board.warnings.clone().into_iter();
        let mut status = Status {
            input: devices.input.clone(),
            output: devices.output.clone(),
            array: devices.array.clone(),
            mic_channels: devices.mic_channels.clone(),
            mics: board.report.mics.clone(),
            talkers: board.report.talkers.clone(),
            load: board.load,
            dropouts: Dropouts::new(&self.totals),
            reconnects: self.totals.reconnects.get(),
            mix: controls.mix.clone(),
            suppress: controls.suppress,
            learning_paused: controls.learning_paused,
            recording_wanted: controls.record,
            recording: board.recording.clone(),
            howls: self.totals.howls.get(),
            warnings: Vec::from_iter(warnings.map(|(kind, message)| Warning { kind, message })),
            ..Status::default()
        };
        let Some(link) = &board.link else {
            return status;
        };
        let (metrics, settings) = (&link.metrics, &link.settings);
        let fresh = |at_s: f64| at_s > 0.0 && now_s() - at_s < STALE_S;
        if !fresh(metrics.input.at_s.get()) {
            (status.talkers.iter_mut()).for_each(|talker| talker.active = false);
        } else if status.talkers.is_empty() {
            status.state = State::Listening;
        } else {
            status.state = State::Separating;
        }
        let clip_frames = metrics.render.clip_position.get().checked_sub(1);
        Status {
            positions_m: settings.positions_m.clone(),
            slots: settings.slot_count(),
            frame: metrics.render.frames.get(),
            delay: Delay::new(metrics, fresh(metrics.output.at_s.get())),
            block_times: BlockTimes::new(metrics),
            drift_ppm: metrics.output.drift_ppm.get(),
            realtime: metrics.render.realtime.get(),
            clip_position_s: clip_frames.map(|frames| frames as f64 / f64::from(settings.rate_hz)),
            turned_down_db: metrics.render.turned_down_db.get(),
            ..status
        }
    }

    pub fn subscribe(&self) -> Receiver<Report> {
        let (sender, receiver) = bounded(QUEUED_REPORTS);
        self.lock().subscribers.push(sender);
        receiver
    }

    pub fn publish(&self, report: Report) {
        let mut board = self.lock();
        board.subscribers.retain(|subscriber| {
            let sent = subscriber.try_send(report.clone());
            !matches!(sent, Err(TrySendError::Disconnected(_)))
        });
        board.report = report;
    }

    /// Sets or clears a warning, and logs it if it is news.
    pub fn warn(&self, kind: Trouble, message: Option<String>) {
        let Some(message) = message else {
            self.lock().warnings.remove(&kind);
            return;
        };
        let before = self.lock().warnings.insert(kind, message.clone());
        if before.as_ref() != Some(&message) {
            tracing::warn!(kind = format!("{kind:?}").to_lowercase(), "{message}");
        }
    }
}
