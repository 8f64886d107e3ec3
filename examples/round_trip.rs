//! The round trip through JACK at 256 frames and 48 kHz: unbabble beside two cpal pass-throughs.
//!
//!     cargo run --release --example round_trip [SECONDS]
//!
//! It starts a `jackd` of its own with the dummy driver. A probe plays a simulated conversation into
//! each contender's inputs and records its outputs, both in one callback, so on one clock.

use std::error::Error;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use cpal::traits::{DeviceTrait, HostTrait, StreamTrait};
use jack::{AudioIn, AudioOut, Client, ClientOptions, PortFlags, ProcessScope};
use ringbuf::HeapRb;
use ringbuf::traits::{Consumer, Observer, Producer, Split};
use unbabble::config::Config;
use unbabble::latency::{RoundTrip, conversation, round_trip};
use unbabble::live::{Handle, Options, Session};
use unbabble::separator::Settings;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const RATE_HZ: u32 = 48_000;
const RATE: usize = RATE_HZ as usize;
const BLOCK: usize = 256;
const CHANNELS: usize = 4;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        // After SIGKILL it would leave its shared memory behind.
        let _ = Command::new("kill").arg(self.0.id().to_string()).status();
        let _ = self.0.wait();
    }
}

fn main() -> Result<()> {
    let seconds = std::env::args().nth(1).map_or(Ok(20), |s| s.parse())?;
    let name = format!("unbabble-{}", std::process::id());
    // SAFETY: no thread has been started yet.
    unsafe { std::env::set_var("JACK_DEFAULT_SERVER", &name) };
    let heard: Arc<[f32]> = conversation(&Settings::new(CHANNELS, RATE_HZ), 30.0).into();
    let flags = format!("-n {name} -R -S -d dummy -C 4 -P 4 -r {RATE} -p {BLOCK}");
    let mut jackd = Command::new("jackd");
    let jackd = jackd.args(flags.split(' '));
    let jackd = jackd.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let _server = Server(jackd.map_err(|error| format!("cannot start jackd: {error}"))?);
    thread::sleep(Duration::from_secs(2));

    println!("| contender | round trip in ms | least to most | drop-outs |\n|---|---|---|---|");
    let show = |name: &str, found: RoundTrip, dropouts: u64| {
        let (median, least, most) = (found.median_ms, found.least_ms, found.most_ms);
        println!("| {name} | {median:.2} | {least:.2} to {most:.2} | {dropouts} |");
    };
    for (name, worker) in [("one ring", false), ("two rings and a worker", true)] {
        let (_streams, dropouts) = pass_through(worker)?;
        let (found, dropouts) = probe(&heard, seconds, || dropouts.load(Relaxed))?;
        show(&format!("pass-through, {name}"), found, dropouts);
    }
    let config = Config {
        input: Some("jack:input".to_owned().into()),
        output: Some(vec!["jack:output".to_owned().into()]),
        channels: Some(CHANNELS),
        output_channels: Some(CHANNELS),
        ..Config::default()
    };
    let options = Options {
        realtime: true,
        ..Options::default()
    };
    let handle = Handle::default();
    let mut session = Session::start(config, &handle, options)?;
    session.step()?;
    let (found, dropouts) = probe(&heard, seconds, || handle.status().dropouts.total())?;
    show("unbabble", found, dropouts);
    session.finish()?;
    Ok(())
}

