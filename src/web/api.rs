//! The routes under `/api`, which docs/api.md describes.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::task::{JoinError, spawn_blocking};

use super::replay::ReplayBuffer;
use super::shared::{Shared, not_a_command};
use crate::live::Error;

const COMMAND_BYTES: usize = 4096;

type App = State<Arc<Shared>>;

pub(super) fn routes(shared: &Arc<Shared>) -> Router {
    let state = async |shared: App| Json(shared.state());
    let events = async |shared: App, socket: WebSocketUpgrade| shared.events.accept(socket);
    let mix = async |shared: App, socket: WebSocketUpgrade| shared.mix.accept(socket);
    let tracks = async |shared: App, socket: WebSocketUpgrade| shared.tracks.accept(socket);
    Router::new()
        .route("/api/state", get(state))
        .route("/api/command", post(command))
        .route("/api/events", get(events))
        .route("/api/audio", get(mix))
        .route("/api/tracks", get(tracks))
        .route("/api/replay.wav", get(save))
        .layer(DefaultBodyLimit::max(COMMAND_BYTES))
        .with_state(Arc::clone(shared))
}

async fn command(State(shared): App, body: Bytes) -> Response {
    let command: Value = match serde_json::from_slice(&body) {
        Ok(command) => command,
        Err(error) => return failure(StatusCode::BAD_REQUEST, not_a_command(error)),
    };
    let stops_recording = command["command"] == "record" && command["on"] == false;
    let commanded = Arc::clone(&shared);
    let mut outcome = in_turn(&shared, move || commanded.execute(command)).await;
    if stops_recording && matches!(outcome, Ok(Ok(()))) {
        // The delayed audio may take seconds to reach the files, which holds up no other command.
        let handle = shared.handle.clone();
        outcome = spawn_blocking(move || handle.complete_recordings()).await;
    }
    match outcome.unwrap_or(Err(Error::Thread("command"))) {
        Ok(()) => {
            shared.broadcast_state();
            Json(shared.state()).into_response()
        }
        Err(error @ Error::Refused(_)) => failure(StatusCode::BAD_REQUEST, error),
        Err(error @ Error::NotRunning) => failure(StatusCode::SERVICE_UNAVAILABLE, error),
        Err(error) => failure(StatusCode::INTERNAL_SERVER_ERROR, error),
    }
}

async fn save(State(shared): App) -> Response {
    let name = "attachment; filename=unbabble-replay.wav";
    let headers = [("content-type", "audio/wav"), ("content-disposition", name)];
    let saved = Arc::clone(&shared);
    let wav = move || saved.buffer.lock().as_mut().and_then(ReplayBuffer::wav);
    match in_turn(&shared, wav).await {
        Ok(Some(file)) => (headers, file).into_response(),
        _ => failure(StatusCode::NOT_FOUND, "there is no replay to save"),
    }
}

/// Does slow work on another thread, in order of arrival, even if the client leaves.
async fn in_turn<T: Send + 'static>(
    shared: &Arc<Shared>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, JoinError> {
    let shared = Arc::clone(shared);
    let task = tokio::spawn(async move {
        let _turn = shared.queue.lock().await;
        spawn_blocking(work).await
    });
    task.await.flatten()
}

fn failure(code: StatusCode, error: impl ToString) -> Response {
    (code, Json(json!({ "error": error.to_string() }))).into_response()
}
