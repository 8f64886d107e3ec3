//! The page's files, built into the binary.

use axum::Router;
use axum::routing::get;

const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! part {
    ($name:literal, $kind:expr) => {
        (
            concat!("/", $name),
            $kind,
            include_str!(concat!("page/", $name)),
        )
    };
}

const FILES: &[(&str, &str, &str)] = &[
    (
        "/",
        "text/html; charset=utf-8",
        include_str!("page/index.html"),
    ),
    part!("style.css", "text/css; charset=utf-8"),
    part!("icon.svg", "image/svg+xml"),
    part!("api.js", SCRIPT),
    part!("controls.js", SCRIPT),
    part!("dom.js", SCRIPT),
    part!("header.js", SCRIPT),
    part!("history.js", SCRIPT),
    part!("lanes.js", SCRIPT),
    part!("main.js", SCRIPT),
    part!("room.js", SCRIPT),
    part!("seats.js", SCRIPT),
    part!("sound.js", SCRIPT),
    part!("spectrogram.js", SCRIPT),
    part!("talkers.js", SCRIPT),
    part!("token.js", SCRIPT),
];

pub(super) fn has(path: &str) -> bool {
    FILES.iter().any(|file| file.0 == path)
}

pub(super) fn routes() -> Router {
    FILES
        .iter()
        .fold(Router::new(), |routes, &(path, kind, text)| {
            routes.route(path, get(async move || ([("content-type", kind)], text)))
        })
}
