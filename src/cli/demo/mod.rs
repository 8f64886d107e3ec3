//! `unbabble demo`.

mod report;
mod tour;

use std::io::{self, IsTerminal};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use super::run::Service;
use super::{Failure, say};
use crate::config::{Config, Endpoint, Listen};
use crate::demo::{Party, Stage};
use crate::live::devices::{self, Stream};
use crate::live::{Command, Handle, Options, Pipeline};
use crate::separator::Effort;
use crate::web::{Server, serve_demo};

const USUAL_PORT: u16 = 8080;
/// Brings the talkers from a microphone's level to a listener's.
const GAIN_DB: f32 = 6.0;
/// The simulated mics are a thread that sleeps between blocks, and can wake late.
const MARGIN_MS: f32 = 40.0;
const STEP: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
pub struct Args {
    /// Serve the page here and keep running; a bare port means loopback [default: 8080 on a terminal]
    #[arg(long, value_name = "ADDR")]
    listen: Option<Listen>,

    /// The secret that HTTP clients must show [default: none on loopback, else a new random one]
    #[arg(long)]
    token: Option<String>,

    /// The folder for the sound files [default: a new one, unbabble-demo]
    #[arg(long)]
    dir: Option<PathBuf>,

    /// The device to play on: an id from `unbabble devices`, or part of a name [default: the system's]
    #[arg(long, value_name = "DEVICE", conflicts_with = "no_play")]
    output: Option<String>,

    /// Play on no device
    #[arg(long)]
    no_play: bool,

    /// Push other voices further down. With --suppress=false the output is linear
    #[arg(long, value_name = "true|false", hide_possible_values = true, action = clap::ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true")]
    suppress: bool,

    /// How much processor time the learner spends
    #[arg(long, ignore_case = true, default_value = "normal")]
    effort: Effort,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let config = Config {
        output: Some(vec![
            (args.output.clone()).map_or(Endpoint::Default, Endpoint::Device),
        ]),
        margin_ms: Some(MARGIN_MS),
        feedback_guard: Some(false),
        token: args.token.clone(),
        ..Config::default()
    };
    config.validate().map_err(Failure::usage)?;
    let (handle, room) = (Handle::default(), Stage::default());
    let server = open_page(&args, &handle, &room)?;
    let folder = report::folder(args.dir.clone())?;
    handle.record_to(Some(folder.clone()), false);
    match &server {
        Some(server) => say(format_args!(
            "Open {} to see and hear the party, live.\n",
            server.url()
        ))?,
        None => report::make(&folder, args.suppress, args.effort)?,
    }
    if server.is_none() && args.no_play {
        return Ok(());
    }

    let options = Options {
        realtime: true,
        ..Options::default()
    };
    let party = Party::with_effort(args.effort, &handle, args.suppress, options)?;
    let speaker = open_speaker(&args, &config, party.pipeline())?;
    if server.is_none() && speaker.is_none() {
        return say("There is no speaker to play them on.");
    }
    handle.send(Command::Gain {
        slot: None,
        db: GAIN_DB,
    })?;
    thread::scope(|scope| {
        let running = scope.spawn(|| party.perform(&room));
        let host = || {
            let service = Service::start(false).map_err(Failure::other)?;
            // With a page, the party began at once, and a second one is measured beside it.
            if let Some(server) = &server {
                report::make(&folder, args.suppress, args.effort)?;
                say(format_args!(
                    "\nThe party goes on at {} until you press Ctrl-C.",
                    server.url()
                ))?;
            }
            let goes_on = || !service.must_stop() && !running.is_finished();
            if speaker.is_some() {
                let is_wanted = || goes_on() && !server.as_ref().is_some_and(Server::is_attended);
                tour::lead(&handle, &room, |seconds| wait(seconds, is_wanted))?;
            }
            if server.is_some() {
                wait(f32::INFINITY, goes_on);
            }
            service.stopping();
            Ok::<(), Failure>(())
        };
        let hosted = host();
        room.close();
        let ran = running.join();
        ran.map_err(|_| Failure::other("the simulated room has failed"))??;
        hosted
    })
}

fn open_page(args: &Args, handle: &Handle, room: &Stage) -> Result<Option<Server>, Failure> {
    let serve = |address| serve_demo(address, args.token.as_deref(), handle, room);
    let local = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
    let server = match args.listen {
        Some(Listen(address)) => serve(address),
        None if io::stdout().is_terminal() => serve(local(USUAL_PORT)).or_else(|_| serve(local(0))),
        None => return Ok(None),
    };
    Ok(Some(server?))
}

/// Only a device that was asked for by name has to be there.
fn open_speaker(
    args: &Args,
    config: &Config,
    pipeline: &Pipeline,
) -> Result<Option<Stream>, Failure> {
    let speaker = match (!args.no_play).then(|| devices::play(pipeline, config)) {
        Some(Err(error)) if args.output.is_some() => return Err(error.into()),
        opened => opened.and_then(Result::ok),
    };
    pipeline.describe(None, speaker.as_ref().map(|speaker| speaker.port.clone()));
    Ok(speaker)
}

/// False if it was cut short.
fn wait(seconds: f32, goes_on: impl Fn() -> bool) -> bool {
    let started = Instant::now();
    while goes_on() && started.elapsed().as_secs_f32() < seconds {
        thread::sleep(STEP);
    }
    goes_on()
}
