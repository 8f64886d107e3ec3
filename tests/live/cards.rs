//! `unbabble run` with the made-up sound cards of tests/mock-card, which have real names and formats.

use std::f32::consts::TAU;
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use num_complex::Complex32;
use unbabble::files::Reader;

use crate::channel;
use crate::harness::{Folder, Process, eventually};

const MOCK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mock-card");
const RECORD: &str = "--record rec --record-mics --buffer-ms 64";
/// As ALSA is configured outside Debian.
const NO_HINTS: &str = "MOCK_ALSA_CONFIG='defaults.namehint.extended off'";
/// Each card with its ALSA id, its preset and its raw mics.
const ARRAYS: [(&str, &str, &str, std::ops::Range<usize>); 8] = [
    ("respeaker", "ArrayUAC10", "respeaker-usb", 1..5),
    ("xvf3800", "Array", "xvf3800", 2..6),
    ("uma-8", "SPK", "uma-8", 0..7),
    ("uma-16-v1", "UAC20", "uma-16", 0..16),
    ("uma-16", "UMA16v2", "uma-16", 0..16),
    ("ps3-eye", "CameraB404271", "ps3-eye", 0..4),
    ("unknown-24bit", "Eight", "", 0..8),
    ("unknown-six", "Six", "", 0..6),
];

/// Plugs in more cards, and starts a command that sees all of the folder's.
pub fn with_cards(folder: &Folder, cards: &str, command: &str, log: &str) -> Process {
    let line = format!("MOCK_DIR=$PWD exec '{MOCK}/run' '{cards}' env {command}");
    folder.shell(&line, log)
}

fn start(folder: &Folder, cards: &str, args: &str) -> Process {
    with_cards(folder, cards, &format!("unbabble run {args}"), "log")
}

/// The card's channel whose tone has nearly all of the power.
fn tone(samples: &[f32], rate_hz: usize) -> Option<usize> {
    // In short windows, so that a lost block does no harm.
    let power = |channel: usize| -> f32 {
        let step = TAU * (500 + 200 * channel) as f32 / rate_hz as f32;
        let turned = |(at, x): (usize, &f32)| Complex32::cis(step * at as f32) * x;
        let bin = |window: &[f32]| window.iter().enumerate().map(turned).sum::<Complex32>();
        let windows = samples.chunks_exact(rate_hz / 100);
        windows.map(|window| bin(window).norm_sqr()).sum()
    };
    let powers: Vec<f32> = (0..16).map(power).collect();
    let total: f32 = powers.iter().sum();
    powers.iter().position(|&power| power > 0.9 * total)
}

/// Ends a run once it has recorded, and checks which of the card's channels it took for its mics.
#[track_caller]
fn records(folder: &Folder, run: Process, mics: std::ops::Range<usize>) -> String {
    let mut tones = Vec::new();
    let recorded = eventually(|| {
        let path = folder.recordings("mics").pop();
        let Some(mut reader) = path.and_then(|path| Reader::open(path).ok()) else {
            return false;
        };
        let (channels, rate_hz) = (reader.channels(), reader.rate_hz() as usize);
        let samples = reader.read_to_end().unwrap_or_default();
        let sounding = samples.iter().filter(|&&sample| sample != 0.0).count();
        let mic = |index| tone(&channel(&samples, channels, index), rate_hz);
        let enough = sounding > channels * rate_hz / 5;
        tones = (0..channels).filter(|_| enough).map(mic).collect();
        enough
    });
    let log = run.log();
    drop(run);
    assert!(recorded, "{log}");
    assert_eq!(tones, mics.map(Some).collect::<Vec<_>>(), "{log}");
    fs::remove_dir_all(folder.path("rec")).unwrap();
    log
}

#[test]
fn every_array_gives_its_raw_mics_in_order_through_alsa() {
    for (card, id, preset, mics) in ARRAYS {
        let folder = Folder::new();
        let run = start(&folder, &format!("pi-hdmi,{card}"), RECORD);
        let log = records(&folder, run, mics);
        assert!(log.contains(&format!("hw:CARD={id},DEV=0")), "{log}");
        let said = log.split("preset=\"").nth(1).unwrap_or_default();
        assert_eq!(said.split('"').next(), Some(preset), "{log}");
        assert!(!log.contains("does not tell"), "{log}");
    }
}

