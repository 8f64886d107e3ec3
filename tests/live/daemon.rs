//! Configs, logs and the service manager.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use crate::harness::{BINARY, Folder, eventually};
use crate::{MICS, conversation};

#[test]
fn check_names_the_line_and_opens_no_device() {
    let folder = Folder::new();
    fs::write(folder.path("good.toml"), "\u{feff}Input = \"absent\"\r\n").unwrap();
    folder.run("check --config good.toml", 0);
    fs::write(folder.path("bad.toml"), "rate = 16000\ntalker = 2\n").unwrap();
    for command in ["check", "run"] {
        let log = folder.run(&format!("{command} --config bad.toml"), 2);
        assert!(
            log.contains("bad.toml, line 2: unknown key `talker`: did you mean `talkers`?"),
            "{log}"
        );
    }
    assert!(
        folder
            .run("check --config absent.toml", 2)
            .contains("No such file")
    );
}

#[test]
fn a_reload_starts_a_recording_and_a_bad_one_changes_nothing() {
    let folder = Folder::with_input(&conversation(20).mix, MICS);
    let write = |more: &str| {
        let text = format!("input = 'in.wav'\noutput = []\nlog_format = 'json'\n{more}");
        fs::write(folder.path("u.toml"), text).unwrap();
    };
    write("");
    let run = folder.start("run --config u.toml");
    run.says("listening to", 1);
    for (text, answer) in [
        ("record = 'rec'\nrecord_mics = true", "reloaded"),
        (
            "recrod = 'elsewhere'",
            "keeping the old config: u.toml, line 4",
        ),
        ("talkers = 2", "changing `talkers` needs a restart"),
    ] {
        write(text);
        run.signal(libc::SIGHUP);
        run.says(answer, 1);
    }
    let recorded = || folder.read(&folder.recordings("mics")[0]).len();
    let so_far = recorded();
    assert!(eventually(|| recorded() > so_far));
    run.terminates_with(0);
    assert_eq!(
        folder.json_lines("log").last().unwrap()["message"],
        "stopped"
    );
}

#[test]
fn systemd_hears_that_it_is_ready_alive_and_stopping_even_without_a_device() {
    let folder = Folder::new();
    let socket = UnixDatagram::bind(folder.path("notify")).unwrap();
    socket
        .set_read_timeout(Some(Duration::from_secs(30)))
        .unwrap();
    let next = || {
        let mut bytes = [0; 4096];
        let length = socket.recv(&mut bytes).unwrap();
        String::from_utf8_lossy(&bytes[..length]).into_owned()
    };
    let run = folder.shell(
        "NOTIFY_SOCKET=$PWD/notify exec unbabble run --input absent",
        "log",
    );
    for _ in 0..2 {
        assert!(
            next()
                .starts_with("READY=1\nWATCHDOG=1\nSTATUS=waiting for a device called \"absent\"")
        );
    }
    run.terminates_with(0);
    while !next().starts_with("STOPPING=1") {}
}

#[test]
fn it_serves_its_status_while_it_waits_and_keeps_the_token_out_of_the_log() {
    let folder = Folder::new();
    let run = folder.start("run --input absent --listen 0 --token sesame");
    run.says("waiting for", 1);
    let log = run.log();
    assert!(!log.contains("sesame"), "{log}");
    let address = log
        .split("serving http://")
        .nth(1)
        .unwrap()
        .split('/')
        .next()
        .unwrap();
    assert!(address.starts_with("127.0.0.1:"));
    let (mut server, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    let headers = format!("Host: {address}\r\nAuthorization: Bearer sesame\r\nConnection: close");
    write!(server, "GET /status HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    server.read_to_string(&mut answer).unwrap();
    assert!(answer.contains(r#""state":"waiting""#), "{answer}");
}

#[test]
fn systemd_accepts_the_unit() {
    let folder = Folder::new();
    let unit = include_str!("../../configs/unbabble.service").replace("/usr/bin/unbabble", BINARY);
    fs::write(folder.path("unbabble.service"), unit).unwrap();
    let log = folder
        .shell("systemd-analyze verify --man=no ./unbabble.service", "log")
        .ends_with(0);
    assert!(!log.contains("unbabble"), "{log}");

    // What systemd makes of it: the sound module comes first, netlink is open, and files are private.
    let line = "SYSTEMD_LOG_LEVEL=debug systemd-analyze verify --man=no ./unbabble.service >dump";
    folder.shell(line, "log").ends_with(0);
    let line = "systemd-analyze security --offline=true ./unbabble.service >>dump";
    folder.shell(line, "log").ends_with(0);
    for setting in [
        "Wants: modprobe@snd.service",
        "After: modprobe@snd.service",
        "may allocate netlink sockets",
        "StateDirectoryMode: 0700",
        "UMask: 0077",
    ] {
        assert!(folder.text("dump").contains(setting), "{setting}");
    }
}

#[test]
fn every_key_is_documented() {
    let page = include_str!("../../docs/config.md");
    let presets = unbabble::config::Array::all()
        .iter()
        .map(|array| array.name.as_str());
    for name in unbabble::config::Config::KEYS
        .iter()
        .copied()
        .chain(presets)
    {
        assert!(page.contains(&format!("| `{name}` |")), "{name}");
    }
}
