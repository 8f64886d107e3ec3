//! Results that stay private, and leave nothing behind.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::process::{Command, Stdio};

use crate::Folder;

impl Folder {
    pub fn mode(&self, name: &str) -> u32 {
        self.path(name).metadata().unwrap().mode() & 0o777
    }

    pub fn put(&self, name: &str, text: &str, mode: u32) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        fs::set_permissions(self.path(name), Permissions::from_mode(mode)).unwrap();
    }

    /// Like [`command`](Self::command), after some shell commands.
    pub fn after(&self, setup: &str, args: &str) -> Command {
        let (mut shell, line) = (Command::new("bash"), format!("{setup}; exec \"$0\" {args}"));
        shell.args(["-c", &line, env!("CARGO_BIN_EXE_unbabble")]);
        shell.current_dir(&self.0);
        shell.stdout(Stdio::null()).stderr(Stdio::null());
        shell
    }
}

#[test]
fn force_never_widens_permissions() {
    let folder = Folder::with_input(1);
    for (args, name) in [
        ("separate in.wav -o out.wav", "out.wav"),
        ("separate in.wav -o each --talkers 2", "each/talker-2.wav"),
        ("separate in.wav -o new.wav --report lines", "lines"),
        ("ica in.wav -o sources.csv --anyway", "sources.csv"),
        (
            "latency --seconds 2 --margin-ms 200 --buffer-ms 100 --chart a.svg",
            "a.svg",
        ),
    ] {
        folder.put(name, "old", 0o600);
        assert!(
            folder
                .after("umask 022", &format!("{args} --force"))
                .status()
                .unwrap()
                .success(),
            "{args}"
        );
        assert_ne!(fs::read(folder.path(name)).unwrap(), b"old");
        assert_eq!(folder.mode(name), 0o600, "{args}");
    }
    assert_eq!(folder.mode("new.wav"), 0o644);

    folder.put("out.wav", "old", 0o640);
    // Without root's rights the group stays as it is.
    let _ = chown(folder.path("out.wav"), None, Some(12345));
    let group = || folder.path("out.wav").metadata().unwrap().gid();
    let before = group();
    assert!(
        folder
            .after("umask 022", "separate in.wav -o out.wav --force")
            .status()
            .unwrap()
            .success()
    );
    assert_eq!((folder.mode("out.wav"), group()), (0o640, before));
}

#[cfg(target_os = "linux")]
#[test]
fn a_process_that_dies_while_writing_leaves_nothing() {
    use std::os::unix::process::ExitStatusExt;

    let folder = Folder::with_input(2);
    // A talker is 125 KiB, so it dies in the middle of the result. As with SIGKILL, none of its code runs.
    for args in [
        "separate in.wav -o out.wav --talkers 2",
        "ica in.wav -o out.wav --anyway",
    ] {
        let status = folder.after("ulimit -c 0 -f 200", args).status().unwrap();
        assert_eq!(status.signal(), Some(libc::SIGXFSZ));
        assert_eq!(folder.list("."), ["in.wav"]);
    }
}
