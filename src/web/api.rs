//! The routes under `/api`, which docs/api.md describes.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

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
    // Stopping a recording waits for the delayed audio, which must not hold up other commands.
    let queue = match command["command"] == "record" {
        true => Arc::clone(&shared.record_queue),
        false => Arc::clone(&shared.queue),
    };
    in_turn(queue, move || match shared.execute(command) {
        Ok(()) => {
            shared.broadcast_state();
            Json(shared.state()).into_response()
        }
        Err(error @ Error::Refused(_)) => failure(StatusCode::BAD_REQUEST, error),
        Err(error @ Error::NotRunning) => failure(StatusCode::SERVICE_UNAVAILABLE, error),
        Err(error) => failure(StatusCode::INTERNAL_SERVER_ERROR, error),
    })
    .await
}

async fn save(State(shared): App) -> Response {
    let name = "attachment; filename=unbabble-replay.wav";
    let headers = [("content-type", "audio/wav"), ("content-disposition", name)];
    in_turn(Arc::clone(&shared.queue), move || {
        match shared.buffer.lock().as_mut().and_then(ReplayBuffer::wav) {
            Some(file) => (headers, file).into_response(),
            None => failure(StatusCode::NOT_FOUND, "there is no replay to save"),
        }
    })
    .await
}

/// Does slow work on another thread, in order of arrival at `queue`, even if the client leaves.
async fn in_turn(
    queue: Arc<Mutex<()>>,
    work: impl FnOnce() -> Response + Send + 'static,
) -> Response {
    let task = tokio::spawn(async move {
        let _turn = queue.lock().await;
        spawn_blocking(work).await
    });
    let outcome = task.await.flatten();
    outcome.unwrap_or_else(|error| failure(StatusCode::INTERNAL_SERVER_ERROR, error))
}

fn failure(code: StatusCode, error: impl ToString) -> Response {
    (code, Json(json!({ "error": error.to_string() }))).into_response()
}
