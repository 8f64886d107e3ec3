//! `unbabble run` and `unbabble devices` against real audio servers.
#![cfg(feature = "pipewire")]

use std::ops::Range;

use unbabble::room::Take;

use crate::harness::{Folder, Process, eventually, logged, sleep_s};
use crate::server::{RELAXED, RESPEAKER, Server, lag, locate};
use crate::{MICS, RATE, as_respeaker, channel, conversation, gain_db, level_db, separate};

/// What is played is found again in pieces, so that a busy machine's hiccup costs only one of them.
const PIECE: usize = RATE / 4;

/// The array's first channel and all of the speaker's.
fn read_tap(folder: &Folder, recorder: Process) -> (Vec<f32>, Vec<f32>) {
    sleep_s(1.0);
    recorder.signal(libc::SIGINT);
    drop(recorder);
    let tap = folder.read("tap.wav");
    let speaker = tap
        .chunks_exact(2 * MICS)
        .flat_map(|frame| frame[MICS..].to_vec());
    (channel(&tap, 2 * MICS, 0), speaker.collect())
}

/// The mean gain over the pieces of these seconds that `slots_of` finds, which must be most of them.
fn gain_in_pieces_db(
    take: &Take,
    seconds: Range<usize>,
    slots_of: impl Fn(Range<usize>) -> Option<Vec<f32>>,
) -> f32 {
    let (mut found, mut slots) = (Take::new(MICS), Vec::new());
    let mut rest = take.clone();
    rest.take_front(seconds.start * RATE);
    for start in (seconds.start * RATE..seconds.end * RATE).step_by(PIECE) {
        let piece = rest.take_front(PIECE);
        if let Some(more) = slots_of(start..start + PIECE) {
            found.append(&piece);
            slots.extend(more);
        }
    }
    assert!(
        2 * found.frames() >= seconds.len() * RATE,
        "the server lost most of the input"
    );
    gain_db(&found, &slots, 0..found.frames() / RATE)
}

#[test]
fn a_scene_through_pipewire_is_separated_as_well_as_without_devices() {
    let take = conversation(17);
    let expected_db = gain_db(&take, &separate(&take), 8..16);
    let folder = Folder::with_input(&take.mix, MICS);
    let server = Server::start(&folder);
    let recorder = server.record_tap();
    let run = folder.start(&format!(
        "run --input pipewire:array --output speaker {RELAXED}"
    ));
    run.says("playing on", 1);
    server.play("in.wav", MICS, "array").ends_with(0);
    let (array, speaker) = read_tap(&folder, recorder);
    let log = run.terminates_with(0);

    let mic = channel(&take.mix, MICS, 0);
    let live_db = gain_in_pieces_db(&take, 8..16, |frames| {
        let at = locate(&mic[frames.clone()], &array)?;
        let late = at
            + lag(
                &mic[frames],
                &speaker[at * MICS..][..(PIECE + RATE / 2) * MICS],
                MICS,
            );
        Some(speaker[late * MICS..][..PIECE * MICS].to_vec())
    });
    println!("{live_db:.1} dB through the server, {expected_db:.1} dB without");
    assert!(expected_db > 6.0 && live_db > expected_db - 2.0, "{log}");
}

#[test]
fn a_known_array_is_found_and_only_its_raw_mics_are_used_whatever_the_speakers_rate() {
    let take = conversation(4);
    let folder = Folder::with_input(&as_respeaker(&take.mix), 6);
    let server = Server::start(&folder);
    let _array = server.plug(RESPEAKER, 6);
    folder.run("devices >devices", 0);
    assert!(
        folder
            .text("devices")
            .contains("6 channels at 16000 Hz, known as the array respeaker-usb")
    );

    let recorder = server.record_tap();
    let outputs = "--output speaker --output-rate 44100 --record rec --record-mics";
    let run = folder.start(&format!("run {outputs} {RELAXED}"));
    run.says("4 channels at 44100 Hz", 1);
    server.play("in.wav", 6, "air").ends_with(0);
    let (_, speaker) = read_tap(&folder, recorder);
    let log = run.terminates_with(0);
    assert!(
        log.contains("preset=\"respeaker-usb\" mics=[1, 2, 3, 4]"),
        "{log}"
    );

    let recorded = folder.read(&folder.recordings("mics")[0]);
    let mut pieces = take.mix.chunks(PIECE * MICS);
    assert!(pieces.any(|piece| locate(piece, &recorded).is_some()));
    let sum: Vec<f32> = speaker
        .chunks(MICS)
        .map(|frame| frame.iter().sum())
        .collect();
    let energy_db = |x: &[f32]| level_db(x) + 10.0 * (x.len() as f32).log10();
    assert!((energy_db(&sum) - energy_db(&channel(&take.mix, MICS, 0))).abs() < 3.0);
}

