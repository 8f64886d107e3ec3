//! The page's files, built into the binary.

use axum::Router;
use axum::routing::get;

macro_rules! files {
    ($($name:literal)*) => {
        &[("/", include_str!("page/index.html")), $((concat!("/", $name), include_str!(concat!("page/", $name)))),*]
    };
}

/// Each path, and its text.
const FILES: &[(&str, &str)] = files! {
    "style.css" "icon.svg" "api.js" "controls.js" "dom.js" "header.js" "history.js" "lanes.js"
    "main.js" "room.js" "seats.js" "sound.js" "spectrogram.js" "talkers.js" "token.js"
};

pub(super) fn has(path: &str) -> bool {
    FILES.iter().any(|file| file.0 == path)
}

pub(super) fn routes() -> Router {
    FILES.iter().fold(Router::new(), |routes, &(path, text)| {
        let kind = match path.rsplit('.').next() {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        };
        routes.route(path, get(async move || ([("content-type", kind)], text)))
    })
}
