//! The routes under `/api`, which docs/api.md describes.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::json;
use tokio::task::spawn_blocking;

use super::replay;
use super::studio::Studio;
use crate::live::Error;

const COMMAND_BYTES: usize = 4096;

type Shared = State<Arc<Studio>>;

pub(super) fn routes(studio: &Arc<Studio>) -> Router {
    let state = async |studio: Shared| Json(studio.state());
    let events = async |studio: Shared, socket: WebSocketUpgrade| studio.events.accept(socket);
    let mix = async |studio: Shared, socket: WebSocketUpgrade| studio.mix.accept(socket);
    let tracks = async |studio: Shared, socket: WebSocketUpgrade| studio.tracks.accept(socket);
    Router::new()
        .route("/api/state", get(state))
        .route("/api/command", post(command))
        .route("/api/events", get(events))
        .route("/api/audio", get(mix))
        .route("/api/tracks", get(tracks))
        .route("/api/replay.wav", get(save))
        .layer(DefaultBodyLimit::max(COMMAND_BYTES))
        .with_state(Arc::clone(studio))
}

async fn command(State(studio): Shared, body: Bytes) -> Response {
    aside(move || match studio.obey(&body) {
        Ok(()) => {
            studio.announce();
            Json(studio.state()).into_response()
        }
        Err(error @ Error::Refused(_)) => failure(StatusCode::BAD_REQUEST, error),
        Err(error @ Error::NotRunning) => failure(StatusCode::SERVICE_UNAVAILABLE, error),
        Err(error) => failure(StatusCode::INTERNAL_SERVER_ERROR, error),
    })
    .await
}

async fn save(State(studio): Shared) -> Response {
    let headers = [
        ("content-type", "audio/wav"),
        (
            "content-disposition",
            "attachment; filename=unbabble-replay.wav",
        ),
    ];
    aside(
        move || match studio.tape.lock().as_mut().and_then(replay::Tape::wav) {
            Some(file) => (headers, file).into_response(),
            None => failure(StatusCode::NOT_FOUND, "nothing has been replayed yet"),
        },
    )
    .await
}

/// Does slow work on the runtime's one blocking thread, in order of arrival.
async fn aside(work: impl FnOnce() -> Response + Send + 'static) -> Response {
    let outcome = spawn_blocking(work).await;
    outcome.unwrap_or_else(|error| failure(StatusCode::INTERNAL_SERVER_ERROR, error))
}

fn failure(code: StatusCode, error: impl ToString) -> Response {
    (code, Json(json!({ "error": error.to_string() }))).into_response()
}
