//! The HTTP interface, as another program uses it. The page's own tests are the scripts beside this file.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tungstenite::client::IntoClientRequest;
use tungstenite::{Message, WebSocket};
use unbabble::demo::{Party, RATE_HZ, Stage};
use unbabble::files::Reader;
use unbabble::live::{Handle, Options, Pace, Pipeline};
use unbabble::separator::Settings;
use unbabble::web::{Server, serve, serve_demo};

const SECOND: usize = RATE_HZ as usize;
const PATIENCE: Duration = Duration::from_secs(60);

struct Site {
    handle: Handle,
    server: Server,
}

impl Site {
    fn new(token: Option<&str>) -> Self {
        let handle = Handle::default();
        let server = serve(([127, 0, 0, 1], 0).into(), token, &handle).unwrap();
        Self { handle, server }
    }

    fn host(&self) -> &str {
        self.server.url().split('/').nth(2).unwrap()
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.host()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// The path with the server's token, if it has one.
    fn signed(&self, path: &str) -> String {
        let query = self.server.url().rsplit('/').next().unwrap();
        format!("{path}{query}")
    }

    fn stream(&self, path: &str) -> WebSocket<TcpStream> {
        self.open(&self.signed(path), None).unwrap()
    }

    /// The status code and the body.
    fn request(&self, line: &str, body: &str) -> (u16, Vec<u8>) {
        let (mut stream, host, length) = (self.connect(), self.host(), body.len());
        let head = format!("{line} HTTP/1.0\r\nHost: {host}\r\nContent-Length: {length}\r\n\r\n");
        stream.write_all((head + body).as_bytes()).unwrap();
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply).unwrap();
        let end = reply.windows(4).position(|w| w == b"\r\n\r\n").unwrap();
        let code = str::from_utf8(&reply[9..12]).unwrap().parse().unwrap();
        (code, reply.split_off(end + 4))
    }

    fn get(&self, path: &str) -> (u16, String) {
        let (code, body) = self.request(&self.signed(&format!("GET {path}")), "");
        (code, String::from_utf8_lossy(&body).into())
    }

    fn command(&self, command: Value) -> (u16, Value) {
        let (code, body) = self.request(&self.signed("POST /api/command"), &command.to_string());
        (code, serde_json::from_slice(&body).unwrap())
    }

    #[track_caller]
    fn state_when(&self, mut is_reached: impl FnMut(&Value) -> bool) -> Value {
        let started = Instant::now();
        loop {
            let state = serde_json::from_str(&self.get("/api/state").1).unwrap();
            if is_reached(&state) {
                return state;
            }
            assert!(started.elapsed() < PATIENCE, "{state}");
            thread::sleep(Duration::from_millis(20));
        }
    }

    fn saved_replay(&self) -> Vec<f32> {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let (_, bytes) = self.request(&self.signed("GET /api/replay.wav"), "");
        file.write_all(&bytes).unwrap();
        Reader::open(file.path()).unwrap().read_to_end().unwrap()
    }

    fn await_tap(&self) {
        self.state_when(|state| !state["rate_hz"].is_null());
    }

    /// A stream, or the status code that refused it.
    fn open(&self, path: &str, origin: Option<&str>) -> Result<WebSocket<TcpStream>, u16> {
        let url = format!("ws://{}{path}", self.host());
        let mut request = url.into_client_request().unwrap();
        if let Some(origin) = origin {
            request
                .headers_mut()
                .insert("origin", origin.parse().unwrap());
        }
        match tungstenite::client(request, self.connect()) {
            Ok((socket, _)) => Ok(socket),
            Err(tungstenite::HandshakeError::Failure(tungstenite::Error::Http(reply))) => {
                Err(reply.status().as_u16())
            }
            Err(error) => panic!("{error}"),
        }
    }
}

/// Reads until `length` bytes or a gap have come, and gives the texts and the bytes.
fn receive(socket: &mut WebSocket<TcpStream>, length: usize) -> (Vec<Value>, Vec<u8>) {
    let (mut texts, mut bytes, started) = (Vec::<Value>::new(), Vec::new(), Instant::now());
    while bytes.len() < length && texts.last().is_none_or(|text| text["type"] != "gap") {
        assert!(started.elapsed() < PATIENCE, "{} bytes came", bytes.len());
        match socket.read().unwrap() {
            Message::Text(text) => texts.push(serde_json::from_str(&text).unwrap()),
            Message::Binary(more) => bytes.extend(more),
            _ => {}
        }
    }
    (texts, bytes)
}