#[test]
fn inputs_that_cannot_work_are_refused_with_the_fix() {
    let folder = Folder::new();
    let server = Server::start(&folder);
    let _array = server.plug(RESPEAKER, 2);
    for (args, code, fix) in [
        ("", 5, "Flash its 6-channel firmware"),
        (
            "--input pipewire:array --channels 8",
            5,
            "has 4 channels, not 8",
        ),
        ("--input pipewire:array --mics 1,2,3,4", 2, "no channel 4"),
        ("--input pipewire:input_default", 5, "name the array itself"),
        ("--input alsa:default", 5, "name the array itself"),
    ] {
        let log = folder.run(&format!("run {args}"), code);
        assert!(log.contains(fix), "{log}");
    }
    // ALSA's plugin would give two of the four channels.
    let run = folder.start("run --input alsa:array --output none");
    run.says("(pipewire:array, 4 channels", 1);
}

#[test]
fn it_waits_for_its_own_array_through_every_fault_and_separates_again_at_once() {
    let mut take = conversation(20);
    let folder = Folder::new();
    let mut plays = Vec::new();
    for (name, seconds) in [("first.wav", 8), ("second.wav", 6), ("third.wav", 6)] {
        plays.push(take.take_front(seconds * RATE));
        folder.write(name, &as_respeaker(&plays.last().unwrap().mix), 6);
    }
    let outputs = "--output speaker --output out.wav --record rec --record-mics";
    let run = folder.start(&format!("run --array respeaker-usb {outputs} {RELAXED}"));
    run.says("waiting for a ReSpeaker", 1);

    let server = Server::start(&folder);
    let array = server.plug(RESPEAKER, 6);
    run.says("listening to", 1);
    server.play("first.wav", 6, "air").ends_with(0);
    drop(array);
    run.says("to come back", 1);
    // Another input is there all the while, and it neither takes that nor spins.
    let busy_s = run.busy_s();
    sleep_s(2.0);
    assert!(run.busy_s() - busy_s < 0.5);
    assert_eq!(run.log().matches("listening to").count(), 1);

    let _array = server.plug(RESPEAKER, 6);
    run.says("listening to", 2);
    server.play("second.wav", 6, "air").ends_with(0);
    server.crash();
    run.says("lost pipewire:mic", 2);

    let server = Server::start(&folder);
    let array = server.plug(RESPEAKER, 6);
    run.says("listening to", 3);
    run.says("playing on", 2);
    server.play("third.wav", 6, "air").ends_with(0);
    drop(array);
    run.says("lost pipewire:mic", 3);
    let log = run.terminates_with(0);
    assert!(
        logged(&log, "input_dropouts") >= 3.0 && logged(&log, "reconnects") >= 3.0,
        "{log}"
    );

    let heard = channel(&folder.read(&folder.recordings("mics")[0]), MICS, 0);
    let slots = folder.read("out.wav");
    for play in &plays[1..] {
        let mic = channel(&play.mix, MICS, 0);
        let slots_of =
            |frames| Some(slots[locate(&mic[frames], &heard)? * MICS..][..PIECE * MICS].to_vec());
        let gain_db = gain_in_pieces_db(play, 2..4, slots_of);
        println!("{gain_db:.1} dB from 2 to 4 s after the audio returned");
        assert!(gain_db > 6.0);
    }
}

