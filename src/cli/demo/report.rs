//! Measures half a minute of the party, writes its sound files and prints the gains.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::cli::{Failure, progress_bar, say};
use crate::demo::{Heard, MICS, Party, RADIUS_M, RATE_HZ, RT60_SECONDS, SEATS};
use crate::files::{WriteError, Writer};
use crate::live::{self, Handle, Options, Pace, Status};
use crate::room::{Score, VOICE_TOPICS};
use crate::separator::Effort;

const SECONDS: usize = 30;
/// The gain is measured over this much of the end.
const SCORED_SECONDS: usize = 20;
const SECOND: usize = RATE_HZ as usize;
const FOLDER: &str = "unbabble-demo";
const MICS_FILE: &str = "mics.wav";
const MIXTURE_FILE: &str = "mixture.wav";
const VOICE_FILES: [&str; SEATS.len()] = ["voice-1.wav", "voice-2.wav", "voice-3.wav"];

/// The folder for the files: `dir`, if it holds none of them yet, or else a new one.
pub fn folder(dir: Option<PathBuf>) -> Result<PathBuf, Failure> {
    dir.map_or_else(new_folder, given_folder)
}

pub fn make(folder: &Path, suppress: bool, effort: Effort) -> Result<(), Failure> {
    say(format_args!(
        "Three synthetic voices talk at once for {SECONDS} s in a simulated room (reverberation time {RT60_SECONDS} s).\n\
         {MICS} microphones on a circle of {:.0} mm hear them. The live pipeline is not told how many talk, or where.\n",
        2e3 * RADIUS_M
    ))?;
    let (heard, status) = listen(suppress, effort)?;
    let scores = heard.score(SCORED_SECONDS * SECOND);

    write(&folder.join(MICS_FILE), &heard.take.mix, MICS)?;
    write(&folder.join(MIXTURE_FILE), &heard.mixture(), 1)?;
    for (name, score) in VOICE_FILES.iter().zip(&scores) {
        if let Some(slot) = score.output {
            write(&folder.join(name), &heard.slot(slot), 1)?;
        }
    }
    print_report(&scores, &status, folder)
}

/// Runs the party as fast as the learner can follow, and gives the status at its end.
fn listen(suppress: bool, effort: Effort) -> Result<(Heard, Status), live::Error> {
    let handle = Handle::default();
    let mut party = Party::with_effort(effort, &handle, suppress, Options::default())?;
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