#[test]
fn monitoring_follows_the_run() {
    let site = Site::new(None);
    assert_eq!(site.get("/health").0, 503);
    assert!(site.get("/metrics").1.contains("\nunbabble_input_up 0\n"));
    assert_eq!(site.command(json!({"command": "forget"})).0, 503);

    let party = Party::start(&site.handle, false, Options::default()).unwrap();
    let room = Stage::default();
    let control = room.clone();
    let running = thread::spawn(move || party.perform(&control));
    site.state_when(|state| state["status"]["state"] == "separating");
    assert_eq!(site.get("/health"), (200, "ok\n".into()));
    let status: Value = serde_json::from_str(&site.get("/status").1).unwrap();
    assert_eq!(status["mics"][3]["state"], "good");
    let metrics = site.get("/metrics").1;
    assert!(metrics.contains("\nunbabble_mic_good{mic=\"3\"} 1\n"));
    for line in metrics.lines().filter(|line| !line.starts_with('#')) {
        let (name, value) = line.split_once(' ').unwrap();
        let name = name.split('{').next().unwrap();
        assert!(metrics.contains(&format!("# TYPE {name} ")), "{line}");
        assert!(value.parse::<f64>().unwrap().is_finite(), "{line}");
    }
    room.close();
    running.join().unwrap().unwrap();
    assert_eq!(site.get("/health").0, 503);
}

#[test]
fn on_loopback_all_but_monitoring_needs_the_token_and_other_sites_get_no_stream() {
    for token in [None, Some(""), Some("secret")] {
        let site = Site::new(token);
        let bare = |line: &str| site.request(line, "").0;
        assert_eq!(bare("GET /health"), 503);
        for path in ["/", "/main.js", "/status", "/metrics"] {
            assert_eq!(bare(&format!("GET {path}")), 200, "{path}");
        }
        for line in ["GET /api/state", "GET /api/replay.wav", "POST /api/command"] {
            for query in ["", "?token=", "?token=wrong"] {
                assert_eq!(bare(&format!("{line}{query}")), 401, "{line}{query}");
            }
            assert_ne!(bare(&site.signed(line)), 401, "{line}");
        }
        for path in ["/api/events", "/api/audio", "/api/tracks"] {
            assert_eq!(site.open(path, None).err(), Some(401));
            let (path, own) = (site.signed(path), format!("http://{}", site.host()));
            assert_eq!(
                site.open(&path, Some("http://other.example")).err(),
                Some(403)
            );
            assert!(site.open(&path, Some(&own)).is_ok());
        }
    }
}

#[test]
fn forget_erases_the_kept_audio_and_the_last_replay() {
    let site = Site::new(None);
    let settings = Settings {
        delay_seconds: 1.0,
        ..Settings::new(2, RATE_HZ)
    };
    let pipeline = Pipeline::start(&settings, &site.handle, Options::default()).unwrap();
    site.await_tap();
    let mut capture = pipeline.capture(2, &[0, 1]).unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut say = |level: f32, frames: usize| {
        let noise = Vec::from_iter((0..2 * frames).map(|_| level * (rng.f32() - 0.5)));
        assert!(capture.feed(&noise, Pace::Learner));
    };
    let replay = || site.command(json!({"command": "replay", "on": true})).0;
    let peak = || (site.saved_replay().iter().step_by(3)).fold(0.0, |most, x| x.abs().max(most));
    site.state_when(|_| {
        say(1.0, SECOND);
        replay() == 200
    });
    assert!(peak() > 0.4);
    site.state_when(|state| {
        say(1.0, SECOND / 100);
        !state["status"]["clip_position_s"].is_null()
    });

    let (_, state) = site.command(json!({"command": "forget"}));
    assert_eq!(
        json!([state["replay"], state["can_save"], state["forgets"]]),
        json!([null, false, 1])
    );
    assert_eq!((site.get("/api/replay.wav").0, replay()), (404, 400));
    say(0.01, SECOND / 10);
    site.state_when(|state| state["status"]["clip_position_s"].is_null());
    // Nor does what was still in the delay line come back.
    site.state_when(|_| {
        say(0.01, SECOND / 4);
        replay() == 200
    });
    assert!(peak() < 0.01);
}

