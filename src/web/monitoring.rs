//! What monitoring reads: `/health`, `/status` and `/metrics`.

use axum::http::StatusCode;
use axum::routing::get;
use axum::{Extension, Json, Router, extract};

use super::guard::Trusted;
use crate::live::{Handle, State, Status, Trouble};
use crate::separator::MicState;

type Watched = extract::State<Handle>;

pub(super) fn routes(handle: &Handle) -> Router {
    let status = async |handle: Watched| Json(handle.status());
    let metrics = async |handle: Watched| {
        let format = ("content-type", "text/plain; version=0.0.4; charset=utf-8");
        ([format], metrics(&handle.status()))
    };
    Router::new()
        .route("/health", get(health))
        .route("/status", get(status))
        .route("/metrics", get(metrics))
        .with_state(handle.clone())
}

/// It is open to all, so it does not say whether anyone is in the room, nor name files to strangers.
async fn health(
    handle: Watched,
    Extension(Trusted(trusted)): Extension<Trusted>,
) -> (StatusCode, String) {
    let Status {
        state, warnings, ..
    } = handle.status();
    let stopped = warnings.iter().find(|w| w.kind == Trouble::Recording);
    let reason = match (stopped, state) {
        (Some(warning), _) if trusted => &warning.message,
        (Some(_), _) => "the recording has stopped",
        (None, State::Waiting) => "waiting for audio",
        (None, _) => return (StatusCode::OK, "ok\n".into()),
    };
    (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n"))
}

/// Prometheus's text format. No label holds anything that a user or a device wrote.
#[derive(Default)]
struct Metrics(String);

impl Metrics {
    fn one(&mut self, name: &str, help: &str, value: impl Into<f64>) {
        self.declare(name, help);
        self.0 += &format!("unbabble_{name} {}\n", value.into());
    }

    fn by<K: std::fmt::Display>(
        &mut self,
        (name, label): (&str, &str),
        help: &str,
        values: impl IntoIterator<Item = (K, f64)>,
    ) {
        self.declare(name, help);
        for (key, value) in values {
            self.0 += &format!("unbabble_{name}{{{label}=\"{key}\"}} {value}\n");
        }
    }

    fn declare(&mut self, name: &str, help: &str) {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        self.0 += &format!("# HELP unbabble_{name} {help}\n# TYPE unbabble_{name} {kind}\n");
    }
}

#[rustfmt::skip]
fn metrics(status: &Status) -> String {
    let Status { dropouts, load, delay, block_times, .. } = status;
    let (mics, talkers) = (|| status.mics.iter().enumerate(), || status.talkers.iter());
    let mut all = Metrics::default();
    all.one("input_up", "Whether audio is coming in.", status.state != State::Waiting);
    all.one("output_up", "Whether a playback device is open.", status.output.is_some());
    all.one("recording", "Whether it is recording.", status.recording.is_some());
    all.one("warnings", "Things that are wrong now.", status.warnings.len() as f64);
    all.one("frames_total", "Input frames rendered.", status.frame as f64);
    all.one("reconnects_total", "Devices opened again after a loss.", status.reconnects as f64);
    all.one("howls_total", "Howls stopped.", status.howls as f64);
    all.one("delay_seconds", "From microphone to loudspeaker.", delay.total_ms / 1e3);
    all.one("separator_delay_seconds", "The separator's part of the delay.", delay.separator_ms / 1e3);
    all.one("block_p99_seconds", "The renderer's time for 99% of blocks.", block_times.p99_ms / 1e3);
    all.one("block_deadline_seconds", "How long a block lasts.", block_times.deadline_ms / 1e3);
    all.one("drift_ratio", "How much faster the input's clock runs.", status.drift_ppm / 1e6);
    all.one("talkers", "Talkers who have a slot.", status.talkers.len() as f64);
    all.by(("dropouts_total", "where"), "Breaks in the audio.", [
        ("input", dropouts.input as f64),
        ("output", dropouts.output as f64),
        ("consumers", dropouts.consumers as f64),
    ]);
    all.by(("load_ratio", "thread"), "The share of a core in use.",
        [("renderer", load.renderer), ("learner", load.learner)]);
    all.by(("talker_active", "slot"), "Whether the talker is speaking.",
        talkers().map(|talker| (talker.slot, talker.active.into())));
    all.by(("talker_level_dbfs", "slot"), "The talker's level.",
        talkers().map(|talker| (talker.slot, talker.level_db.into())));
    all.by(("mic_good", "mic"), "Whether the mic is in use.",
        mics().map(|(index, mic)| (index, (mic.state == MicState::Good).into())));
    all.by(("mic_clipping", "mic"), "Whether the mic has just reached full scale.",
        mics().map(|(index, mic)| (index, mic.clipping.into())));
    all.by(("mic_level_dbfs", "mic"), "The mic's level.",
        mics().map(|(index, mic)| (index, mic.level_db.into())));
    all.0
}
