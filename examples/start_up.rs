//! The time from starting `unbabble run` to its first sound, and the pipe's delay and speed.
//!
//!     cargo run --example start_up target/debug/unbabble pipe|jack|pipewire
//!
//! docs/latency.md says which servers must be running. The input has four channels at 48 kHz.

use std::error::Error;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use unbabble::latency::conversation;
use unbabble::separator::Settings;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const RATE_HZ: u32 = 48_000;
const CHANNELS: usize = 4;
const STARTS: usize = 21;
const PIPE: &str = "--input - --output - --rate 48000 --input-format f32le --output-format f32le";
/// The pipe's block, in time and in bytes.
const PERIOD: Duration = Duration::from_millis(10);
const BLOCK: usize = 480 * CHANNELS * 4;

struct Run(Child);

impl Run {
    fn start(program: &str, flags: &str) -> Result<Self> {
        let mut command = Command::new(program);
        command.args(format!("run --channels {CHANNELS} --log-level error {flags}").split(' '));
        Ok(Self(
            command
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()?,
        ))
    }

    /// Sends a block through the pipe, and waits for a block to come out.
    fn exchange(&mut self, block: &[u8]) -> Result<()> {
        self.0.stdin.as_mut().ok_or("no pipe")?.write_all(block)?;
        let output = self.0.stdout.as_mut().ok_or("no pipe")?;
        Ok(output.read_exact(&mut [0; BLOCK])?)
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        // After SIGKILL a server would take a while to miss it.
        let _ = Command::new("kill").arg(self.0.id().to_string()).status();
        let _ = self.0.wait();
    }
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [program, "pipe"] => pipe(program),
        #[cfg(feature = "jack")]
        [program, "jack"] => servers::jack(program),
        #[cfg(feature = "pipewire")]
        [program, "pipewire"] => servers::pipewire(program),
        _ => Err("give the path of unbabble, then pipe, jack or pipewire".into()),
    }
}

fn show(what: &str, times: impl Iterator<Item = Result<Duration>>) -> Result<()> {
    let mut times = times.collect::<Result<Vec<_>>>()?;
    times.sort();
    let [p50, p99, worst] =
        [50, 99, 100].map(|percent| times[((times.len() - 1) * percent).div_ceil(100)]);
    println!("{what}: p50 {p50:.2?}, p99 {p99:.2?}, worst {worst:.2?}");
    Ok(())
}

fn pipe(program: &str) -> Result<()> {
    let heard = conversation(&Settings::new(CHANNELS, RATE_HZ), 30.0);
    let bytes: Vec<u8> = heard.iter().flat_map(|x| x.to_le_bytes()).collect();
    // The look-ahead stays inside, so it takes more than a block for the first to come out.
    let (first, rest) = bytes.split_at(BLOCK + 192 * CHANNELS * 4);
    let start = |_| {
        let started = Instant::now();
        let mut run = Run::start(program, PIPE)?;
        run.exchange(first).map(|()| started.elapsed())
    };
    show("first sound", (0..STARTS).map(start))?;

    let mut run = Run::start(program, PIPE)?;
    run.exchange(first)?;
    let mut due = Instant::now();
    let send = |block| {
        due += PERIOD;
        thread::sleep(due.saturating_duration_since(Instant::now()));
        let sent = Instant::now();
        run.exchange(block).map(|()| sent.elapsed())
    };
    show("a block in real time", rest.chunks_exact(BLOCK).map(send))?;
    drop(run);

    let started = Instant::now();
    let mut run = Run::start(program, PIPE)?;
    let (mut input, mut output) = run
        .0
        .stdin
        .take()
        .zip(run.0.stdout.take())
        .ok_or("no pipe")?;
    thread::spawn(move || (0..4).try_for_each(|_| input.write_all(&bytes)));
    let blocks = std::io::copy(&mut output, &mut std::io::sink())? / BLOCK as u64;
    let speed = (PERIOD * blocks as u32).div_duration_f64(started.elapsed());
    println!("fed at once: {speed:.1} times real time");
    Ok(())
}

/// Each plays noise into unbabble's input from before it starts, and listens to its output.
#[cfg(any(feature = "jack", feature = "pipewire"))]
mod servers {
    use crossbeam_channel::{Receiver, bounded};

    use super::*;

    fn noise(samples: &mut [f32]) {
        samples.fill_with(|| 0.2 * fastrand::f32() - 0.1);
    }

    /// A listener, and the time at which it first heard sound since that was last taken.
    fn ear() -> (impl Fn(&[f32]) + Send, Receiver<Instant>) {
        let (tell, heard) = bounded(1);
        let listen = move |samples: &[f32]| {
            if samples.iter().any(|sample| sample.abs() > 1e-3) {
                let _ = tell.try_send(Instant::now());
            }
        };
        (listen, heard)
    }

    fn first_sound(program: &str, flags: &str, heard: &Receiver<Instant>) -> Result<()> {
        let start = |_| {
            thread::sleep(Duration::from_millis(500));
            let _ = heard.try_recv();
            let started = Instant::now();
            let _run = Run::start(program, flags)?;
            Ok(heard.recv_timeout(Duration::from_secs(5))? - started)
        };
        show("first sound", (0..STARTS).map(start))
    }

    #[cfg(feature = "jack")]
    pub fn jack(program: &str) -> Result<()> {
        use jack::{AudioIn, AudioOut, Client, ClientOptions, ProcessScope};
        // With these names, cpal takes the ports for a sound card's and connects to them.
        let (client, _) = Client::new("probe-system", ClientOptions::NO_START_SERVER)?;
        let mics = (0..CHANNELS)
            .map(|i| client.register_port(&format!("capture_{i}"), AudioOut::default()));
        let mut mics = mics.collect::<std::result::Result<Vec<_>, _>>()?;
        let speaker = client.register_port("playback_0", AudioIn::default())?;
        let (listen, heard) = ear();
        let process = move |_: &Client, scope: &ProcessScope| {
            listen(speaker.as_slice(scope));
            mics.iter_mut()
                .for_each(|mic| noise(mic.as_mut_slice(scope)));
            jack::Control::Continue
        };
        let _active =
            client.activate_async((), jack::contrib::ClosureProcessHandler::new(process))?;
        first_sound(program, "--input jack:input --output jack:output", &heard)
    }

    #[cfg(feature = "pipewire")]
    pub fn pipewire(program: &str) -> Result<()> {
        use cpal::traits::{DeviceTrait, HostTrait, StreamTrait};
        let host = cpal::host_from_id(cpal::HostId::PipeWire)?;
        let device = |id: &str| -> Result<_> {
            Ok(host.device_by_id(&id.parse()?).ok_or("no virtual array")?)
        };
        let config = cpal::StreamConfig {
            channels: CHANNELS as u16,
            sample_rate: RATE_HZ,
            buffer_size: cpal::BufferSize::Fixed(512),
        };
        let (listen, heard) = ear();
        let (array, speaker) = (device("pipewire:array")?, device("pipewire:speaker")?);
        let streams = [
            array.build_output_stream(config, |samples, _: &_| noise(samples), drop, None)?,
            speaker.build_input_stream(
                config,
                move |samples, _: &_| listen(samples),
                drop,
                None,
            )?,
        ];
        streams.iter().try_for_each(StreamTrait::play)?;
        first_sound(
            program,
            "--input pipewire:array --output pipewire:speaker",
            &heard,
        )
    }
}
