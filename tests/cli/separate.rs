//! What `separate` makes of a recording.

use unbabble::separator::{Separator, Settings};

use crate::{Folder, RATE, conversation};

#[test]
fn live_output_is_as_long_as_the_input_whatever_the_delay() {
    let folder = Folder::with_input(1);
    for flags in ["", "--suppress", "--delay 0.3", "--delay 2"] {
        folder.succeeds(&format!(
            "separate in.wav -o out.wav -f --live --slots 3 {flags}"
        ));
        let (output, channels) = folder.read("out.wav");
        assert_eq!((output.len(), channels), (3 * RATE, 3));
    }
}

#[test]
fn mics_and_array_pick_channels_counted_from_0() {
    let (folder, take) = (Folder::new(), conversation(4, 1));
    let padded: Vec<f32> = take
        .mix
        .chunks(4)
        .flat_map(|x| [0.5, x[0], x[1], x[2], x[3], 0.0])
        .collect();
    folder.write("four.wav", &take.mix, 4);
    folder.write("six.wav", &padded, 6);
    folder.succeeds("separate four.wav -o expected.wav --live");
    for input in [
        "six.wav --mics 1,2,3,4",
        "six.wav --array respeaker-usb",
        "four.wav --array respeaker-usb",
    ] {
        folder.succeeds(&format!("separate {input} -o picked.wav -f --live"));
        assert!(
            folder.read("picked.wav") == folder.read("expected.wav"),
            "{input}"
        );
    }
    folder.write("two.wav", &take.mix, 2);
    folder.refuses(
        "separate two.wav -o out --array respeaker-usb",
        3,
        "firmware",
    );
}

#[test]
fn bad_flags_are_refused() {
    let folder = Folder::with_input(1);
    for (flags, reason) in [
        ("--mics 1,2,3,4", "0 to 3"),
        ("--mics 1,2,1", "once"),
        ("--array respeeker", "respeaker-usb"),
        ("--mics 2", "2 to 16"),
        ("--talkers 0", "not 0"),
        ("--live --talkers 5", "`unbabble separate --talkers 5`"),
        ("--live --delay -1", "not -1"),
        ("--report out.wav", "--report"),
    ] {
        folder.refuses(&format!("separate in.wav -o out.wav {flags}"), 2, reason);
    }
}

#[test]
fn reports_are_json_lines_in_order() {
    let folder = Folder::with_input(2);
    let printed = folder
        .succeeds("separate in.wav -o a.wav --live --report -")
        .stdout;
    folder.succeeds("separate in.wav -o b.wav --live --report lines");
    assert_eq!(
        std::fs::read_to_string(folder.path("lines")).unwrap(),
        printed
    );
    let frame = |line| {
        serde_json::from_str::<serde_json::Value>(line).unwrap()["frame"]
            .as_u64()
            .unwrap()
    };
    let frames: Vec<u64> = printed.lines().map(frame).collect();
    assert!(frames.len() >= 4 && frames.is_sorted_by(|a, b| a < b));
    assert!(frames.iter().all(|&frame| frame <= 2 * RATE as u64));
}

#[test]
fn live_output_is_the_separators_without_its_delay() {
    let (folder, take) = (Folder::new(), conversation(4, 3));
    folder.write("in.wav", &take.mix, 4);
    folder.succeeds("separate in.wav -o out.wav --live --talkers 2 --delay 0.5 --suppress");
    let settings = Settings {
        talkers: Some(2),
        delay_seconds: 0.5,
        suppress: true,
        ..Settings::new(4, RATE as u32)
    };
    let mut separator = Separator::new(&settings).unwrap();
    let mut late = vec![0.0; take.frames() * 2];
    separator.process(&take.mix, &mut late).unwrap();
    let expected = &late[separator.delay_frames() * 2..];
    assert!(expected.iter().any(|x| x.abs() > 0.01));
    assert!(folder.read("out.wav").0.starts_with(expected));
}

#[test]
fn each_talker_comes_out_in_place_and_at_their_level() {
    let (folder, take) = (Folder::new(), conversation(4, 12));
    folder.write("in.wav", &take.mix, 4);
    for flags in [
        "",
        "--talkers 2",
        "--live --talkers 2",
        "--live --talkers 2 --delay 0.5",
    ] {
        folder.succeeds(&format!("separate in.wav -o out.wav -f {flags}"));
        let (output, channels) = folder.read("out.wav");
        assert_eq!((output.len(), channels), (2 * 12 * RATE, 2), "{flags}");
        // An output that was one frame out of place would fail this.
        for score in take.score(&output, channels, 7 * RATE..12 * RATE) {
            assert!(score.gain_db > 10.0, "{flags}: {score:?}");
        }
    }
}

#[test]
fn a_mic_that_is_left_out_is_named_by_its_channel() {
    let (folder, mut take) = (Folder::new(), conversation(5, 4));
    take.mix
        .iter_mut()
        .skip(3)
        .step_by(5)
        .for_each(|x| *x = 0.0);
    folder.write("in.wav", &take.mix, 5);
    for mode in ["", "--live"] {
        let said = folder
            .succeeds(&format!(
                "separate in.wav -o out.wav -f --mics 1,2,3,4 {mode}"
            ))
            .stderr;
        assert!(said.contains("channel 3 gives digital silence"), "{said}");
        assert_eq!(said.matches("left out").count(), 1, "{said}");
    }
}

#[test]
fn copies_and_silence_give_finite_output_and_the_cause() {
    let folder = Folder::new();
    let copies: Vec<f32> = conversation(1, 4)
        .mix
        .iter()
        .flat_map(|&x| [x; 3])
        .collect();
    folder.write("copies.wav", &copies, 3);
    folder.write("silence.wav", &vec![0.0; copies.len()], 3);
    for (input, cause) in [
        ("copies.wav", "copies of one"),
        ("silence.wav", "every microphone gives digital silence"),
    ] {
        for mode in ["", "--live"] {
            let said = folder
                .succeeds(&format!("separate {input} -o out.wav -f {mode}"))
                .stderr;
            assert!(said.contains(cause), "{input} {mode}: {said}");
            let (output, channels) = folder.read("out.wav");
            assert!(output.len() == 4 * RATE * channels && output.iter().all(|x| x.is_finite()));
        }
    }
}

#[test]
fn the_number_of_cores_changes_nothing_in_a_whole_file() {
    let folder = Folder::with_input(12);
    let [one, three] = ["1", "3"].map(|threads| {
        let mut command = folder.command("separate in.wav -o out.wav -fq");
        assert!(
            command
                .env("RAYON_NUM_THREADS", threads)
                .status()
                .unwrap()
                .success()
        );
        folder.read("out.wav")
    });
    assert!(one == three && one.1 > 1);
}