#[test]
fn stalls_are_counted_and_leave_no_delay_behind() {
    let take = conversation(9);
    let folder = Folder::with_input(&take.mix, MICS);
    let server = Server::start(&folder);
    let recorder = server.record_tap();
    let run = folder.start(&format!(
        "run --input pipewire:array --output speaker --talkers 1 {RELAXED}"
    ));
    run.says("playing on", 1);
    let player = server.play("in.wav", MICS, "array");
    for _ in 0..3 {
        sleep_s(1.0);
        run.signal(libc::SIGSTOP);
        sleep_s(0.4);
        run.signal(libc::SIGCONT);
    }
    player.ends_with(0);
    let (array, speaker) = read_tap(&folder, recorder);
    let log = run.terminates_with(0);
    assert!(logged(&log, "input_dropouts") >= 3.0, "{log}");

    let mic = channel(&take.mix, MICS, 0);
    let delay_ms = |start: usize| {
        let at = locate(&mic[start..][..PIECE], &array)?;
        let frames = lag(
            &mic[start..][..PIECE],
            &speaker[at * MICS..][..(PIECE + RATE * 3 / 4) * MICS],
            MICS,
        );
        Some(frames as f64 * 1e3 / RATE as f64)
    };
    let mut delays_ms: Vec<f64> = (6 * RATE..8 * RATE)
        .step_by(PIECE)
        .filter_map(delay_ms)
        .collect();
    delays_ms.sort_by(f64::total_cmp);
    // Two blocks, the margin and the separator, and one block for the server.
    let target_ms = 3.0 * 64.0 + 130.0 + 4.0;
    println!("{delays_ms:?} ms against at most {target_ms}");
    assert!(delays_ms[delays_ms.len() / 2] < target_ms + 10.0, "{log}");
}

#[test]
fn a_frozen_server_cannot_keep_it_from_ending() {
    let folder = Folder::new();
    let server = Server::start(&folder);
    let mut run = folder.start("run --input pipewire:array --output speaker");
    run.says("playing on", 1);
    folder
        .shell("kill -STOP $(cat server.pid)", "kill.log")
        .ends_with(0);
    run.says("no audio is flowing", 1);
    let started = std::time::Instant::now();
    run.signal(libc::SIGTERM);
    assert!(eventually(|| run.has_ended()));
    let elapsed = started.elapsed();
    server.crash();
    run.ends_with(0);
    assert!(elapsed.as_secs_f64() < 2.0);
}

#[test]
fn a_reload_moves_the_output_and_keeps_what_was_learnt() {
    let folder = Folder::with_input(&conversation(20).mix, MICS);
    let server = Server::start(&folder);
    let write = |more: &str| {
        let text = format!("input = 'pipewire:array'\nreport = 'reports'\n{more}");
        std::fs::write(folder.path("u.toml"), text).unwrap();
    };
    let last_report = || folder.json_lines("reports").pop().unwrap_or_default();
    let slots = || {
        let talkers = last_report()["talkers"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        talkers
            .iter()
            .map(|t| (t["id"].as_u64(), t["slot"].as_u64()))
            .collect::<Vec<_>>()
    };
    write("output = 'speaker'\nbuffer_ms = 64");
    let run = folder.start("run --config u.toml");
    let _player = server.play("in.wav", MICS, "array");
    assert!(eventually(|| slots().len() == 2), "{}", run.log());
    let (before, frame) = (slots(), last_report()["frame"].as_u64().unwrap());

    write("output = 'speaker'\nbuffer_ms = 64\nmics = [0, 7]");
    run.signal(libc::SIGHUP);
    run.says("keeping the old config: `mics`: there is no channel 7", 1);
    write("output = 'pipewire:tap'\nbuffer_ms = 32\neffort = 'low'\ndelay = 0.5");
    run.signal(libc::SIGHUP);
    run.says("playing on \"tap\"", 1);
    let reports = folder.json_lines("reports").len();
    assert!(eventually(|| folder.json_lines("reports").len() > reports));
    assert!(
        last_report()["frame"].as_u64().unwrap() > frame,
        "{}",
        run.log()
    );
    assert_eq!(slots(), before);

    write("output = 'pipewire:tap'\nmics = [0, 1, 2]");
    run.signal(libc::SIGHUP);
    assert!(
        eventually(|| last_report()["mics"].as_array().unwrap().len() == 3),
        "{}",
        run.log()
    );
    run.terminates_with(0);
}

#[cfg(feature = "jack")]
#[test]
fn it_outlives_a_jack_server() {
    let folder = Folder::new();
    let line = format!(
        "exec jackd -n {} -r -S -d dummy -C 4 -P 2 -r 48000 -p 1024",
        folder.jack_name()
    );
    let run =
        folder.start("run --input jack:input --channels 4 --output jack:output --report reports");
    run.says("waiting for", 1);
    for round in 1..=2 {
        let server = folder.shell(&line, "jack.log");
        run.says("playing on", round);
        let reports = folder.json_lines("reports").len();
        assert!(
            eventually(|| folder.json_lines("reports").len() > reports + 1),
            "{}",
            run.log()
        );
        drop(server);
        run.says("lost jack:input", round);
    }
    run.terminates_with(0);
}
