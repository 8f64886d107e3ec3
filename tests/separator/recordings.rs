//! Whole recordings.

use rayon::prelude::*;

use super::*;

#[test]
fn a_recording_is_separated_from_its_first_second_and_across_stretches() {
    let take = party(4, 3, RATE).render(frames(50.0));
    let out = Separated::whole(&take.mix, &Settings::new(4, RATE));
    assert_eq!((out.count(), out.audio.len()), (3, 3 * take.frames()));
    let channels = |seconds: Range<f32>| {
        at_least(out.worst_db(&take, span(seconds.clone())), 16.0);
        take.score(&out.audio, 3, span(seconds))
            .iter()
            .map(|score| score.output)
            .collect::<Vec<_>>()
    };
    let first = channels(0.0..3.0);
    assert_eq!(first, channels(29.5..32.0));
    assert_eq!(first, channels(47.0..50.0));
}

#[test]
fn a_recording_at_48_khz_beats_the_live_result() {
    let (take, settings) = (
        party(3, 2, 48_000).render(480_000),
        Settings::new(3, 48_000),
    );
    let gain_db = |separate: fn(&[f32], &Settings) -> Separated| {
        separate(&take.mix, &settings).worst_db(&take, 240_000..480_000)
    };
    at_least(
        gain_db(Separated::whole),
        gain_db(Separated::live).max(14.0),
    );
}

#[test]
fn mics_at_one_point_separate_when_the_number_is_given() {
    let talkers = vec![
        voice(0, RATE)[..frames(12.0)].to_vec(),
        voice(1, RATE)[..frames(12.0)].to_vec(),
    ];
    let mix = talkers[0]
        .iter()
        .zip(&talkers[1])
        .flat_map(|(a, b)| [a + b, 0.4 * a + 1.8 * b])
        .collect();
    let take = Take {
        mics: 2,
        mix,
        talkers,
    };
    let settings = Settings {
        talkers: Some(2),
        ..Settings::new(2, RATE)
    };
    at_least(
        Separated::whole(&take.mix, &settings).worst_db(&take, span(0.0..12.0)),
        15.0,
    );
    at_least(
        Separated::live(&take.mix, &settings).worst_db(&take, span(8.0..12.0)),
        15.0,
    );
}

#[test]
fn stretches_cover_a_recording_of_any_length() {
    // The lengths at which the listener is handed audio, and at which a passage is ready, and one frame either side.
    let edges = [0, 1, 8, 160, 168].map(|steps| steps * 4096_usize);
    let take = party(2, 1, RATE).render(edges[4] + 1);
    for frames in edges
        .into_iter()
        .flat_map(|edge| edge.saturating_sub(1)..=edge + 1)
    {
        let out = Separated::whole(&take.mix[..2 * frames], &Settings::new(2, RATE));
        assert_eq!(out.audio.len(), frames * out.channels);
        assert!(out.reports.is_sorted_by(|a, b| a.frame < b.frame));
        assert_eq!(
            out.reports.last().map_or(0, |report| report.frame),
            frames as u64
        );
    }
}

#[test]
fn recordings_can_be_separated_from_the_threads_of_a_callers_own_pool() {
    let (take, settings) = (
        party(3, 2, RATE).render(frames(6.0)),
        Settings::new(3, RATE),
    );
    let alone = Separated::whole(&take.mix, &settings).audio;
    let many = 0..2 * rayon::current_num_threads();
    assert!(
        many.into_par_iter()
            .all(|_| Separated::whole(&take.mix, &settings).audio == alone)
    );
}

#[test]
fn suppressing_goes_on_lowering_steady_noise_through_a_recording() {
    let (mut scene, mut speech) = (party(4, 0, RATE), voice(0, RATE));
    speech.resize(frames(40.0), 0.0);
    speech[frames(10.0)..].fill(0.0);
    scene.add_talker(speech, scene.room().seat(25.0, 1.1));
    scene.set_hiss_db(-20.0);
    let take = scene.render(frames(40.0));
    for separate in [Separated::live, Separated::whole] {
        let noise_db = |suppress| {
            let settings = Settings {
                suppress,
                ..Settings::new(4, RATE)
            };
            power_db(&separate(&take.mix, &settings).channel(0, span(25.0..40.0)))
        };
        at_least(noise_db(false) - noise_db(true), 2.0);
    }
}
