use super::*;
use crate::dsp::lanes::LANES;
use crate::dsp::rate::Rate;
use crate::dsp::stft::OverlapAdder;
use crate::separator::talkers::Source;
use crate::separator::testing::{RATE, RATES, error_db, noise, source};

const LENGTH: usize = 2048;

fn history(rate: Rate, seconds: f32) -> History {
    let mut history = History::new(2, LENGTH, rate);
    history.capacity = rate.frames(seconds);
    history
}

/// Noise of a level, in which one source may make onsets.
fn hear(history: &mut History, sources: &[Source], seconds: f32, id: Option<u32>, level: f32) {
    let audio = Vec::from_iter(noise(1, LENGTH).iter().map(|x| x * level));
    for _ in 0..history.rate.hops(seconds, LENGTH) {
        id.inspect(|&id| history.note(id, history.now()));
        history.push([&audio[..]; 2].into_iter(), sources);
    }
}

#[test]
fn pauses_are_dropped_and_a_silent_talker_keeps_a_third_at_every_rate() {
    for rate in RATES {
        let (mut history, sources) = (
            history(rate, 12.0),
            [source(1, &[0.0, 1.0]), source(2, &[0.0, -1.0])],
        );
        for (seconds, id) in [(10.0, Some(1)), (5.0, None), (20.0, Some(2)), (20.0, None)] {
            hear(&mut history, &sources, seconds, id, 1.0);
        }
        let blocks = history.blocks();
        for (heard, seconds) in [(&[1][..], 4.0), (&[2], 12.0), (&[], 4.1)] {
            let count = blocks.iter().filter(|block| block.heard == heard).count();
            let kept = rate.seconds((count * LENGTH) as u64);
            assert!(
                (kept - seconds).abs() < 1.0,
                "{kept} s of {heard:?} at {rate:?}"
            );
        }
    }
}

#[test]
fn a_move_costs_the_same_weight_at_a_frequency_whatever_the_rate() {
    for rate in RATES {
        let mut history = history(rate, 10.0);
        hear(&mut history, &[source(1, &[0.0, 0.0])], 3.0, Some(1), 1.0);
        for (delay, hz, expected) in [(0.4, 3000.0, 1.02), (1.0, 0.0, 0.66), (1.0, 3000.0, 0.12)] {
            let weights = BlockWeights::new(&history, &[source(1, &[0.0, delay])], 1.0, &[0, 1]);
            let weight = weights.blocks[5].0[(hz / rate.lane_hz()).round() as usize];
            assert!(
                (weight - expected).abs() < 0.02,
                "{weight} at {hz} Hz, {rate:?}"
            );
        }
    }
}

#[test]
fn a_bang_and_a_used_mics_fault_count_for_nothing() {
    let (mut history, sources) = (history(RATE, 30.0), [source(1, &[0.0, 0.0])]);
    hear(&mut history, &sources, 10.0 * 0.128, Some(1), 1.0);
    hear(&mut history, &sources, 0.128, Some(1), 30.0);
    hear(&mut history, &sources, 19.0 * 0.128, Some(1), 1.0);
    history.note_faults(0b10);
    hear(&mut history, &sources, 10.0 * 0.128, Some(1), 1.0);
    let ignored = |mics: &[usize]| {
        let blocks = BlockWeights::new(&history, &sources, 1.0, mics).blocks;
        Vec::from_iter((0..blocks.len()).filter(|&n| blocks[n].0[0] < 0.01))
    };
    assert_eq!(ignored(&[0]), [10, 11]);
    // From half a second before the fault was found.
    assert_eq!(ignored(&[0, 1]), [10, 11, 26, 27, 28, 29, 30, 31]);
}

#[test]
fn cached_spectra_add_up_to_the_mic_that_was_asked_for() {
    let (mut history, mut cache) = (history(RATE, 10.0), SpectrumCache::default());
    let mics = [noise(1, 20_480), noise(2, 20_480)];
    for (turn, (window, mic)) in [(1024, 0), (1024, 0), (2048, 0), (2048, 1)]
        .into_iter()
        .enumerate()
    {
        let end = 5120 * (turn + 1);
        for first in (end - 5120..end).step_by(1024) {
            history.push(mics.iter().map(|mic| &mic[first..][..1024]), &[]);
        }
        let weights = BlockWeights::new(&history, &[], 1.0, &[mic]);
        let mut adder = OverlapAdder::new(window, 1);
        for (n, spectrum) in cache
            .spectra(&history, &weights, window)
            .list
            .iter()
            .enumerate()
        {
            adder.add(&spectrum.mics, &[1.0; LANES], n * window / 2);
        }
        let whole = end - window / 2;
        assert!(
            error_db(
                &adder.signals[0][window / 2..][..whole],
                &mics[mic][..whole]
            ) < -80.0
        );
    }
}
