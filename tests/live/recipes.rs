//! Runs the shell blocks of docs/recipes.md as they are printed, with a virtual ReSpeaker.
#![cfg(feature = "pipewire")]

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::harness::{Folder, eventually};
use crate::server::{RESPEAKER, Server, lag};
use crate::{MICS, RATE, as_respeaker, channel, conversation, level_db};

/// The first shell block under a heading.
fn recipe(heading: &str) -> String {
    let page = include_str!("../../docs/recipes.md");
    let (_, section) = page.split_once(&format!("## {heading}\n")).unwrap();
    section
        .split("```")
        .nth(1)
        .unwrap()
        .strip_prefix("sh\n")
        .unwrap()
        .to_owned()
}

fn folder_with_scene() -> Folder {
    Folder::with_input(&as_respeaker(&conversation(7).mix), 6)
}

/// The correlation in the last second in which both have sound.
fn likeness(a: &[f32], b: &[f32]) -> f32 {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let pairs = a.chunks_exact(RATE).zip(b.chunks_exact(RATE));
    let sounding = pairs.filter(|(a, b)| level_db(a).min(level_db(b)) > -45.0);
    sounding
        .map(|(a, b)| dot(a, b).abs() / (dot(a, a) * dot(b, b)).sqrt())
        .next_back()
        .unwrap_or(1.0)
}

#[test]
fn each_talker_becomes_a_pipewire_source() {
    let folder = folder_with_scene();
    let server = Server::start(&folder);
    let _array = server.plug(RESPEAKER, 6);
    let run = folder.shell(&recipe("Each talker as a PipeWire source"), "log");
    run.says("playing on \"talkers\"", 1);
    server.has_port("talker-3:");
    let record = |slot| {
        let flags = format!(
            "--target talker-{slot} -P '{{node.dont-reconnect=true}}' --rate {RATE} --channels 1"
        );
        folder.shell(&format!("exec pw-record {flags} {slot}.wav"), "record.log")
    };
    let recorders = [0, 1, 3].map(record);
    server.play("in.wav", 6, "air").ends_with(0);
    drop(recorders);
    let [first, second, empty] = [0, 1, 3].map(|slot| folder.read(format!("{slot}.wav")));
    let end_db = |slot: &[f32]| level_db(&slot[slot.len() - 3 * RATE..]);
    assert!(
        end_db(&first) > -40.0 && end_db(&second) > -40.0,
        "{}",
        run.log()
    );
    assert!(end_db(&empty) < -70.0 && likeness(&first, &second) < 0.5);
}

#[test]
fn arecord_feeds_it_through_a_pipe() {
    let folder = folder_with_scene();
    let server = Server::start(&folder);
    let _array = server.plug(RESPEAKER, 6);
    let line = recipe("Between arecord and another program").replace("hw:CARD=ArrayUAC10", "mic");
    let config = folder.text("asound.conf")
        + "pcm.mic { type pipewire capture_node mic }\n\
        pcm.!default { type file file played.raw format raw slave.pcm speaker }\n";
    fs::write(folder.path("asound.conf"), config).unwrap();
    let run = folder.shell(
        &format!("export PIPEWIRE_PROPS='{{stream.dont-remix=true}}'\n{line}"),
        "log",
    );
    run.says("listening to", 1);
    server.play("in.wav", 6, "air").ends_with(0);
    let played = folder.read_s16("played.raw");
    let [first, second] = [0, 1].map(|slot| channel(&played, 2, slot));
    assert!(likeness(&first, &second) < 0.5, "{}", run.log());
}

#[test]
fn a_recogniser_gets_one_talker() {
    let folder = folder_with_scene();
    let stand_in = folder.path("pocketsphinx_continuous");
    fs::write(&stand_in, "#!/bin/sh\nexec cat >heard.raw\n").unwrap();
    fs::set_permissions(stand_in, fs::Permissions::from_mode(0o755)).unwrap();
    let server = Server::start(&folder);
    let _array = server.plug(RESPEAKER, 6);
    let run = folder.shell(&recipe("One talker to a speech recogniser"), "log");
    run.says("rate_hz=16000 channels=1", 1);
    server.play("in.wav", 6, "air").ends_with(0);
    let so_far = folder.read_s16("heard.raw").len();
    assert!(eventually(
        || folder.read_s16("heard.raw").len() > so_far + 2 * RATE
    ));
    let heard = &folder.read_s16("heard.raw")[so_far - RATE..][..3 * RATE];
    let mut take = conversation(7);
    take.take_front(5 * RATE);
    let start = lag(&channel(&take.mix, MICS, 0)[..RATE], heard, 1);
    let scores = take.score(&heard[start..][..RATE], 1, 0..RATE);
    assert!(scores.iter().any(|score| score.gain_db > 3.0), "{scores:?}");
    assert!(!folder.json_lines("talkers.jsonl").is_empty());
}