/// Copies input to output with the least delay there can be: it always plays the newest block.
/// Gives the streams, and the count of callbacks that found none.
fn pass_through(with_worker: bool) -> Result<([cpal::Stream; 2], Arc<AtomicU64>)> {
    let ring = || HeapRb::<f32>::new(RATE * CHANNELS).split();
    let (mut captured, mut to_play) = ring();
    let mut worker = None;
    if with_worker {
        let (mut copied, last) = ring();
        let mut first = std::mem::replace(&mut to_play, last);
        worker = Some(thread::spawn(move || {
            take_renderer_priority();
            while first.write_is_held() {
                ringbuf::transfer(&mut first, &mut copied, None);
                thread::park_timeout(Duration::from_millis(20));
            }
        }));
    }
    let host = cpal::host_from_id(cpal::HostId::Jack)?;
    let config = cpal::StreamConfig {
        channels: CHANNELS as u16,
        sample_rate: RATE_HZ,
        buffer_size: cpal::BufferSize::Default,
    };
    let dropouts = Arc::<AtomicU64>::default();
    let capture = move |samples: &[f32], _: &_| {
        captured.push_slice(samples);
        worker.iter().for_each(|worker| worker.thread().unpark());
    };
    let late = Arc::clone(&dropouts);
    let play = move |samples: &mut [f32], _: &_| {
        if to_play.occupied_len() < samples.len() {
            late.fetch_add(1, Relaxed);
            samples.fill(0.0);
        } else {
            to_play.skip(to_play.occupied_len() - samples.len());
            to_play.pop_slice(samples);
        }
    };
    let input = host.default_input_device().ok_or("no JACK input")?;
    let output = host.default_output_device().ok_or("no JACK output")?;
    let input = input.build_input_stream(config, capture, drop, None)?;
    let output = output.build_output_stream(config, play, drop, None)?;
    output.play()?;
    input.play()?;
    Ok(([input, output], dropouts))
}

/// The same as unbabble's renderer takes, where that is allowed.
fn take_renderer_priority() {
    #[cfg(target_os = "linux")]
    // SAFETY: it is about the calling thread and gets a pointer to a live local, for which zeros are valid.
    unsafe {
        let mut parameters: libc::sched_param = std::mem::zeroed();
        parameters.sched_priority = 3;
        libc::sched_setscheduler(0, libc::SCHED_FIFO, &raw const parameters);
    }
}

/// Measures whatever has cpal's ports, and gives how far its count of drop-outs rose meanwhile.
fn probe(
    heard: &Arc<[f32]>,
    seconds: usize,
    dropouts: impl Fn() -> u64,
) -> Result<(RoundTrip, u64)> {
    let (client, _) = Client::new("probe", ClientOptions::NO_START_SERVER)?;
    let outputs =
        (0..CHANNELS).map(|i| client.register_port(&format!("out_{i}"), AudioOut::default()));
    let mut outputs = outputs.collect::<std::result::Result<Vec<_>, _>>()?;
    let input = client.register_port("in", AudioIn::default())?;
    let (mut recorder, mut recorded) = HeapRb::<[f32; 2]>::new((seconds + 3) * RATE).split();
    let (heard, mut frame) = (Arc::clone(heard), 0);
    let process = move |_: &Client, scope: &ProcessScope| {
        let sample = |at: usize, mic: usize| heard[((frame + at) * CHANNELS + mic) % heard.len()];
        let returned = input.as_slice(scope).iter().enumerate();
        recorder.push_iter(returned.map(|(at, &x)| [sample(at, 0), x]));
        for (mic, port) in outputs.iter_mut().enumerate() {
            let samples = port.as_mut_slice(scope).iter_mut().enumerate();
            samples.for_each(|(at, x)| *x = sample(at, mic));
        }
        frame += scope.n_frames() as usize;
        jack::Control::Continue
    };
    let active = client.activate_async((), jack::contrib::ClosureProcessHandler::new(process))?;
    let client = active.as_client();
    let ports = |flags| client.ports(Some("^cpal_client"), None, flags);
    for (mic, port) in ports(PortFlags::IS_INPUT).iter().enumerate() {
        client.connect_ports_by_name(&format!("probe:out_{mic}"), port)?;
    }
    for port in ports(PortFlags::IS_OUTPUT) {
        client.connect_ports_by_name(&port, "probe:in")?;
    }
    thread::sleep(Duration::from_secs(2));
    recorded.clear();
    let before = dropouts();
    thread::sleep(Duration::from_secs(seconds as u64));
    let dropouts = dropouts() - before;
    active.deactivate()?;
    let (sent, received): (Vec<f32>, Vec<f32>) = recorded.pop_iter().map(|[a, b]| (a, b)).unzip();
    let found = round_trip(&sent, &received, RATE_HZ, 0.5).ok_or("the signal did not come back")?;
    Ok((found, dropouts))
}
