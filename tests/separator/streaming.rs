//! Delay, causality, cutting, clicks and bandwidth.

use unbabble::separator::{Learner, Renderer};

use super::*;

fn run(mix: &[f32], settings: &Settings, mut cut: impl FnMut() -> usize) -> Vec<f32> {
    let (mut separator, slots) = (Separator::new(settings).unwrap(), settings.slot_count());
    let total = mix.len() / settings.mics;
    let (mut out, mut done) = (vec![0.0; total * slots], 0);
    while done < total {
        let end = total.min(done + cut());
        separator
            .process(
                &mix[done * settings.mics..end * settings.mics],
                &mut out[done * slots..end * slots],
            )
            .unwrap();
        done = end;
    }
    out
}

#[test]
fn the_delay_is_as_reported_and_within_4_ms() {
    for rate_hz in [8_000, 16_000, 22_050, 44_100, 48_000, 96_000] {
        for (suppress, most_seconds) in [(false, 0.004), (true, 0.012)] {
            let settings = Settings {
                suppress,
                ..Settings::new(2, rate_hz)
            };
            let mut renderer = Renderer::new(&settings).unwrap();
            let (mut mics, mut slots) = (vec![0.0; 8000], vec![0.0; 8000]);
            mics[2 * 500] = 1.0;
            renderer.process(&mics, &mut slots).unwrap();
            let peak = slots.iter().position(|&sample| sample > 0.9).unwrap() / 2;
            assert_eq!(peak - 500, renderer.delay_frames());
            assert!(
                (renderer.delay_frames() + renderer.block_frames()) as f64
                    <= most_seconds * f64::from(rate_hz)
            );
        }
    }
}

#[test]
fn later_input_changes_no_earlier_output() {
    for rate_hz in [16_000, 48_000] {
        let (mix, settings) = (
            party(3, 2, rate_hz).render(4 * rate_hz as usize).mix,
            Settings::new(3, rate_hz),
        );
        let from = 3 * (3 * rate_hz as usize + 77);
        let mut other = mix.clone();
        other[from..].reverse();
        let (a, b) = (
            run(&mix, &settings, || 4096),
            run(&other, &settings, || 4096),
        );
        assert!(a[..from] == b[..from] && a[from..from + 3000] != b[from..from + 3000]);
        assert!(
            a[..from]
                .iter()
                .skip(1)
                .step_by(3)
                .any(|&sample| sample != 0.0)
        );
    }
}

#[test]
fn cutting_the_input_differently_changes_nothing() {
    for (rate_hz, suppress, delay_seconds) in [(16_000, false, 0.0), (44_100, true, 0.1)] {
        let mix = party(3, 2, rate_hz).render(3 * rate_hz as usize).mix;
        let settings = Settings {
            suppress,
            delay_seconds,
            ..Settings::new(3, rate_hz)
        };
        let whole = run(&mix, &settings, || usize::MAX / 2);
        for frames in [1, 32, 441, 8192] {
            assert!(
                run(&mix, &settings, || frames) == whole,
                "callbacks of {frames}"
            );
        }
        let mut random = fastrand::Rng::with_seed(5);
        assert!(run(&mix, &settings, || random.usize(0..700)) == whole);
    }
}

#[test]
fn new_filters_and_switching_the_post_filter_make_no_click() {
    let settings = Settings::new(4, RATE);
    let (mut learner, mut renderer) = (
        Learner::new(&settings).unwrap(),
        Renderer::new(&settings).unwrap(),
    );
    let mut filters = Vec::new();
    for second in party(4, 2, RATE)
        .render(frames(4.0))
        .mix
        .chunks(4 * frames(1.0))
    {
        learner.hear(second).unwrap();
        filters.extend(learner.learn());
    }
    assert!(filters.len() >= 3);
    // A pure tone through any fixed filter obeys this recurrence, so what is left is the changes' doing.
    let omega = std::f64::consts::TAU * 440.0 / f64::from(RATE);
    let tone: Vec<f32> = (0..4 * frames(2.0))
        .map(|n| ((n / 4) as f64 * omega + (n % 4) as f64 * 0.2).sin() as f32)
        .collect();
    let mut out = vec![0.0; tone.len()];
    for (block, (mics, slots)) in tone
        .chunks(4 * 250)
        .zip(out.chunks_mut(4 * 250))
        .enumerate()
    {
        if block > 40 {
            renderer.install(filters[block % filters.len()].clone());
            renderer.set_suppress(block % 20 > 10);
        }
        renderer.process(mics, slots).unwrap();
    }
    for slot in 0..2 {
        let voice: Vec<f32> = out
            .iter()
            .skip(4 * frames(0.5) + slot)
            .step_by(4)
            .copied()
            .collect();
        let peak = voice.iter().fold(0.0, |peak, x| x.abs().max(peak));
        let jump = |x: &[f32]| (x[0] + x[2] - 2.0 * omega.cos() as f32 * x[1]).abs();
        assert!(peak > 0.01 && voice.windows(3).map(jump).fold(0.0, f32::max) < 0.01 * peak);
    }
}

