//! Does for the audio threads what they may not: frees their memory and says what is wrong.

use std::thread;
use std::time::Duration;

use ringbuf::HeapCons;
use ringbuf::traits::Consumer as _;

use super::board::Board;
use super::diagnosis;
use super::link::{LearnerCommand, Link, RenderCommand};
use super::load::LoadMeter;
use super::tap::{Consumer, Tap};
use crate::live::feedback::LoudspeakerDetector;
use crate::live::status::{State, Status, Trouble};
use crate::live::sync::now_s;

/// It polls, so that the renderer need not wake it.
const TICK: Duration = Duration::from_millis(50);
/// Reports lag behind the audio, so a fault of a mic counts only once it has lasted this long.
const LASTING_S: f64 = 1.0;

/// Runs until the pipeline stops.
pub fn supervise(mut spent: HeapCons<RenderCommand>, link: &Link, board: &Board) {
    let (mut load, mut detector) = (LoadMeter::new(link, board), None);
    let mut mics_fine_at_s = now_s();
    loop {
        thread::sleep(TICK);
        spent.clear();
        if link.metrics.stopping.get() {
            return;
        }
        let status = board.status();
        let silent = link.metrics.input.silent_frames.get() > 0 || status.state == State::Waiting;
        let faults = diagnosis::unused_mics(&status).filter(|_| !silent);
        if faults.is_none() {
            mics_fine_at_s = now_s();
        }
        let lasted = now_s() - mics_fine_at_s > LASTING_S;
        board.warn(Trouble::Mics, faults.filter(|_| lasted));
        board.warn(Trouble::Silence, diagnosis::silence(link, board));
        board.warn(Trouble::Feedback, diagnosis::feedback(&status));
        detector = dismiss_loudspeaker(detector, link, &status);
        load.update(link, board);
    }
}

/// Dismisses talkers who are our own loudspeaker, while one plays that the mics may hear.
fn dismiss_loudspeaker(
    detector: Option<(Tap, LoudspeakerDetector)>,
    link: &Link,
    status: &Status,
) -> Option<(Tap, LoudspeakerDetector)> {
    let metrics = &link.metrics;
    if !metrics.output.guarded.get() || now_s() - metrics.output.at_s.get() > LASTING_S {
        return None;
    }
    let (mut tap, mut detector) = detector.or_else(|| {
        let tap = link.tap(1.0, Consumer::Watcher).ok()?;
        Some((tap, LoudspeakerDetector::new(&link.settings)))
    })?;
    let (mut mics, mut slots) = (Vec::new(), Vec::new());
    tap.read(&mut mics, &mut slots);
    let round_trip_s = metrics.render.delay_s.get() + metrics.loop_s();
    for id in detector.hear(&slots, &status.talkers, round_trip_s) {
        let message = "a talker turned out to be the loudspeaker and is ignored";
        tracing::warn!(id, "{message}. Headphones avoid this");
        let _ = link.to_learner(LearnerCommand::Dismiss(id));
    }
    Some((tap, detector))
}
