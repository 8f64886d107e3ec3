//! The pipeline and its handle, in this process.

use std::sync::{RwLock, RwLockReadGuard};

use unbabble::live::{Capture, Clip, Command, Handle, Options, Pace, Pipeline, State, Tap};

use crate::harness::eventually;
use crate::{MICS, RATE, conversation, gain_db, settings};

/// Held for writing by the test that must have the only renderer thread.
pub static RENDERERS: RwLock<()> = RwLock::new(());

pub fn share_renderers() -> RwLockReadGuard<'static, ()> {
    RENDERERS
        .read()
        .unwrap_or_else(|poisoned| poisoned.into_inner())
}

struct Rig {
    handle: Handle,
    pipeline: Pipeline,
    capture: Capture,
    tap: Tap,
    frames: usize,
    _shared: RwLockReadGuard<'static, ()>,
}

impl Rig {
    fn new() -> Self {
        let (_shared, handle) = (share_renderers(), Handle::default());
        let pipeline = Pipeline::start(&settings(), &handle, Options::default()).unwrap();
        let capture = pipeline.capture(MICS, &[0, 1, 2, 3]).unwrap();
        Self {
            tap: handle.tap(40.0).unwrap(),
            handle,
            pipeline,
            capture,
            frames: 0,
            _shared,
        }
    }

    fn feed(&mut self, mics: &[f32]) {
        assert!(self.capture.feed(mics, Pace::Learner));
        self.rendered(mics.len() / MICS);
    }

    fn rendered(&mut self, frames: usize) {
        self.frames += frames;
        assert!(eventually(
            || self.handle.status().frame == self.frames as u64
        ));
    }

    /// All the slots so far, lined up with the input.
    fn finish(mut self) -> Vec<f32> {
        self.pipeline.finish().unwrap();
        let (mut mics, mut slots) = (Vec::new(), Vec::new());
        assert_eq!(self.tap.read(&mut mics, &mut slots), Some(self.frames));
        assert_eq!(self.tap.read(&mut mics, &mut Vec::new()), None);
        slots
    }
}

#[test]
fn callbacks_of_any_size_give_the_same_output() {
    let mut rig = Rig::new();
    let take = conversation(6);
    rig.feed(&take.mix);
    rig.handle
        .send(Command::PauseLearning { on: true })
        .unwrap();
    // The silence lets the last filters fade in, and empties them.
    let silence = vec![0.0; 2 * RATE * MICS];
    let sound = &take.mix[..12_800 * MICS];
    let mut starts = Vec::new();
    for frames in [1, 32, 441, 8192] {
        rig.feed(&silence);
        starts.push(rig.frames * MICS);
        sound
            .chunks(frames * MICS)
            .for_each(|block| rig.capture.push(block, |sample| sample));
        rig.rendered(sound.len() / MICS);
    }
    rig.feed(&silence);
    let slots = rig.finish();
    let first = &slots[starts[0]..][..sound.len()];
    assert!(
        first.chunks(MICS).any(|frame| frame[1].abs() > 0.01),
        "filters must be at work"
    );
    for start in starts {
        assert!(
            slots[start..]
                .iter()
                .zip(first)
                .all(|(a, b)| (a - b).abs() < 1e-5)
        );
    }
}

#[test]
fn channels_in_another_order_after_reopening_are_learnt_again() {
    let mut rig = Rig::new();
    let take = conversation(16);
    let (before, after) = take.mix.split_at(8 * RATE * MICS);
    rig.feed(before);
    rig.capture = rig.pipeline.capture(MICS, &[0, 3, 1, 2]).unwrap();
    rig.feed(after);
    assert_eq!(rig.handle.status().talkers.len(), 2);
    let gain_db = gain_db(&take, &rig.finish(), 11..16);
    assert!(gain_db > 6.0, "{gain_db}");
}

#[test]
fn the_handle_shows_and_steers_the_pipeline() {
    assert!(Handle::default().send(Command::Forget).is_err());
    let mut rig = Rig::new();
    let handle = rig.handle.clone();
    let take = conversation(6);
    rig.feed(&take.mix);
    let status = handle.status();
    assert_eq!(
        (status.state, status.talkers.len(), status.mics.len()),
        (State::Separating, 2, MICS)
    );
    assert!(status.delay.separator_ms <= 4.0 && status.block_times.worst_ms > 0.0);
    assert!(handle.filters().is_some());

    assert!(handle.send(Command::Solo { slot: Some(MICS) }).is_err());
    assert!(
        handle
            .send(Command::Gain {
                slot: None,
                db: f32::NAN
            })
            .is_err()
    );
    assert!(
        handle
            .play(Clip {
                mixture: vec![0.0; 9],
                slots: vec![0.0; 9]
            })
            .is_err()
    );
    handle
        .send(serde_json::from_str(r#"{"command": "solo", "slot": 1}"#).unwrap())
        .unwrap();
    assert_eq!(
        serde_json::to_value(handle.status()).unwrap()["mix"]["solo"],
        1
    );

    // While a clip plays the learner is deaf, so it has nothing to report.
    let clip = Clip {
        mixture: vec![0.0; 4 * RATE],
        slots: vec![0.0; 4 * RATE * MICS],
    };
    handle.play(clip).unwrap();
    rig.feed(&take.mix[..RATE * MICS]);
    let reports = handle.reports();
    rig.feed(&take.mix[..RATE * MICS]);
    assert!(reports.is_empty() && handle.status().clip_position_s.is_some());
    handle.play(Clip::default()).unwrap();
    handle.send(Command::Forget).unwrap();
    rig.feed(&take.mix);
    let talkers = handle.status().talkers;
    assert!(
        !talkers.is_empty()
            && talkers
                .iter()
                .all(|new| status.talkers.iter().all(|old| old.id < new.id))
    );
    assert!(reports.try_iter().last().unwrap().frame > 13 * RATE as u64);

    rig.finish();
    assert_eq!(handle.status().state, State::Waiting);
}

#[test]
fn switching_the_post_filter_keeps_the_taps_in_line() {
    let mut rig = Rig::new();
    let take = conversation(14);
    let mut pieces = take.mix.chunks(2 * RATE * MICS);
    pieces.by_ref().take(4).for_each(|piece| rig.feed(piece));
    for (piece, on) in pieces.zip([true, false, true]) {
        // Switches that are undone before they have faded in, or out, count too.
        let (flutter, rest) = piece.split_at(1200 * MICS);
        for (index, block) in flutter.chunks(200 * MICS).enumerate() {
            rig.handle
                .send(Command::Suppress { on: index % 3 > 0 })
                .unwrap();
            rig.feed(block);
        }
        rig.handle.send(Command::Suppress { on }).unwrap();
        rig.feed(rest);
    }
    rig.pipeline.finish().unwrap();
    let (mut mics, mut slots) = (Vec::new(), Vec::new());
    rig.tap.read(&mut mics, &mut slots);
    assert!(mics == take.mix);
    let before_db = gain_db(&take, &slots, 6..8);
    for start in [8, 10, 12] {
        let after_db = gain_db(&take, &slots, start..start + 2);
        assert!(
            after_db > 10.0 && after_db > before_db - 3.0,
            "{before_db} {after_db}"
        );
    }
}
