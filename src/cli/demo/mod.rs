//! `unbabble demo`.

mod tour;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::{Failure, progress_bar, say};
use crate::demo::{Heard, MICS, Party, RADIUS_M, RATE_HZ, RT60_SECONDS, SEATS};
use crate::files::{WriteError, Writer};
use crate::live::{self, Handle, Options, Pace, Status};
use crate::room::{Score, VOICE_TOPICS};

const SECONDS: usize = 30;
/// The gain is measured over this much of the end.
const SCORED_SECONDS: usize = 20;
const SECOND: usize = RATE_HZ as usize;
const FOLDER: &str = "unbabble-demo";
const MICS_FILE: &str = "mics.wav";
const MIXTURE_FILE: &str = "mixture.wav";
const VOICE_FILES: [&str; SEATS.len()] = ["voice-1.wav", "voice-2.wav", "voice-3.wav"];

#[derive(clap::Args)]
pub struct Args {
    /// The folder for the sound files [default: a new one, unbabble-demo]
    #[arg(long)]
    dir: Option<PathBuf>,

    /// The device to play on: an id from `unbabble devices`, or part of a name [default: the system's]
    #[arg(long, value_name = "DEVICE", conflicts_with = "no_play")]
    output: Option<String>,

    /// Only measure and write the files
    #[arg(long)]
    no_play: bool,

    /// Push other voices further down. With --suppress=false the output is linear
    #[arg(long, value_name = "true|false", hide_possible_values = true, action = clap::ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true")]
    suppress: bool,
}

pub fn run(args: Args) -> Result<(), Failure> {
    // SAFETY: no thread has been started yet.
    unsafe { live::devices::prepare_process() };
    let folder = match args.dir {
        Some(dir) => given_folder(dir)?,
        None => new_folder()?,
    };
    say(format_args!(
        "Three synthetic voices talk at once for {SECONDS} s in a simulated room (reverberation time {RT60_SECONDS} s).\n\
         {MICS} microphones on a circle of {:.0} mm hear them. The live pipeline is not told how many talk, or where.\n",
        2e3 * RADIUS_M
    ))?;
    let (heard, status) = listen(args.suppress)?;
    let scores = heard.score(SCORED_SECONDS * SECOND);

    write(&folder.join(MICS_FILE), &heard.take.mix, MICS)?;
    write(&folder.join(MIXTURE_FILE), &heard.mixture(), 1)?;
    for (name, score) in VOICE_FILES.iter().zip(&scores) {
        if let Some(slot) = score.output {
            write(&folder.join(name), &heard.slot(slot), 1)?;
        }
    }
    print_report(&scores, &status, &folder)?;
    if args.no_play {
        return Ok(());
    }
    tour::play(&heard, &scores, args.output)
}

/// Runs the party as fast as the learner can follow, and gives the status at its end.
fn listen(suppress: bool) -> Result<(Heard, Status), live::Error> {
    let handle = Handle::default();
    let mut party = Party::start(&handle, suppress, Options::default())?;
    let mut heard = party.advance(0, Pace::Learner)?;
    let progress = progress_bar(Some(SECONDS as u64));
    for _ in progress.wrap_iter(0..SECONDS) {
        heard.append(&party.advance(SECOND, Pace::Learner)?);
    }
    let status = handle.status();
    heard.append(&party.finish()?);
    Ok((heard, status))
}

fn print_report(scores: &[Score], status: &Status, folder: &Path) -> Result<(), Failure> {
    say("  voice  talks about       sits at  found at      gain")?;
    for (index, score) in scores.iter().enumerate() {
        let talker = status
            .talkers
            .iter()
            .find(|talker| Some(talker.slot) == score.output);
        let found = talker.and_then(|talker| talker.azimuth_deg);
        say(format_args!(
            "  {:<7}{:<18}{:>6}°{:>10}{:>7.1} dB",
            index + 1,
            VOICE_TOPICS[index],
            SEATS[index].0,
            found.map_or("-".into(), |deg| format!("{:.0}°", deg.rem_euclid(360.0))),
            score.gain_db
        ))?;
    }
    let mean_db = scores.iter().map(|score| score.gain_db).sum::<f32>() / scores.len() as f32;
    say(format_args!(
        "\nMean gain: {mean_db:.1} dB in signal-to-error ratio over one microphone, in the last {SCORED_SECONDS} s.\n\
         Talkers found: {}. Algorithmic delay: {:.1} ms{}.\n\
         The mixture and each voice are in {}",
        status.talkers.len(),
        status.delay.separator_ms,
        if status.suppress {
            ", with the post-filter (--suppress)"
        } else {
            ""
        },
        folder.display()
    ))
}

/// The first of `unbabble-demo`, `unbabble-demo-2` and so on that did not exist.
fn new_folder() -> Result<PathBuf, Failure> {
    let mut name = FOLDER.to_owned();
    for next in 2u64.. {
        match fs::create_dir(&name) {
            Ok(()) => break,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                name = format!("{FOLDER}-{next}")
            }
            Err(error) => {
                return Err(Failure::output(format!(
                    "cannot make {name} here: {error}. Use --dir"
                )));
            }
        }
    }
    Ok(name.into())
}

fn given_folder(folder: PathBuf) -> Result<PathBuf, Failure> {
    let mut files = [MICS_FILE, MIXTURE_FILE]
        .iter()
        .chain(&VOICE_FILES)
        .map(|name| folder.join(name));
    if let Some(taken) = files.find(|path| path.exists()) {
        return Err(Failure::output(format!(
            "{} exists: choose another --dir",
            taken.display()
        )));
    }
    fs::create_dir_all(&folder).map_err(WriteError::at(&folder))?;
    Ok(folder)
}

fn write(path: &Path, samples: &[f32], channels: usize) -> Result<(), WriteError> {
    let mut writer = Writer::create(path, channels, RATE_HZ)?;
    writer.write(samples)?;
    writer.finish()
}
