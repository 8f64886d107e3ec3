//! Input that is broken, in the ways that real arrays break.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use unbabble::separator::{Error, Learner, MicState, Renderer};

use super::*;

static TAKE: LazyLock<Take> = LazyLock::new(|| {
    let mut scene = party(4, 2, RATE);
    scene.set_hiss_db(-30.0);
    scene.render(frames(16.0))
});
static CLEAN_DB: LazyLock<f32> = LazyLock::new(|| gain_db(&TAKE.mix, 1.0));

/// The mean gain over the last seconds, for a mixture that is `scale` times the take's.
fn gain_db(mix: &[f32], scale: f32) -> f32 {
    let out = Separated::live(mix, &Settings::new(4, RATE));
    assert_eq!(out.count(), 2);
    let audio: Vec<f32> = out.audio.iter().map(|sample| sample / scale).collect();
    TAKE.score(&audio, 4, span(10.0..16.0))
        .iter()
        .map(|score| score.gain_db / 2.0)
        .sum()
}

fn changed(change: impl Fn(f32) -> f32) -> Vec<f32> {
    TAKE.mix.iter().copied().map(change).collect()
}

#[test]
fn level_and_offset_do_not_matter() {
    at_least(*CLEAN_DB, 17.0);
    for scale in [10f32.powf(-2.5), 30_000.0, i32::MAX as f32] {
        at_least(gain_db(&changed(|x| x * scale), scale), *CLEAN_DB - 1.0);
    }
    at_least(gain_db(&changed(|x| x + 0.2), 1.0), *CLEAN_DB - 1.0);
}

#[test]
fn clipping_now_and_then_does_not_spoil_what_is_learnt() {
    let mut sorted = changed(f32::abs);
    sorted.sort_by(f32::total_cmp);
    let limit = sorted[sorted.len() * 999 / 1000];
    let mut mix = TAKE.mix.clone();
    mix[..4 * frames(9.5)]
        .iter_mut()
        .for_each(|x| *x = x.clamp(-limit, limit));
    at_least(gain_db(&mix, 1.0), *CLEAN_DB - 1.0);
}

#[test]
fn what_is_not_a_number_spoils_nothing() {
    let mut mix = TAKE.mix.clone();
    for (n, bad) in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, 2e9]
        .into_iter()
        .enumerate()
    {
        mix[4 * frames(2.5 * n as f32) + n % 4] = bad;
    }
    at_least(gain_db(&mix, 1.0), *CLEAN_DB - 1.0);
}

#[test]
fn a_door_slam_spoils_nothing_and_is_no_talker() {
    let (room, mut random) = (
        party(4, 0, RATE).room().clone(),
        fastrand::Rng::with_seed(3),
    );
    let mut bang = vec![0.0; frames(16.0)];
    for (n, sample) in bang[span(7.0..7.1)].iter_mut().enumerate() {
        *sample = (random.f32() - 0.5) * (-(n as f32) / 300.0).exp();
    }
    let mut door = Scene::new(room.clone(), 2);
    door.set_hiss_db(SILENT_DB);
    door.add_talker(bang, room.seat(300.0, 1.8));
    let slam = door.render(frames(16.0)).mix;
    let gain = 10f32.powf(
        (power_db(&TAKE.mix) + 40.0 - power_db(&slam[4 * frames(7.0)..4 * frames(7.1)])) / 20.0,
    );
    let mix: Vec<f32> = TAKE
        .mix
        .iter()
        .zip(&slam)
        .map(|(x, slam)| x + gain * slam)
        .collect();
    at_least(gain_db(&mix, 1.0), *CLEAN_DB - 1.0);
}

