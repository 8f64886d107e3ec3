//! Runs the command in a folder of its own, where it can reach no audio server but the test's.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;
use unbabble::files::{Reader, Writer};

use crate::RATE;

pub const BINARY: &str = env!("CARGO_BIN_EXE_unbabble");
/// Far longer than anything takes, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(40);

pub fn sleep_s(seconds: f64) {
    thread::sleep(Duration::from_secs_f64(seconds));
}

/// False if it did not happen in time.
#[must_use]
pub fn eventually(mut happened: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !happened() {
        if started.elapsed() > PATIENCE {
            return false;
        }
        sleep_s(0.02);
    }
    true
}

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        // A socket's path must be short.
        let folder = Self(TempDir::with_prefix_in("live.", "/tmp").unwrap());
        fs::write(folder.path("asound.conf"), "").unwrap();
        folder
    }

    pub fn with_input(samples: &[f32], channels: usize) -> Self {
        let folder = Self::new();
        folder.write("in.wav", samples, channels);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, samples: &[f32], channels: usize) {
        let mut writer = Writer::create(self.path(name), channels, RATE as u32).unwrap();
        writer.write(samples).unwrap();
    }

    pub fn write_raw(&self, name: &str, samples: &[f32]) {
        let bytes: Vec<u8> = samples.iter().flat_map(|x| x.to_le_bytes()).collect();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: impl AsRef<Path>) -> Vec<f32> {
        let mut reader = Reader::open(self.0.path().join(name)).unwrap();
        reader.read_to_end().unwrap()
    }

    pub fn read_s16(&self, name: &str) -> Vec<f32> {
        let bytes = fs::read(self.path(name)).unwrap();
        let sample = |b: &[u8]| f32::from(i16::from_le_bytes([b[0], b[1]])) / 32768.0;
        bytes.chunks_exact(2).map(sample).collect()
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// The whole lines of a file of JSON lines.
    pub fn json_lines(&self, name: &str) -> Vec<Value> {
        let text = self.text(name);
        let whole = text
            .split_inclusive('\n')
            .filter(|line| line.ends_with('\n'));
        whole
            .map(|line| serde_json::from_str(line).expect(line))
            .collect()
    }

    /// The recordings whose names contain `part`, in order.
    pub fn recordings(&self, part: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path("rec")).into_iter().flatten();
        let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| path.file_name().unwrap().to_string_lossy().contains(part));
        paths.sort();
        paths
    }

    /// The name of the JACK server that programs in this folder look for.
    pub fn jack_name(&self) -> String {
        self.0.path().file_name().unwrap().to_string_lossy().into()
    }

    /// Starts a line of shell, with `unbabble` on the path. Its standard error goes to the file `log`.
    pub fn shell(&self, line: &str, log: &str) -> Process {
        use std::os::unix::process::CommandExt;
        let binaries = Path::new(BINARY).parent().unwrap().display();
        let path = format!(
            "{}:{binaries}:{}",
            self.0.path().display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = Command::new("bash");
        command
            .args(["-o", "pipefail", "-c", line])
            .current_dir(&self.0)
            .env("PATH", path);
        for name in [
            "XDG_RUNTIME_DIR",
            "XDG_STATE_HOME",
            "PIPEWIRE_RUNTIME_DIR",
            "VA_DIR",
        ] {
            command.env(name, self.0.path());
        }
        for name in [
            "PIPEWIRE_REMOTE",
            "DBUS_SESSION_BUS_ADDRESS",
            "NOTIFY_SOCKET",
            "STATE_DIRECTORY",
        ] {
            command.env_remove(name);
        }
        command.env("ALSA_CONFIG_PATH", self.path("asound.conf"));
        let bus = format!("unix:path={}", self.path("bus").display());
        command.env("DBUS_SYSTEM_BUS_ADDRESS", bus);
        command.env("JACK_DEFAULT_SERVER", self.jack_name());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .process_group(0);
        command.stderr(File::create(self.path(log)).unwrap());
        Process {
            child: command.spawn().unwrap(),
            log: self.path(log),
        }
    }

    /// Starts `unbabble` with these arguments and redirections.
    pub fn start(&self, args: &str) -> Process {
        self.shell(&format!("exec unbabble {args}"), "log")
    }

    /// Runs `unbabble` to its end, and gives what it said.
    #[track_caller]
    pub fn run(&self, args: &str, code: i32) -> String {
        self.start(args).ends_with(code)
    }
}

/// A process and its children, which end when it is dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn id(&self) -> i32 {
        self.child.id() as i32
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: it takes plain numbers, and the group is one that this test made.
        unsafe { libc::kill(-self.id(), signal) };
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits until the log has had `text` this many times.
    #[track_caller]
    pub fn says(&self, text: &str, times: usize) {
        let said = eventually(|| self.log().matches(text).count() >= times);
        assert!(said, "no {text:?} in:\n{}", self.log());
    }

    #[track_caller]
    pub fn ends_with(mut self, code: i32) -> String {
        assert!(eventually(|| self.has_ended()), "{}", self.log());
        assert_eq!(
            self.child.wait().unwrap().code(),
            Some(code),
            "{}",
            self.log()
        );
        self.log()
    }

    /// SIGTERM must end it within 2 s.
    #[track_caller]
    pub fn terminates_with(self, code: i32) -> String {
        let started = Instant::now();
        self.signal(libc::SIGTERM);
        let log = self.ends_with(code);
        assert!(started.elapsed() < Duration::from_secs(2), "{log}");
        log
    }

    /// The processor time that it has used.
    #[cfg(feature = "pipewire")]
    pub fn busy_s(&self) -> f64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.id())).unwrap();
        let ticks = stat
            .split(' ')
            .skip(13)
            .take(2)
            .map(|field| field.parse::<f64>().unwrap());
        ticks.sum::<f64>() / 100.0
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if !self.has_ended() {
            self.signal(libc::SIGCONT);
            self.signal(libc::SIGTERM);
            if !eventually(|| self.has_ended()) {
                self.signal(libc::SIGKILL);
            }
        }
    }
}

/// The number after the last `name=` in a log.
#[track_caller]
pub fn logged(log: &str, name: &str) -> f64 {
    let (_, rest) = log.rsplit_once(&format!(" {name}=")).expect(log);
    rest.split_whitespace().next().unwrap().parse().unwrap()
}
