//! The `unbabble` command, as users call it.

mod demo;
mod formats;
mod frame;
#[cfg(unix)]
mod listen;
mod outputs;
#[cfg(unix)]
mod privacy;
mod separate;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use unbabble::files::{Reader, Writer};
use unbabble::room::{Room, Scene, Take, circle, voice};

const RATE: usize = 16_000;

/// An empty working folder.
struct Folder(TempDir);

struct Outcome {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With `in.wav`, which holds two talkers.
    fn with_input(seconds: usize) -> Self {
        let folder = Self::new();
        folder.write("in.wav", &conversation(4, seconds).mix, 4);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, samples: &[f32], channels: usize) {
        let mut writer = Writer::create(self.path(name), channels, RATE as u32).unwrap();
        writer.write(samples).unwrap();
        writer.finish().unwrap();
    }

    /// The samples, and the number of channels.
    fn read(&self, name: &str) -> (Vec<f32>, usize) {
        let mut reader = Reader::open(self.path(name)).unwrap();
        assert_eq!(reader.rate_hz(), RATE as u32);
        (reader.read_to_end().unwrap(), reader.channels())
    }

    fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).unwrap();
        let mut names: Vec<_> = entries
            .map(|e| e.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_unbabble"));
        command.args(args.split_whitespace()).current_dir(&self.0);
        command.env("XDG_STATE_HOME", self.path("state"));
        command.env_remove("STATE_DIRECTORY");
        command
    }

    fn run(&self, args: &str) -> Outcome {
        let output = self.command(args).output().unwrap();
        Outcome {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    fn succeeds(&self, args: &str) -> Outcome {
        let outcome = self.run(args);
        assert_eq!(outcome.code, Some(0), "{args}: {}", outcome.stderr);
        outcome
    }

    #[track_caller]
    fn refuses(&self, args: &str, code: i32, reason: &str) {
        let before = self.list(".");
        let outcome = self.run(args);
        assert_eq!(outcome.code, Some(code), "{args}: {}", outcome.stderr);
        assert!(
            outcome.stderr.contains(reason),
            "{args}: {}",
            outcome.stderr
        );
        assert_eq!(self.list("."), before, "{args}");
    }
}

/// Two talkers at 40 and 160 degrees.
fn conversation(mics: usize, seconds: usize) -> Take {
    let room = Room::new(&circle(mics, 0.032), 0.25, RATE as u32);
    let mut scene = Scene::new(room.clone(), 1);
    for (index, azimuth) in [40.0, 160.0].into_iter().enumerate() {
        scene.add_talker(voice(index, RATE as u32), room.seat(azimuth, 1.1));
    }
    scene.render(seconds * RATE)
}
