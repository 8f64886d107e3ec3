//! `unbabble separate`.

mod args;
mod destination;
mod findings;
mod recording;
mod tracks;

use std::panic::resume_unwind;
use std::sync::mpsc::sync_channel;
use std::thread;

use super::{Failure, note};
use crate::files::WriteError;
use crate::separator::{Offline, Report, Separator, Settings, Stretch};
pub use args::Args;
use destination::Destination;
use findings::Findings;
use recording::Recording;
use tracks::{Kind, Tracks};

/// Shorter than the time between the learner's reports, so that none is missed.
const LIVE_BLOCK_SECONDS: f32 = 0.02;
const WHOLE_BLOCK_SECONDS: f32 = 0.25;

pub fn run(args: Args) -> Result<(), Failure> {
    let (mut recording, settings) = Recording::open(&args)?;
    let destination = Destination::new(&args)?;
    let (kind, count) = if args.live {
        (Kind::Slot, Some(settings.slot_count()))
    } else {
        (Kind::Talker, settings.talkers)
    };
    let mut results = Results {
        tracks: Tracks::new(kind, count, destination.scratch()),
        findings: Findings::new(recording.mics(), settings.rate_hz),
        destination,
    };
    if args.live {
        live(&mut recording, &settings, &mut results)?;
    } else {
        if args.separation.delay.is_some() || args.separation.slots.is_some() {
            note("warning: --delay and --slots have no effect without --live");
        }
        whole(&mut recording, &settings, &mut results)?;
    }
    let warnings = recording
        .finish()
        .into_iter()
        .chain(results.findings.warnings());
    warnings.for_each(|warning| note(format_args!("warning: {warning}")));

    let keep_silent = settings.talkers.is_some();
    let written = results
        .destination
        .deliver(results.tracks, settings.rate_hz, keep_silent)?;
    for (place, keys) in written.iter().filter(|_| !args.quiet) {
        note(format_args!(
            "{place}: {}",
            results.findings.describe(kind, keys)
        ));
    }
    Ok(())
}

/// Where separated audio and reports go as they come.
struct Results<'a> {
    tracks: Tracks,
    findings: Findings,
    destination: Destination<'a>,
}

impl Results<'_> {
    fn add(&mut self, stretch: Stretch) -> Result<(), Failure> {
        for report in &stretch.reports {
            self.findings.add(report);
            self.destination.report(report)?;
        }
        let added = self.tracks.add(stretch.frames, stretch.talkers);
        Ok(added.map_err(WriteError::at(self.destination.scratch()))?)
    }
}

fn whole(
    recording: &mut Recording,
    settings: &Settings,
    results: &mut Results,
) -> Result<(), Failure> {
    let mut separator = Offline::new(settings)?;
    thread::scope(|scope| -> Result<(), Failure> {
        // Decoding many channels is a good part of the work, so it has a thread of its own.
        let (sender, blocks) = sync_channel(2);
        let decoder = scope.spawn(move || {
            while let Some(block) = recording.next_block(WHOLE_BLOCK_SECONDS)?
                && sender.send(block).is_ok()
            {}
            Ok(())
        });
        for block in blocks {
            for stretch in separator.push(&block)? {
                results.add(stretch)?;
            }
        }
        decoder.join().unwrap_or_else(|panic| resume_unwind(panic))
    })?;
    separator
        .finish()
        .into_iter()
        .try_for_each(|stretch| results.add(stretch))
}

/// Drops the separator's delay from the start and runs on silence at the end, so that the result lines up.
fn live(
    recording: &mut Recording,
    settings: &Settings,
    results: &mut Results,
) -> Result<(), Failure> {
    let mut separator = Separator::new(settings)?;
    let (mics, slots) = (settings.mics, settings.slot_count());
    let mut frames_to_drop = separator.delay_frames();
    let silence = vec![0.0; frames_to_drop * mics];
    let mut reported = 0;
    let mut step = |block: &[f32], recorded: bool| {
        let mut output = vec![0.0; block.len() / mics * slots];
        separator.process(block, &mut output)?;
        let dropped = frames_to_drop.min(block.len() / mics);
        frames_to_drop -= dropped;
        let frames = output[dropped * slots..].chunks_exact(slots);
        let slot = |slot: usize| {
            (
                slot as u32,
                frames.clone().map(|frame| frame[slot]).collect(),
            )
        };
        let is_new = |report: &Report| {
            recorded && report.frame > std::mem::replace(&mut reported, report.frame)
        };
        results.add(Stretch {
            frames: frames.len(),
            talkers: (0..slots).map(slot).collect(),
            reports: [separator.report()].into_iter().filter(is_new).collect(),
        })
    };
    while let Some(block) = recording.next_block(LIVE_BLOCK_SECONDS)? {
        step(&block, true)?;
    }
    step(&silence, false)
}
