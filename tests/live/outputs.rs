//! Pipes, files and recordings.

use std::fs;

use crate::harness::{Folder, eventually, logged, sleep_s};
use crate::{MICS, RATE, as_respeaker, channel, conversation, gain_db, level_db, separate};

const RAW: &str = "--input - --channels 4 --rate 16000 --input-format f32le";

#[test]
fn a_pipe_is_separated_without_loss_and_every_output_agrees() {
    let take = conversation(12);
    let folder = Folder::new();
    folder.write_raw("in.raw", &take.mix);
    let outputs = "--output - --output out.wav --record rec --record-mics --report reports";
    let log = folder.run(&format!("run {RAW} {outputs} <in.raw >out.raw"), 0);
    assert!(
        log.contains("raw PCM format=s16le rate_hz=16000 channels=4"),
        "{log}"
    );

    let (piped, slots) = (folder.read_s16("out.raw"), folder.read("out.wav"));
    assert_eq!((piped.len(), slots.len()), (take.mix.len(), take.mix.len()));
    assert!(piped.iter().zip(&slots).all(|(a, b)| (a - b).abs() < 2e-5));
    let (live_db, expected_db) = (
        gain_db(&take, &slots, 6..12),
        gain_db(&take, &separate(&take), 6..12),
    );
    assert!(
        expected_db > 6.0 && live_db > expected_db - 2.0,
        "{live_db} against {expected_db}"
    );
    assert_eq!(folder.read(&folder.recordings("mics")[0]), take.mix);

    let reports = folder.json_lines("reports");
    let frames: Vec<u64> = reports
        .iter()
        .map(|report| report["frame"].as_u64().unwrap())
        .collect();
    assert!(frames.len() >= 12 && frames.is_sorted());
    let talkers = reports.last().unwrap()["talkers"].as_array().unwrap();
    assert_eq!(talkers.len(), 2);
    for talker in talkers {
        let recorded = folder.read(&folder.recordings(&format!("talker-{}.wav", talker["id"]))[0]);
        let slot = channel(&slots, MICS, talker["slot"].as_u64().unwrap() as usize);
        assert!(recorded[6 * RATE..] == slot[6 * RATE..]);
    }
}

#[test]
fn output_past_full_scale_clips_and_never_wraps() {
    let loud = |at: usize| 3.0 * (at as f32 * 0.05).sin();
    let folder = Folder::new();
    folder.write_raw(
        "in.raw",
        &(0..RATE / 8)
            .flat_map(|at| [loud(at); MICS])
            .collect::<Vec<_>>(),
    );
    folder.run(
        &format!("run {RAW} --output - --output out.wav --slot 0 <in.raw >out.raw"),
        0,
    );
    let (clipped, whole) = (folder.read_s16("out.raw"), folder.read("out.wav"));
    assert!(whole.iter().any(|&x| x > 2.0) && whole.iter().any(|&x| x < -2.0));
    assert!(
        clipped
            .iter()
            .zip(whole)
            .all(|(a, b)| (a - b.clamp(-1.0, 1.0)).abs() < 1e-4)
    );
}

#[test]
fn a_file_is_played_at_its_own_pace_and_can_be_resampled() {
    let take = conversation(2);
    let folder = Folder::with_input(&take.mix, MICS);
    let started = std::time::Instant::now();
    folder.run(
        "run --input in.wav --output - --output out.wav --output-rate 44100 --delay 1 >out.raw",
        0,
    );
    assert!(started.elapsed().as_secs_f64() > 1.9);
    let slots = folder.read_s16("out.raw");
    assert_eq!(slots.len(), 2 * 44_100 * MICS);
    assert!(level_db(&slots) > -50.0);
    assert!(!folder.path("recordings").exists() && !folder.path("rec").exists());
}

#[test]
fn nothing_that_the_user_has_is_overwritten() {
    let folder = Folder::with_input(&conversation(1).mix[..RATE], MICS);
    let before = fs::read(folder.path("in.wav")).unwrap();
    assert!(
        folder
            .run("run --input in.wav --output in.wav", 4)
            .contains("exists")
    );
    assert!(
        folder
            .run("run --input in.wav --report in.wav", 4)
            .contains("another name")
    );
    assert!(
        folder
            .run("run --input in.wav --record in.wav", 4)
            .contains("in.wav")
    );
    assert_eq!(fs::read(folder.path("in.wav")).unwrap(), before);
    for _ in 0..3 {
        folder.run("run --input in.wav --record rec --record-mics", 0);
    }
    assert_eq!(folder.recordings("mics").len(), 3);
}

#[test]
fn the_inputs_format_is_never_guessed_at() {
    let folder = Folder::with_input(&conversation(1).mix, MICS);
    assert!(
        folder
            .run("run --input in.wav --rate 8000", 2)
            .contains("is at 16000 Hz")
    );
    assert!(
        folder
            .run("run --input - <in.wav", 2)
            .contains("give `channels` and `rate`")
    );
    assert!(
        folder
            .run(&format!("run {RAW} --output none <in.wav"), 3)
            .contains("arecord -t raw")
    );
    assert!(
        folder
            .run(&format!("run {RAW} --output none </dev/null"), 3)
            .contains("before any audio")
    );
}

