//! `run --listen`: its token, and its health.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::{chown, symlink};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::{Folder, RATE};

const RUN: &str = "run --input - --channels 2 --rate 16000 --output none --listen 0";
const TOKEN: &str = "state/unbabble/token";

/// A `run`, and its log up to the address.
struct Served {
    child: Child,
    log: String,
}

impl Served {
    fn start(command: &mut Command) -> Self {
        let command = command.stdin(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, mut log) = (command.spawn().unwrap(), String::new());
        let mut lines = BufReader::new(child.stderr.as_mut().unwrap());
        while !log.contains("serving") {
            assert!(lines.read_line(&mut log).unwrap() > 0, "{log}");
        }
        Self { child, log }
    }

    fn code(&self, path: &str, token: &str) -> u16 {
        self.get(path, token)[9..12].parse().unwrap()
    }

    fn get(&self, path: &str, token: &str) -> String {
        let (_, rest) = self.log.split_once("http://").unwrap();
        let host = rest.split('/').next().unwrap();
        let (mut server, mut answer) = (TcpStream::connect(host).unwrap(), String::new());
        let headers = format!("Host: {host}\r\nAuthorization: Bearer {}", token.trim());
        write!(server, "GET {path} HTTP/1.0\r\n{headers}\r\n\r\n").unwrap();
        server.read_to_string(&mut answer).unwrap();
        answer
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Folder {
    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }
}

#[test]
fn a_made_up_token_is_private_outlives_a_restart_and_stays_out_of_the_log() {
    let folder = Folder::new();
    let first = Served::start(&mut folder.command(RUN));
    let token = folder.text(TOKEN);
    assert_eq!(
        (folder.mode(TOKEN), folder.mode("state/unbabble")),
        (0o600, 0o700)
    );
    assert_eq!(folder.list("state/unbabble"), ["token"]);
    assert!(first.log.contains(TOKEN) && !first.log.contains(token.trim()));
    assert_eq!(
        (first.code("/api/state", ""), first.code("/status", "")),
        (401, 200)
    );
    drop(first);
    let second = Served::start(&mut folder.command(RUN));
    assert_eq!(second.code("/api/state", &token), 200);

    let service = Served::start(
        folder
            .command(RUN)
            .env("STATE_DIRECTORY", folder.path("lib")),
    );
    assert_eq!(service.code("/api/state", &token), 401);
    assert_eq!(service.code("/api/state", &folder.text("lib/token")), 200);
}

#[test]
fn with_a_token_of_ones_own_it_says_how_to_open_the_page() {
    let folder = Folder::new();
    let run = Served::start(folder.command(RUN).args(["--token", "sesame"]));
    assert!(run.log.contains("add ?token=") && !run.log.contains("sesame"));
    assert_eq!(run.code("/api/state", "sesame"), 200);
    assert!(folder.list(".").is_empty());
}

#[test]
fn a_token_file_counts_only_if_it_is_private_and_holds_a_token() {
    let folder = Folder::new();
    let is_replaced = |old: &str| {
        let run = Served::start(&mut folder.command(RUN));
        assert!(run.log.contains("replacing the token"), "{}", run.log);
        assert_eq!(
            (run.code("/api/state", old), folder.mode(TOKEN)),
            (401, 0o600)
        );
        assert_eq!(run.code("/api/state", &folder.text(TOKEN)), 200);
    };
    for (text, mode) in [
        ("known", 0o644),
        ("known", 0o620),
        ("", 0o600),
        ("a b", 0o600),
    ] {
        folder.put(TOKEN, text, mode);
        is_replaced(text);
    }
    folder.put(TOKEN, "known\n", 0o600);
    assert_eq!(
        Served::start(&mut folder.command(RUN)).code("/api/state", "known"),
        200
    );

    fs::rename(folder.path(TOKEN), folder.path("other")).unwrap();
    symlink(folder.path("other"), folder.path(TOKEN)).unwrap();
    is_replaced("known");
    assert_eq!(folder.text("other"), "known\n");
    // Only root can give a file away.
    folder.put(TOKEN, "known", 0o600);
    if chown(folder.path(TOKEN), Some(12345), None).is_ok() {
        is_replaced("known");
    }
}

#[test]
fn with_nowhere_to_keep_a_token_it_warns_and_stays_closed() {
    let folder = Folder::new();
    folder.put("state", "not a folder", 0o600);
    let run = Served::start(&mut folder.command(RUN));
    assert!(run.log.contains("cannot keep a token"), "{}", run.log);
    assert_eq!(
        (run.code("/api/state", ""), run.code("/status", "")),
        (401, 200)
    );
}

#[test]
fn health_fails_with_the_reason_when_a_recording_has_stopped() {
    let folder = Folder::new();
    let noise = Vec::from_iter((0..2 * 60 * RATE).map(|_| fastrand::f32() - 0.5));
    folder.write("in.wav", &noise, 2);
    let args = "run --input in.wav --output none --record rec --record-mics --listen 0 --token t";
    // As on a full disk. If it never shows, the input ends and the request fails.
    let run = Served::start(&mut folder.after("ulimit -f 20", args));
    let answer = loop {
        match run.get("/health", "") {
            answer if answer.contains("File too large") => break answer,
            _ => std::thread::sleep(Duration::from_millis(10)),
        }
    };
    assert!(answer.starts_with("HTTP/1.0 503"), "{answer}");
}