#[test]
fn stopping_a_recording_holds_up_no_other_command() {
    let (site, folder) = (Site::new(None), tempfile::tempdir().unwrap());
    site.handle.record_to(Some(folder.path().into()), false);
    let mut settings = Settings::new(2, RATE_HZ);
    settings.delay_seconds = 5.0;
    let pipeline = Pipeline::start(&settings, &site.handle, Options::default()).unwrap();
    let mut capture = pipeline.capture(2, &[0, 1]).unwrap();
    let record = |on| site.command(json!({"command": "record", "on": on}));
    assert_eq!(record(true).0, 200);
    thread::scope(|scope| {
        capture.feed(&vec![0.0; 2 * SECOND], Pace::Learner);
        // A trickle of input keeps the delayed audio waiting: without any, it would be pushed through.
        let (release, released) = std::sync::mpsc::channel::<()>();
        scope.spawn(move || {
            while released.try_recv() == Err(std::sync::mpsc::TryRecvError::Empty) {
                capture.feed(&[0.0; 2], Pace::Learner);
                thread::sleep(Duration::from_millis(10));
            }
            capture.feed(&vec![0.0; 2 * 6 * SECOND], Pace::Learner);
        });
        let stopping = scope.spawn(|| record(false));
        site.state_when(|state| state["status"]["recording_wanted"] == false);
        let (code, state) = site.command(json!({"command": "solo", "slot": 1}));
        assert_eq!(code, 200);
        assert!(state["status"]["recording"].is_string(), "{state}");
        let next = record(true).1["status"]["recording"].clone();
        assert!(next.is_string() && next != state["status"]["recording"]);
        assert!(!stopping.is_finished());
        drop(release);
        assert_eq!(stopping.join().unwrap().1["status"]["recording"], next);
    });
}

#[test]
fn bad_commands_are_refused_with_the_reason() {
    let (handle, room) = (Handle::default(), Stage::default());
    let server = serve_demo(([127, 0, 0, 1], 0).into(), None, &handle, &room).unwrap();
    assert!(!server.url().contains("token"));
    let site = Site { handle, server };
    let _party = Party::start(&site.handle, false, Options::default()).unwrap();
    site.await_tap();
    for (command, reason) in [
        (json!({"command": "solo", "slot": 4}), "no slot 4"),
        (
            json!({"command": "solo", "talker": 1}),
            "unknown field `talker`",
        ),
        (json!({"command": "gain", "db": 1e300}), "the gain must be"),
        (
            json!({"command": "rename", "id": 9, "name": "x"}),
            "no talker",
        ),
        (
            json!({"command": "rename", "id": 1, "name": "a\nb"}),
            "one line",
        ),
        (
            json!({"command": "replay", "on": true}),
            "nothing has been heard",
        ),
        (
            json!({"command": "silence", "voice": 3, "on": true}),
            "no voice 3",
        ),
        (
            json!({"command": "move", "voice": 0, "azimuth_deg": 1e300, "distance_m": 1}),
            "finite",
        ),
        (json!({"command": "sing"}), "`sing`"),
        (json!(7), "not a command"),
    ] {
        let (code, reply) = site.command(command);
        assert_eq!(code, 400, "{reply}");
        assert!(reply["error"].as_str().unwrap().contains(reason), "{reply}");
    }
    assert_eq!(site.get("/api/replay.wav").0, 404);
}

