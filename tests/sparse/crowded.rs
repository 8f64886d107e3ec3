//! More talkers than mics, in a simulated room.

use std::ops::Range;

use unbabble::room::{Room, Scene, Take, circle, voice};
use unbabble::separator::{Effort, Error, MicState, Offline, Report, Separator, Settings};

const RATE: usize = 16_000;
const PAIR: [[f32; 2]; 2] = [[-0.05, 0.0], [0.05, 0.0]];
const SEATS_DEG: [f32; 3] = [30.0, 85.0, 140.0];

fn scene(mics_m: &[[f32; 2]], seats_deg: &[f32], rate: usize) -> Scene {
    let room = Room::new(mics_m, 0.25, rate as u32);
    let mut scene = Scene::new(room.clone(), 1);
    for (talker, &seat) in seats_deg.iter().enumerate() {
        scene.add_talker(voice(talker, rate as u32), room.seat(seat, 1.1));
    }
    scene
}

fn settings(mics: usize, talkers: usize, rate: usize) -> Settings {
    Settings {
        talkers: Some(talkers),
        effort: Effort::Low,
        ..Settings::new(mics, rate as u32)
    }
}

struct Separated {
    tracks: Vec<Vec<f32>>,
    reports: Vec<Report>,
}

impl Separated {
    fn new(mix: &[f32], settings: &Settings) -> Self {
        let (mut separator, mut stretches) = (Offline::new(settings).unwrap(), Vec::new());
        for block in mix.chunks(4410 * settings.mics) {
            stretches.extend(separator.push(block).unwrap());
        }
        stretches.extend(separator.finish());
        let (mut tracks, mut reports) = (vec![Vec::new(); settings.slot_count()], Vec::new());
        for stretch in stretches {
            for (id, audio) in stretch.talkers {
                assert!(audio.len() == stretch.frames && audio.iter().all(|x| x.is_finite()));
                tracks[id as usize - 1].extend(audio);
            }
            reports.extend(stretch.reports);
        }
        assert!(
            tracks
                .iter()
                .all(|track| track.len() == mix.len() / settings.mics)
        );
        Self { tracks, reports }
    }

    /// Checks that every talker gains `least_db`, and gives their tracks.
    fn expect_gain(&self, take: &Take, frames: Range<usize>, least_db: f32) -> Vec<usize> {
        let frame = |n: usize| self.tracks.iter().map(move |track| track[n]);
        let outputs: Vec<f32> = (0..take.frames()).flat_map(frame).collect();
        let scores = take.score(&outputs, self.tracks.len(), frames);
        println!("{scores:?}");
        assert!(
            scores.iter().all(|score| score.gain_db > least_db),
            "{scores:?}"
        );
        scores.iter().filter_map(|score| score.output).collect()
    }
}

fn energy(audio: &[f32]) -> f32 {
    audio.iter().map(|x| x * x).sum()
}

#[test]
fn three_talkers_on_two_mics_at_any_rate() {
    for rate in [8_000, 16_000, 44_100, 96_000] {
        let take = scene(&PAIR, &SEATS_DEG, rate).render(12 * rate);
        Separated::new(&take.mix, &settings(2, 3, rate)).expect_gain(&take, 0..12 * rate, 8.0);
    }
}

#[test]
fn four_talkers_on_three_mics_are_separated_and_located() {
    let (mics_m, seats_deg) = (circle(3, 0.05), [20.0, 110.0, 200.0, 290.0]);
    let take = scene(&mics_m, &seats_deg, RATE).render(12 * RATE);
    let separated = Separated::new(
        &take.mix,
        &Settings {
            positions_m: Some(mics_m),
            ..settings(3, 4, RATE)
        },
    );
    let report = separated.reports.last().unwrap();
    assert_eq!(report.frame, 12 * RATE as u64);
    for (track, seat_deg) in separated
        .expect_gain(&take, 0..12 * RATE, 8.0)
        .into_iter()
        .zip(seats_deg)
    {
        assert!(
            (report.talkers[track].azimuth_deg.unwrap() - seat_deg).abs() < 10.0,
            "{report:?}"
        );
    }
}

#[test]
fn a_small_array_of_seven_finds_the_three_who_speak_of_eight() {
    let take = scene(&circle(7, 0.04), &SEATS_DEG, RATE).render(5 * RATE);
    let separated = Separated::new(&take.mix, &settings(7, 8, RATE));
    separated.expect_gain(&take, 0..5 * RATE, 8.0);
    assert_eq!(separated.reports.last().unwrap().talkers.len(), 3);
}

