//! Where `separate` writes, and what it never touches.

use std::fs;

use crate::{Folder, RATE};

#[test]
fn a_folder_holds_the_same_audio_as_a_file() {
    let folder = Folder::with_input(2);
    for (flag, names) in [
        ("", ["talker-1.wav", "talker-2.wav"]),
        ("--live", ["slot-0.wav", "slot-1.wav"]),
    ] {
        folder.succeeds(&format!(
            "separate in.wav -o all.WAV --talkers 2 --force {flag}"
        ));
        folder.succeeds(&format!(
            "separate in.wav -o new/each{flag} --talkers 2 {flag}"
        ));
        assert_eq!(folder.list(&format!("new/each{flag}")), names);
        let (all, channels) = folder.read("all.WAV");
        assert_eq!((all.len(), channels), (2 * 2 * RATE, 2));
        for (channel, name) in names.iter().enumerate() {
            let (each, _) = folder.read(&format!("new/each{flag}/{name}"));
            assert!(each.iter().eq(all[channel..].iter().step_by(2)));
        }
    }
}

#[test]
fn nothing_is_replaced_without_force() {
    let folder = Folder::with_input(1);
    fs::create_dir(folder.path("each")).unwrap();
    let names = ["out.wav", "each/talker-1.wav", "notes"];
    names
        .iter()
        .for_each(|name| fs::write(folder.path(name), "mine").unwrap());
    let commands = ["-o out.wav", "-o each", "-o fresh.wav --report notes"];
    for (command, name) in commands.iter().zip(names) {
        folder.refuses(&format!("separate in.wav {command}"), 4, "--force");
        assert_eq!(fs::read(folder.path(name)).unwrap(), b"mine");
        folder.succeeds(&format!("separate in.wav {command} --talkers 2 --force"));
        assert_ne!(fs::read(folder.path(name)).unwrap(), b"mine");
    }
}

#[test]
fn the_input_is_never_replaced() {
    let folder = Folder::with_input(1);
    let original = fs::read(folder.path("in.wav")).unwrap();
    for name in ["talker-1.wav", "bare"] {
        fs::hard_link(folder.path("in.wav"), folder.path(name)).unwrap();
    }
    for command in [
        "-o ./in.wav",
        "-o talker-1.wav",
        "-o .",
        "-o out.wav --report bare",
    ] {
        folder.refuses(
            &format!("separate in.wav {command} --force"),
            4,
            "is the input",
        );
    }
    folder.refuses("separate bare -o bare --force", 4, "bare");
    assert_eq!(fs::read(folder.path("in.wav")).unwrap(), original);
}

#[test]
fn a_failure_keeps_the_old_output() {
    let folder = Folder::new();
    folder.write("short.wav", &[0.1; 200], 2);
    fs::write(folder.path("out.wav"), "mine").unwrap();
    folder.refuses(
        "separate short.wav -o out.wav --force --report report",
        3,
        "too short",
    );
    assert_eq!(fs::read(folder.path("out.wav")).unwrap(), b"mine");
}

#[cfg(unix)]
#[test]
fn ctrl_c_keeps_the_old_output_and_leaves_nothing_behind() {
    use std::io::Read;

    let folder = Folder::with_input(60);
    fs::write(folder.path("out.wav"), "mine").unwrap();
    let mut command = folder.command("separate in.wav -o out.wav --force --live --report -");
    let mut child = command
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    // The reports are more than a pipe holds, so it cannot finish while they are not read.
    child
        .stdout
        .as_mut()
        .unwrap()
        .read_exact(&mut [0; 2000])
        .unwrap();
    // SAFETY: `kill` touches no memory, and the child has not been waited for, so the id is its own.
    assert_eq!(unsafe { libc::kill(child.id() as i32, libc::SIGINT) }, 0);
    assert!(!child.wait().unwrap().success());
    assert_eq!(folder.list("."), ["in.wav", "out.wav"]);
    assert_eq!(fs::read(folder.path("out.wav")).unwrap(), b"mine");
}