#[test]
fn every_spelling_of_a_card_works_without_debians_hints() {
    let folder = Folder::new();
    let line = |cards: &str, command: &str| {
        let line = format!("{NO_HINTS} MOCK_DIR=$PWD exec '{MOCK}/run' '{cards}' {command}");
        folder.shell(&line, "log")
    };
    line("respeaker,xvf3800", "arecord -L >hints").ends_with(0);
    assert!(!folder.text("hints").contains("hw:"));
    line("", "unbabble devices >devices").ends_with(0);
    assert!(folder.text("devices").contains("alsa:hw:CARD=Array,DEV=0"));
    for input in [
        "alsa:hw:CARD=Array,DEV=0",
        "alsa:hw:CARD=1,DEV=0",
        "hw:Array",
        "hw:1,0",
        "plughw:CARD=Array",
        "xvf",
    ] {
        let run = line("", &format!("unbabble run --input {input} {RECORD}"));
        records(&folder, run, 2..6);
    }
}

#[test]
fn a_pi_plays_in_stereo_on_an_output_that_it_has() {
    let config = concat!("--config ", env!("CARGO_MANIFEST_DIR"), "/configs");
    let (pi, service) = (
        format!("{config}/raspberry-pi.toml"),
        format!("{config}/unbabble.toml"),
    );
    for (cards, args, played) in [
        (
            "respeaker,pi-jack",
            "--output Headphones",
            "S16_LE, 2 channels at 48000 Hz",
        ),
        // A Pi 5: no jack, and a default device that does not open.
        ("pi-hdmi,respeaker", &pi, "S24_3LE, 2 channels at 16000 Hz"),
        (
            "pi-hdmi,xvf3800",
            &service,
            "S16_LE, 2 channels at 16000 Hz",
        ),
    ] {
        let folder = Folder::new();
        let run = start(&folder, cards, args);
        run.says("playing on", 1);
        assert_eq!(folder.text("card1.playback").lines().last(), Some(played));
    }
    let folder = Folder::new();
    let run = start(&folder, "pi-hdmi,respeaker", "--output Headphones");
    run.says("A Raspberry Pi 5 has no headphone jack", 1);
    run.says("alsa:hw:CARD=ArrayUAC10,DEV=0", 2);
}

#[test]
fn stock_firmware_is_refused_but_hides_no_other_array() {
    for stock in ["respeaker-stock", "xvf3800-stock"] {
        let folder = Folder::new();
        let log = start(&folder, stock, RECORD).ends_with(5);
        assert!(log.contains("Flash its 6-channel firmware"), "{log}");
        for (other, mics) in [("unknown-six", 0..6), ("ps3-eye", 0..4)] {
            let log = records(&folder, start(&folder, other, RECORD), mics);
            assert!(log.contains("Flash its 6-channel firmware"), "{log}");
        }
    }
}

#[test]
fn it_says_what_is_wrong_with_an_array_that_comes_later_and_goes_on_waiting() {
    let folder = Folder::new();
    let run = start(&folder, "", &format!("--listen 0 {RECORD}"));
    run.says("waiting for a known array", 1);
    with_cards(&folder, "respeaker-stock", "true", "plug.log").ends_with(0);
    run.says("Flash its 6-channel firmware", 1);

    let log = run.log();
    let (_, address) = log.split_once("http://").expect(&log);
    let address = address.split(['/', ' ', '\n']).next().unwrap();
    let (mut server, mut status) = (TcpStream::connect(address).unwrap(), String::new());
    let request = format!("GET /status HTTP/1.0\r\nHost: {address}\r\n\r\n");
    server.write_all(request.as_bytes()).unwrap();
    server.read_to_string(&mut status).unwrap();
    assert!(status.contains("Flash its 6-channel firmware"), "{status}");

    fs::remove_file(folder.path("card0")).unwrap();
    with_cards(&folder, "respeaker", "true", "plug.log").ends_with(0);
    records(&folder, run, 1..5);
}

#[test]
fn an_array_is_found_again_under_another_number() {
    let folder = Folder::new();
    let run = start(&folder, "xvf3800", "--output none --buffer-ms 64");
    run.says("listening to", 1);
    fs::remove_file(folder.path("card0")).unwrap();
    with_cards(&folder, "ps3-eye,xvf3800", "true", "plug.log").ends_with(0);
    run.says("listening to \"reSpeaker XVF3800", 2);
    assert!(folder.text("card1.capture").contains("6 channels"));
}

