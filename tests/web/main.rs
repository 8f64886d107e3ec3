//! The HTTP interface, as another program uses it. The page's own tests are the scripts beside this file.

use std::io::{Cursor, Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tungstenite::client::IntoClientRequest;
use tungstenite::{Message, WebSocket};
use unbabble::demo::{Party, RATE_HZ, Stage};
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
        let (code, body) = self.request(&format!("GET {path}"), "");
        (code, String::from_utf8(body).unwrap())
    }

    fn command(&self, command: Value) -> (u16, Value) {
        let (code, body) = self.request("POST /api/command", &command.to_string());
        (code, serde_json::from_slice(&body).unwrap())
    }

    #[track_caller]
    fn state_when(&self, is_reached: impl Fn(&Value) -> bool) -> Value {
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
    let stage = Stage::default();
    let performing = stage.clone();
    let performance = thread::spawn(move || party.perform(&performing));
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
    stage.close();
    performance.join().unwrap().unwrap();
    assert_eq!(site.get("/health").0, 503);
}

#[test]
fn a_token_closes_all_but_health_and_other_sites_get_no_stream() {
    let site = Site::new(Some("secret"));
    assert_eq!(site.get("/health").0, 503);
    for path in ["/", "/main.js", "/status", "/metrics", "/api/state"] {
        assert_eq!(site.get(path).0, 401, "{path}");
        assert_eq!(site.get(&format!("{path}?token=secret")).0, 200, "{path}");
    }
    assert_eq!(site.get("/api/replay.wav").0, 401);
    assert_eq!(site.request("POST /api/command", "").0, 401);
    for path in ["/api/events", "/api/audio", "/api/tracks"] {
        assert_eq!(site.open(path, None).err(), Some(401));
        let path = format!("{path}?token=secret");
        assert_eq!(
            site.open(&path, Some("http://other.example")).err(),
            Some(403)
        );
        assert!(
            site.open(&path, Some(&format!("http://{}", site.host())))
                .is_ok()
        );
    }
}

#[test]
fn bad_commands_are_refused_with_the_reason() {
    let (handle, stage) = (Handle::default(), Stage::default());
    let server = serve_demo(([127, 0, 0, 1], 0).into(), None, &handle, &stage).unwrap();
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
    let mut socket = site.open("/api/tracks", None).unwrap();
    let (_, state) = site.command(json!({"command": "replay", "on": true}));
    assert!(state["replay"]["length_s"].as_f64().unwrap() > 10.0);

    let (_, file) = site.request("GET /api/replay.wav", "");
    let samples = hound::WavReader::new(Cursor::new(file))
        .unwrap()
        .into_samples();
    let tracks: Vec<f32> = samples.map(Result::unwrap).collect();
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
    let mut stalled = site.open("/api/tracks", None).unwrap();
    let length = 5 * RATE * 5 * 2;
    let listen = |_| {
        let mut socket = site.open("/api/tracks", None).unwrap();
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
    let mut socket = site.open("/api/events", None).unwrap();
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
