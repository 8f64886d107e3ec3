//! Whole recordings.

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