/// At every usual rate, two talkers are counted and gain this much, live and as a recording.
fn separates_at_every_rate(mics_m: &[[f32; 2]], seats_deg: [f32; 2], least_db: [f32; 2]) {
    for rate_hz in [
        8_000, 11_025, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000, 88_200, 96_000,
    ] {
        let (room, second) = (Room::new(mics_m, 0.25, rate_hz), rate_hz as usize);
        let mut scene = Scene::new(room.clone(), 1);
        for (talker, azimuth) in seats_deg.into_iter().enumerate() {
            scene.add_talker(voice(talker, rate_hz), room.seat(azimuth, 1.5));
        }
        let take = scene.render(9 * second);
        for (separate, least_db) in [Separated::live, Separated::whole].iter().zip(least_db) {
            let out = separate(&take.mix, &Settings::new(mics_m.len(), rate_hz));
            let gain_db = out.worst_db(&take, 6 * second..9 * second);
            assert_eq!(out.count(), 2, "at {rate_hz} Hz");
            assert!(gain_db > least_db, "{gain_db:.1} dB at {rate_hz} Hz");
        }
    }
}

#[test]
fn a_small_array_separates_at_every_rate() {
    separates_at_every_rate(&circle(3, 0.035), [25.0, 140.0], [12.0, 12.0]);
}

#[test]
fn two_mics_far_apart_separate_at_every_rate() {
    separates_at_every_rate(&[[-0.65, 0.0], [0.65, 0.0]], [15.0, 160.0], [6.0, 9.5]);
}

#[test]
fn sixteen_mics_separate_and_so_do_as_many_talkers_as_mics() {
    for (mics, talkers, least_db) in [(16, 3, 14.0), (3, 3, 9.0)] {
        let take = party(mics, talkers, RATE).render(frames(14.0));
        let out = Separated::live(
            &take.mix,
            &Settings {
                talkers: Some(talkers),
                ..Settings::new(mics, RATE)
            },
        );
        at_least(out.worst_db(&take, span(10.0..14.0)), least_db);
    }
}

#[test]
fn the_band_above_the_learners_is_kept_and_separated() {
    let (rate_hz, second) = (48_000, 48_000);
    let room = Room::new(&circle(6, 0.04), 0.2, rate_hz);
    let mut scene = Scene::new(room.clone(), 1);
    // The voices stop at 8 kHz, so each gets a copy of itself between 16 and 24 kHz.
    let flip = |n: usize| if n.is_multiple_of(2) { 1.0 } else { -1.0 };
    for (talker, &azimuth) in SEATS_DEG[..2].iter().enumerate() {
        let speech = voice(talker, rate_hz)
            .iter()
            .enumerate()
            .map(|(n, x)| x * (1.0 + flip(n)))
            .collect();
        scene.add_talker(speech, room.seat(azimuth, 0.7));
    }
    let take = scene.render(6 * second);
    let high = |audio: &[f32], channels: usize| -> Vec<f32> {
        let twice = |x: &[f32]| x[0] - 2.0 * x[channels] + x[2 * channels];
        audio.windows(2 * channels + 1).map(twice).collect()
    };
    let high_take = Take {
        mics: 6,
        mix: high(&take.mix, 6),
        talkers: take.talkers.iter().map(|talker| high(talker, 1)).collect(),
    };
    for separate in [Separated::live, Separated::whole] {
        let mut out = separate(&take.mix, &Settings::new(6, rate_hz));
        out.audio = high(&out.audio, out.channels);
        let late = 3 * second..6 * second - 2;
        for (talker, score) in high_take
            .score(&out.audio, out.channels, late.clone())
            .iter()
            .enumerate()
        {
            let level_db = power_db(&out.channel(score.output.unwrap(), late.clone()));
            at_least(
                level_db,
                power_db(&high_take.talkers[talker][late.clone()]) - 5.0,
            );
            at_least(score.gain_db, 2.0);
        }
    }
}