#[test]
fn a_dead_or_noisy_mic_is_left_out_and_reported() {
    let three: Vec<f32> = TAKE
        .mix
        .chunks(4)
        .flat_map(|frame| &frame[..3])
        .copied()
        .collect();
    let alone_db =
        Separated::live(&three, &Settings::new(3, RATE)).worst_db(&TAKE, span(10.0..16.0));
    let mut random = fastrand::Rng::with_seed(4);
    for (state, noise, from_seconds) in [
        (MicState::Dead, 0.0, 0.0),
        (MicState::Noise, 0.5, 0.0),
        (MicState::Dead, 0.0, 5.0),
        (MicState::Noise, 0.5, 5.0),
    ] {
        // The bad mic comes first, so the next takes over as the one that the talkers are heard at.
        let mut mix = TAKE.mix.clone();
        mix.chunks_mut(4).for_each(|frame| frame.rotate_right(1));
        mix.iter_mut()
            .step_by(4)
            .skip(frames(from_seconds))
            .for_each(|x| *x = noise * (random.f32() - 0.5));
        let out = Separated::live(&mix, &Settings::new(4, RATE));
        let states: Vec<_> = out
            .report_at(16.0)
            .mics
            .iter()
            .map(|mic| mic.state)
            .collect();
        assert_eq!(
            states,
            [state, MicState::Good, MicState::Good, MicState::Good]
        );
        assert_eq!(out.count(), 2);
        at_least(out.worst_db(&TAKE, span(10.0..16.0)), alone_db - 1.0);
    }
}

#[test]
fn copies_of_one_channel_are_reported_and_passed_through() {
    let mix: Vec<f32> = TAKE
        .mix
        .chunks(4)
        .take(frames(3.0))
        .flat_map(|frame| [frame[0]; 3])
        .collect();
    let out = Separated::live(&mix, &Settings::new(3, RATE));
    let states: Vec<_> = out
        .report_at(3.0)
        .mics
        .iter()
        .map(|mic| mic.state)
        .collect();
    assert_eq!(states, [MicState::Good, MicState::Copy, MicState::Copy]);
    assert!(
        (power_db(&out.channel(0, span(1.0..3.0))) - power_db(&mix[3 * frames(1.0)..])).abs() < 0.1
    );
}

#[test]
fn digital_silence_gives_silence_and_loses_nobody() {
    let mut take = TAKE.clone();
    let mut silence = take.take_front(frames(12.0));
    let rest = std::mem::replace(&mut take, silence.clone());
    silence.mix.fill(0.0);
    silence
        .talkers
        .iter_mut()
        .for_each(|talker| talker.fill(0.0));
    take.append(&silence);
    take.append(&rest);
    let out = Separated::live(&take.mix, &Settings::new(4, RATE));
    assert!(
        out.report_at(20.0)
            .mics
            .iter()
            .all(|mic| mic.state == MicState::Dead)
    );
    assert!(
        out.channel(0, span(20.0..23.0))
            .iter()
            .all(|&sample| sample == 0.0)
    );
    assert_eq!(out.count(), 2);
    at_least(out.worst_db(&take, span(24.5..28.0)), 14.0);
}

#[test]
fn mics_that_change_order_across_an_interruption_are_learnt_anew() {
    let mut learner = Learner::new(&Settings::new(4, RATE)).unwrap();
    let (before, after) = TAKE.mix.split_at(4 * frames(6.0));
    let mut ids = |mix: &[f32]| {
        learner.interrupt();
        learner.hear(mix).unwrap();
        learner.learn();
        learner
            .report()
            .talkers
            .iter()
            .map(|talker| talker.id)
            .collect::<Vec<_>>()
    };
    assert_eq!(ids(before), [1, 2]);
    assert_eq!(ids(before), [1, 2]);
    let swapped: Vec<f32> = after
        .chunks(4)
        .flat_map(|frame| [frame[1], frame[0], frame[2], frame[3]])
        .collect();
    assert_eq!(ids(&swapped), [3, 4]);
}