#[test]
fn a_panned_mix_is_separated_and_its_treble_goes_to_its_talker() {
    let (rate, pans) = (48_000, [0.2f32, 0.8, 1.4]);
    let mut voices: Vec<Vec<f32>> = (0..3)
        .map(|n| voice(n, rate as u32)[..10 * rate].to_vec())
        .collect();
    // A copy of a voice at 24 kHz less its frequencies is treble that comes and goes with it.
    let mirror = |n: usize| if n.is_multiple_of(2) { 1.0 } else { -1.0 };
    let tilted: Vec<f32> = voices[0].windows(2).map(|pair| pair[1] - pair[0]).collect();
    let treble: Vec<f32> = tilted
        .iter()
        .enumerate()
        .map(|(n, x)| x * mirror(n))
        .collect();
    voices[0]
        .iter_mut()
        .zip(&treble)
        .for_each(|(x, treble)| *x += treble);
    let channel = |n: usize, gain: fn(f32) -> f32| {
        voices
            .iter()
            .zip(pans)
            .map(|(voice, pan)| voice[n] * gain(pan))
            .sum()
    };
    let take = Take {
        mics: 2,
        mix: (0..10 * rate)
            .flat_map(|n| [channel(n, f32::cos), channel(n, f32::sin)])
            .collect(),
        talkers: voices
            .iter()
            .zip(pans)
            .map(|(voice, pan)| voice.iter().map(|x| x * pan.cos()).collect())
            .collect(),
    };
    let separated = Separated::new(&take.mix, &settings(2, 3, rate));
    let track = &separated.tracks[separated.expect_gain(&take, 0..10 * rate, 8.0)[0]];
    let kept = track.iter().zip(&treble).map(|(x, y)| x * y).sum::<f32>()
        / energy(&treble)
        / pans[0].cos();
    assert!((0.6..1.1).contains(&kept), "{kept} of the treble");
}

#[test]
fn talkers_keep_their_ids_through_a_long_conversation() {
    let (mut scene, mut take) = (scene(&PAIR, &SEATS_DEG, RATE), Take::new(2));
    // One talks alone for more than a passage, and is then silent for more than another.
    for (seconds, speaking) in [
        (35, [1, 0, 0]),
        (10, [0, 1, 0]),
        (50, [0, 1, 1]),
        (15, [1, 1, 1]),
    ] {
        for (talker, speaks) in speaking.into_iter().enumerate() {
            scene.set_talker_db(talker, if speaks == 1 { 0.0 } else { f32::NEG_INFINITY });
        }
        take.append(&scene.render(seconds * RATE));
    }
    let separated = Separated::new(&take.mix, &settings(2, 3, RATE));
    assert_eq!(separated.expect_gain(&take, 0..110 * RATE, 10.0), [0, 1, 2]);
    assert_eq!(
        separated.expect_gain(&take, 95 * RATE..110 * RATE, 8.0),
        [0, 1, 2]
    );
    let alone = |track: usize| energy(&separated.tracks[track][..35 * RATE]);
    assert!(alone(1) + alone(2) < 0.003 * alone(0));
    assert_eq!(separated.reports[100].talkers.len(), 1);
}

#[test]
fn a_quiet_recording_with_an_offset_a_bang_and_bad_samples_is_separated() {
    let mut take = scene(&PAIR, &SEATS_DEG, RATE).render(14 * RATE);
    let mut random = fastrand::Rng::with_seed(1);
    take.mix[2 * RATE..][..3000]
        .iter_mut()
        .for_each(|x| *x += 20.0 * (random.f32() - 0.5));
    take.talkers
        .iter_mut()
        .flatten()
        .chain(&mut take.mix)
        .for_each(|x| *x *= 0.003);
    let mut mix: Vec<f32> = take.mix.iter().map(|x| x + 0.001).collect();
    (mix[3 * RATE], mix[3 * RATE + 7]) = (f32::NAN, f32::INFINITY);
    Separated::new(&mix, &settings(2, 3, RATE)).expect_gain(&take, 3 * RATE..14 * RATE, 8.0);
}

#[test]
fn a_dead_mic_is_left_out() {
    let take = scene(&PAIR, &SEATS_DEG, RATE).render(12 * RATE);
    let mix: Vec<f32> = take
        .mix
        .chunks(2)
        .flat_map(|frame| [0.0, frame[0], frame[1]])
        .collect();
    let separated = Separated::new(&mix, &settings(3, 4, RATE));
    separated.expect_gain(&take, 0..12 * RATE, 8.0);
    assert_eq!(separated.reports[0].mics[0].state, MicState::Dead);
}

#[test]
fn copies_of_one_channel_come_out_whole_and_are_reported() {
    let take = scene(&PAIR, &SEATS_DEG, RATE).render(4 * RATE);
    let mix: Vec<f32> = take.mix.chunks(2).flat_map(|frame| [frame[0]; 2]).collect();
    let separated = Separated::new(&mix, &settings(2, 3, RATE));
    assert!((2.0 * energy(&separated.tracks[0]) / energy(&mix) - 1.0).abs() < 0.01);
    assert_eq!(separated.reports[0].mics[1].state, MicState::Copy);
}

#[test]
fn silence_and_hiss_of_any_length_have_no_talker() {
    let mut random = fastrand::Rng::with_seed(1);
    for (mics, frames, level) in [
        (2, 0, 0.0),
        (2, 1, 1.0),
        (2, RATE, 0.0),
        (2, RATE, f32::NAN),
        (2, 5 * RATE, 0.01),
        (7, RATE, 0.01),
    ] {
        let mix: Vec<f32> = (0..mics * frames)
            .map(|_| level * (random.f32() - 0.5))
            .collect();
        let separated = Separated::new(&mix, &settings(mics, mics + 1, RATE));
        assert!(
            separated
                .reports
                .iter()
                .all(|report| report.talkers.is_empty()),
            "{mics} {frames} {level}"
        );
    }
}

#[test]
fn too_many_talkers_are_refused() {
    assert_eq!(
        Offline::new(&settings(2, 9, RATE)).err(),
        Some(Error::Crowd {
            talkers: 9,
            mics: 2
        })
    );
    let refusal = Separator::new(&settings(2, 3, RATE)).err().unwrap();
    let refusal = refusal.to_string();
    assert!(refusal.contains("whole recording") && !refusal.contains("--"));
}