#[test]
fn a_replay_is_separated_with_the_newest_filters_and_is_what_the_streams_carry() {
    let site = Site::new(None);
    let mut party = Party::start(&site.handle, false, Options::default()).unwrap();
    site.await_tap();
    let mut heard = party.advance(10 * SECOND, Pace::Learner).unwrap();
    heard.append(&party.advance(SECOND / 2, Pace::RealTime).unwrap());
    thread::sleep(Duration::from_millis(500));
    let mut socket = site.stream("/api/tracks");
    let (_, state) = site.command(json!({"command": "replay", "on": true}));
    assert!(state["replay"]["length_s"].as_f64().unwrap() > 10.0);

    let tracks = site.saved_replay();
    let first_gain_db = |output: &[f32], channels| {
        let scores = heard.take.score(output, channels, SECOND / 10..2 * SECOND);
        scores.iter().map(|score| score.gain_db).sum::<f32>() / 3.0
    };
    let (live_db, again_db) = (first_gain_db(&heard.output, 4), first_gain_db(&tracks, 5));
    assert!(
        again_db > live_db + 3.0,
        "{again_db} dB, and {live_db} dB live"
    );

    party.advance(2 * SECOND, Pace::RealTime).unwrap();
    assert!(site.handle.status().clip_position_s.is_some());
    let (_, bytes) = receive(&mut socket, 10 * SECOND);
    let streamed = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&pair| i16::from_le_bytes(pair));
    let mut after_fade = streamed.zip(&tracks).skip(5 * SECOND / 10);
    assert!(after_fade.all(|(got, wanted)| (f32::from(got) - 32768.0 * wanted).abs() <= 1.0));

    // What the mics heard meanwhile has been left out, and is not in the next replay.
    let (_, next) = site.command(json!({"command": "replay", "on": true}));
    let length_s = |state: &Value| state["replay"]["length_s"].as_f64().unwrap();
    assert!(length_s(&next) - length_s(&state) < 0.02);
}

#[test]
fn a_stalled_client_skips_and_nine_others_miss_nothing() {
    const RATE: usize = 48_000;
    let site = Site::new(None);
    let settings = Settings::new(4, RATE as u32);
    let pipeline = Pipeline::start(&settings, &site.handle, Options::default()).unwrap();
    site.await_tap();
    let mut stalled = site.stream("/api/tracks");
    let length = 5 * RATE * 5 * 2;
    let listen = |_| {
        let mut socket = site.stream("/api/tracks");
        thread::spawn(move || receive(&mut socket, length))
    };
    let listeners = Vec::from_iter((0..9).map(listen));

    let mut rng = fastrand::Rng::with_seed(1);
    let sent = Vec::from_iter((0..11 * RATE / 2).map(|_| rng.i16(-999..999)));
    let mics = Vec::from_iter(sent.iter().flat_map(|&x| [f32::from(x) / 32768.0; 4]));
    let mut capture = pipeline.capture(4, &[0, 1, 2, 3]).unwrap();
    assert!(capture.feed(&mics, Pace::RealTime));

    let format = json!({"type": "format", "encoding": "s16le", "rate_hz": RATE, "channels": 5});
    for listener in listeners {
        let (texts, bytes) = listener.join().unwrap();
        assert_eq!(texts, std::slice::from_ref(&format));
        let mixture = bytes[..length]
            .chunks(10)
            .map(|frame| i16::from_le_bytes([frame[0], frame[1]]));
        assert!(mixture.eq(sent[..5 * RATE].iter().copied()));
    }
    assert_eq!(site.handle.status().dropouts.total(), 0);
    let (texts, _) = receive(&mut stalled, length);
    assert_eq!(texts, [format, json!({"type": "gap"})]);
}

#[test]
fn a_tone_shows_in_its_band_at_its_level() {
    let site = Site::new(None);
    let pipeline =
        Pipeline::start(&Settings::new(2, 44_100), &site.handle, Options::default()).unwrap();
    site.await_tap();
    let mut socket = site.stream("/api/events");
    let tone = |n: usize| [0.1 * (n as f32 * std::f32::consts::TAU / 44.1).sin(); 2];
    let mut capture = pipeline.capture(2, &[0, 1]).unwrap();
    capture.feed(&Vec::from_iter((0..4410).flat_map(tone)), Pace::RealTime);

    let (texts, bytes) = receive(&mut socket, 1);
    let format = texts.iter().find(|text| text["type"] == "format").unwrap();
    let bands_hz = format["bands_hz"].as_array().unwrap();
    let db = |byte: u8| f32::from(byte) / 2.0 - 127.5;
    let (hz, &peak) = bands_hz
        .iter()
        .zip(&bytes[1..])
        .max_by_key(|band| band.1)
        .unwrap();
    assert!(hz.as_u64().unwrap().abs_diff(1000) < 20);
    assert!((db(bytes[0]) + 23.0).abs() <= 0.5 && (db(peak) + 20.0).abs() <= 0.5);
}