#[test]
fn bad_settings_and_buffers_are_refused() {
    let refusal = |settings: Settings| Separator::new(&settings).err();
    assert_eq!(refusal(Settings::new(1, RATE)), Some(Error::Mics(1)));
    assert_eq!(refusal(Settings::new(17, RATE)), Some(Error::Mics(17)));
    assert_eq!(
        refusal(Settings::new(2, 192_000)),
        Some(Error::Rate(192_000))
    );
    assert!(
        refusal(Settings {
            talkers: Some(3),
            ..Settings::new(2, RATE)
        })
        .is_some()
    );
    assert!(
        refusal(Settings {
            delay_seconds: f32::NAN,
            ..Settings::new(2, RATE)
        })
        .is_some()
    );
    let mut renderer = Renderer::new(&Settings::new(2, RATE)).unwrap();
    assert_eq!(
        renderer.process(&[0.0; 3], &mut [0.0; 2]),
        Err(Error::Buffer {
            expected: 2,
            actual: 3
        })
    );
    assert_eq!(
        renderer.process(&[0.0; 4], &mut [0.0; 2]),
        Err(Error::Buffer {
            expected: 4,
            actual: 2
        })
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// Bursts from a few delays make talkers; the rest is tones, silence and wild levels.
    #[test]
    fn any_shape_of_input_gives_finite_output(
        mics in 2..=16usize,
        rate_hz in prop::sample::select(vec![8_000, 11_025, 16_000, 22_050, 32_000, 44_100, 96_000]),
        seconds in 0.0..2.0f32,
        is_counted: bool,
        suppress: bool,
        seed: u64,
    ) {
        let mut random = fastrand::Rng::with_seed(seed);
        let length = (seconds * rate_hz as f32) as usize;
        let mut mix = vec![0.0; length * mics];
        for burst in mix.chunks_mut(rate_hz as usize / 16 * mics).step_by(2) {
            let (lag, level, is_tone) = (random.usize(0..3), 10f32.powi(random.i32(-4..2)), random.u8(..8) == 0);
            let source: Vec<f32> = (0..burst.len() + 48).map(|n| if is_tone { (n as f32 * 0.1).sin() } else { random.f32() - 0.5 }).collect();
            burst.iter_mut().enumerate().for_each(|(n, x)| *x = level * source[n / mics + lag * (n % mics)]);
        }
        let talkers = is_counted.then(|| random.usize(1..=mics));
        let settings = Settings { talkers, suppress, ..Settings::new(mics, rate_hz) };
        for out in [Separated::live(&mix, &settings), Separated::whole(&mix, &settings)] {
            prop_assert_eq!(out.audio.len(), length * out.channels);
            prop_assert!(out.audio.iter().all(|sample| sample.is_finite()));
        }
    }
}

#[test]
fn a_mic_that_drops_out_for_a_second_splits_nobody() {
    for channel in [1, 2] {
        let mut mix = TAKE.mix.clone();
        mix[4 * frames(7.0) + channel..4 * frames(8.0)]
            .iter_mut()
            .step_by(4)
            .for_each(|x| *x = 0.0);
        let (live, whole) = (
            Separated::live(&mix, &Settings::new(4, RATE)),
            Separated::whole(&mix, &Settings::new(4, RATE)),
        );
        assert_eq!((live.count(), whole.count()), (2, 2));
        at_least(live.worst_db(&TAKE, span(12.0..16.0)), 16.0);
        at_least(whole.worst_db(&TAKE, span(6.5..8.5)), 14.0);
    }
}

#[test]
fn a_recording_is_separated_for_as_long_as_two_mics_work() {
    let mut mix: Vec<f32> = TAKE
        .mix
        .chunks(4)
        .flat_map(|frame| [frame[0], frame[2]])
        .collect();
    mix[2 * frames(13.0) + 1..]
        .iter_mut()
        .step_by(2)
        .for_each(|x| *x = 0.0);
    at_least(
        Separated::whole(&mix, &Settings::new(2, RATE)).worst_db(&TAKE, span(0.0..11.0)),
        12.0,
    );
}

#[test]
fn steady_hiss_from_one_place_is_nobody_whenever_it_starts() {
    for (seed, silent_seconds) in [(1, 0.0), (2, 0.0), (3, 2.0), (4, 5.0)] {
        let (mut scene, mut random) = (party(4, 0, RATE), fastrand::Rng::with_seed(seed));
        let mut hiss = vec![0.0; frames(silent_seconds)];
        hiss.extend((0..frames(12.0)).map(|_| random.f32() - 0.5));
        scene.add_talker(hiss, scene.room().seat(80.0 * seed as f32, 1.3));
        let out = Separated::live(&scene.render(frames(12.0)).mix, &Settings::new(4, RATE));
        assert_eq!(out.count(), 0, "seed {seed}");
    }
}