#[test]
fn a_muted_xvf3800_gets_the_mixer_commands_for_its_own_card() {
    let folder = Folder::new();
    let args = "--input hw:1 --output none --buffer-ms 64";
    let run = start(&folder, "xvf3800,xvf3800-muted", args);
    run.says(
        "amixer -c Array_1 cset name='Headset Capture Switch' on,on,on,on,on,on",
        1,
    );
    run.says(
        "amixer -c Array_1 cset name='Headset Capture Volume' 60,60,60,60,60,60",
        1,
    );
    assert!(!run.log().contains("Flash"), "{}", run.log());
}

#[cfg(feature = "pipewire")]
mod pipewire {
    use super::*;

    /// A desktop with one card, and that card's name there.
    fn desktop(folder: &Folder, card: &str) -> (Process, String) {
        let hold = "pactl list short cards | cut -f2 >name; exec sleep 600";
        let command = format!("'{MOCK}/desktop' sh -c '{hold}'");
        let desktop = with_cards(folder, card, &command, "desktop.log");
        let started = eventually(|| folder.text("name").ends_with('\n'));
        assert!(started, "{}", desktop.log());
        (desktop, folder.text("name").trim().into())
    }

    fn ask(folder: &Folder, command: &str) -> String {
        with_cards(folder, "", &format!("{command} >answer"), "ask.log").ends_with(0);
        folder.text("answer")
    }

    #[test]
    fn every_array_gives_its_raw_mics_in_order_in_every_profile() {
        for (card, _, _, mics) in ARRAYS {
            let folder = Folder::new();
            let (_desktop, name) = desktop(&folder, card);
            let active = || ask(&folder, "pactl list cards | grep 'Active Profile'");
            // Each with the host that must be used: PipeWire, wherever it gives every channel.
            let try_it = |host: &str| {
                let before = active();
                let log = records(&folder, start(&folder, "", RECORD), mics.clone());
                assert!(log.contains(&format!("({host}:")), "{before}{log}");
                assert_eq!(active(), before);
            };
            let has_six = active().contains("surround-21");
            try_it(if has_six { "alsa" } else { "pipewire" });
            let profiles: &[_] = match card {
                "respeaker" => &[
                    ("input:analog-surround-41", "surround-41", "alsa"),
                    ("input:analog-surround-50", "surround-50", "alsa"),
                    ("off", "", "alsa"),
                    ("input:analog-surround-51", "surround-51", "pipewire"),
                    ("pro-audio", "pro-input", "pipewire"),
                ],
                _ if has_six => &[("input:analog-surround-51", "surround-51", "pipewire")],
                "uma-8" => &[("pro-audio", "pro-input", "pipewire")],
                _ => &[],
            };
            for (profile, node, host) in profiles {
                ask(&folder, &format!("pactl set-card-profile {name} {profile}"));
                assert!(eventually(|| ask(&folder, "pw-link -o").contains(node)));
                try_it(host);
            }
        }
    }

    #[test]
    fn an_array_that_another_program_holds_works_after_the_printed_command() {
        let folder = Folder::new();
        let _desktop = desktop(&folder, "respeaker");
        let opened = folder.text("card0.capture");
        let _call = with_cards(&folder, "", "pw-record call.wav", "call.log");
        assert!(eventually(|| folder.text("card0.capture") != opened));
        let run = start(&folder, "", RECORD);
        run.says("has only 3 of the 6 channels", 1);
        let log = run.log();
        let command = &log[log.find("pactl ").expect(&log)..];
        ask(&folder, command.split('`').next().unwrap());
        records(&folder, run, 1..5);
    }

    #[test]
    fn stock_firmware_is_told_from_a_narrow_profile() {
        let folder = Folder::new();
        let _desktop = desktop(&folder, "xvf3800-stock");
        let log = start(&folder, "", RECORD).ends_with(5);
        assert!(log.contains("Flash its") && !log.contains("pactl"), "{log}");
    }

    #[test]
    fn the_library_without_its_config_files_says_nothing() {
        let folder = Folder::new();
        let line = "PIPEWIRE_CONFIG_DIR=$PWD unbabble devices";
        let log = folder.shell(line, "log").ends_with(0);
        assert!(!log.contains("pw.conf"), "{log}");
    }
}