#[test]
fn a_recording_is_readable_after_kill_9() {
    let take = conversation(8);
    let folder = Folder::with_input(&take.mix, MICS);
    let mut run = folder.start("run --input in.wav --record rec --record-mics --report reports");
    let heard = || {
        folder
            .json_lines("reports")
            .last()
            .map_or(0, |report| report["frame"].as_u64().unwrap())
    };
    assert!(eventually(|| heard() > 4 * RATE as u64));
    run.signal(libc::SIGKILL);
    assert!(eventually(|| run.has_ended()));
    let least_frames = heard() as usize - 2 * RATE;
    assert!(
        folder
            .read(&folder.recordings("mics")[0])
            .starts_with(&take.mix[..least_frames * MICS])
    );
    assert!(folder.read(&folder.recordings("talker")[0]).len() >= least_frames);
}

#[test]
fn a_reader_that_leaves_or_a_full_disk_stops_only_its_own_output() {
    let take = conversation(3);
    let folder = Folder::with_input(&take.mix, MICS);
    let log = folder
        .shell(
            "unbabble run --input in.wav --output - --output out.wav | head -c 9",
            "log",
        )
        .ends_with(4);
    assert!(
        log.contains("cannot write standard output: Broken pipe"),
        "{log}"
    );
    assert_eq!(folder.read("out.wav").len(), take.mix.len());

    // A limit of 100 KiB on files stands for the full disk.
    let line = "(ulimit -f 100; unbabble run --input in.wav --output - --record rec --record-mics) | cat >out.raw";
    let log = folder.shell(line, "log").ends_with(4);
    assert!(
        log.contains("recording has stopped: cannot write rec/"),
        "{log}"
    );
    assert_eq!(folder.read_s16("out.raw").len(), take.mix.len());
    assert!(
        take.mix
            .starts_with(&folder.read(&folder.recordings("mics")[0]))
    );

    // With no output left there is no reason to go on.
    folder
        .shell(
            &format!("unbabble run {RAW} --output - </dev/zero | head -c 9"),
            "log",
        )
        .ends_with(4);
}

#[test]
fn a_reader_that_stalls_holds_up_neither_the_audio_nor_the_exit() {
    let take = conversation(7);
    let folder = Folder::with_input(&take.mix, MICS);
    folder.shell("mkfifo stalled absent", "log").ends_with(0);
    // With a playback device, even a missing one, the input does not wait for readers.
    let outputs = "--output default --output - --record rec --record-mics --report absent";
    let run = folder.start(&format!("run --input in.wav {outputs} 1<>stalled"));
    run.says("a pipe's reader or the disk is too slow", 1);
    assert!(eventually(
        || folder.read(&folder.recordings("mics")[0]) == take.mix
    ));
    run.terminates_with(130);
}

#[test]
fn a_machine_that_cannot_keep_up_says_so_and_loses_no_audio() {
    let take = conversation(7);
    let folder = Folder::with_input(&take.mix, MICS);
    let log = folder.run("run --input in.wav --output out.wav --slow-learner 2000", 0);
    assert!(log.contains("learning has slowed down"), "{log}");
    assert_eq!(logged(&log, "consumer_dropouts"), 0.0);
    let slots = folder.read("out.wav");
    assert_eq!(slots.len(), take.mix.len());
    assert!(
        slots
            .chunks(RATE * MICS)
            .all(|second| level_db(second) > -60.0)
    );
}

#[test]
fn a_dead_mic_is_named_by_its_channel() {
    let mut take = conversation(20);
    take.mix.iter_mut().step_by(MICS).for_each(|x| *x = 0.0);
    let folder = Folder::with_input(&as_respeaker(&take.mix), 6);
    let run = folder.start("run --input in.wav --array respeaker-usb --output none");
    run.says(
        "channel 1 is dead, so only the other microphones are used",
        1,
    );
}

#[test]
fn digital_silence_is_blamed_on_the_permission_or_on_the_firmware() {
    let silence = vec![0.0; 30 * RATE * MICS];
    for (samples, channels, flags, cause) in [
        (
            silence.clone(),
            MICS,
            "",
            "permission to use the microphone",
        ),
        (
            as_respeaker(&silence),
            6,
            "--array respeaker-usb",
            "Flash its 6-channel firmware",
        ),
    ] {
        let folder = Folder::with_input(&samples, channels);
        let run = folder.start(&format!("run --input in.wav --output none {flags}"));
        run.says(cause, 1);
        sleep_s(0.3);
        assert_eq!(run.terminates_with(0).matches("WARN").count(), 1);
    }
}

#[test]
fn a_slow_reader_gets_all_that_a_long_delay_holds_back() {
    let (folder, mics) = (Folder::new(), conversation(1).mix.repeat(20));
    folder.write_raw("in.raw", &mics);
    let slowly =
        "(sleep 2; for _ in $(seq 8); do dd bs=64k count=2 status=none; sleep 0.2; done; cat)";
    let line = format!("unbabble run {RAW} --delay 10 --output - <in.raw | {slowly} >out.raw");
    folder.shell(&line, "log").ends_with(0);
    assert_eq!(folder.read_s16("out.raw").len(), mics.len());
}
