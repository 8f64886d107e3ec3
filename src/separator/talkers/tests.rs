use super::tracker::{Track, TrackId};
use super::*;
use crate::dsp::rate::Rate;
use crate::separator::plan::Plan;
use crate::separator::settings::Settings;
use crate::separator::testing::{RATE, RATES, bursts, mix, noise};

fn onsets(mics: &[Vec<f32>], rate: Rate) -> Vec<Onset> {
    let (mut detector, used) = (OnsetDetector::new(rate), Vec::from_iter(0..mics.len()));
    let (hop, mut found) = (detector.hop(), Vec::new());
    for end in (4 * hop..mics[0].len()).step_by(hop) {
        let latest = Vec::from_iter(mics.iter().map(|mic| mic[end - 4 * hop..end].to_vec()));
        found.extend(detector.push(&latest, &used, &[]));
    }
    found
}

#[test]
fn onsets_give_short_and_long_tdoas_to_10_microseconds_at_every_rate() {
    for rate in RATES {
        for seconds in [[0.0, 110e-6, -70e-6], [0.0, 3.8e-3, -3.7e-3]] {
            let truth = Tdoa(seconds.map(|seconds| seconds * rate.0).to_vec());
            let mut found = onsets(&mix(&[(&bursts(1, 4.0, rate), &truth.0)]), rate);
            found.retain(|onset| onset.strength > 0.5);
            assert!(found.len() >= 5, "{} at {rate:?}", found.len());
            for onset in found {
                let error = onset.tdoa.distance(&truth) / rate.0;
                assert!(error < 10e-6, "{error} s at {rate:?}");
            }
        }
    }
}

#[test]
fn steady_noise_and_unrelated_mics_make_no_clear_onset() {
    for rate in RATES {
        let steady = mix(&[(&noise(1, rate.frames(10.0)), &[0.0, 1.0, -1.0])]);
        let unrelated = Vec::from_iter((1..4).map(|seed| bursts(seed, 3.0, rate)));
        for mics in [steady, unrelated] {
            let most = onsets(&mics, rate)
                .iter()
                .map(|onset| onset.strength)
                .fold(0.0, f32::max);
            assert!(most < 0.45, "{most} at {rate:?}");
        }
    }
}

#[test]
fn a_plane_wave_gives_its_azimuth_with_a_mic_missing() {
    let positions = [[0.03, 0.0], [0.0, 0.04], [-0.03, 0.01], [0.0, -0.03]];
    let mut settings = Settings::new(4, 48_000);
    settings.positions_m = Some(positions.to_vec());
    for degrees in [10.0f32, 135.0, 200.0, 300.0] {
        let (y, x) = degrees.to_radians().sin_cos();
        let mut delays = positions.map(|p| 7.0 - (p[0] * x + p[1] * y) / 343.0 * 16_000.0);
        delays[1] = f32::NAN;
        let found = Tdoa(delays.to_vec()).azimuth_deg(&Plan::new(&settings));
        assert!((found.unwrap() - degrees).abs() < 0.1, "{found:?}");
    }
}

/// A clear onset at a second mic's delay, and its track.
fn observe(tracker: &mut Tracker, seconds: f32, delay: f32) -> Option<TrackId> {
    let onset = Onset {
        tdoa: Tdoa(vec![0.0, delay]),
        error: 0.05,
        strength: 0.9,
        low_share: 0.3,
        power: 1.0,
    };
    Some(tracker.observe(RATE.frames(seconds) as u64, onset, 1.6)?.id)
}

#[test]
fn two_places_make_two_tracks_and_one_that_drifts_is_followed() {
    let (mut tracker, mut last) = (Tracker::new(RATE), [None; 2]);
    for n in 0..60 {
        let seconds = 0.3 * n as f32;
        last = [
            observe(&mut tracker, seconds, -2.0),
            observe(&mut tracker, seconds + 0.15, 1.0 + 0.05 * n as f32),
        ];
    }
    assert_eq!(last, [Some(TrackId(1)), Some(TrackId(2))]);
    assert!(tracker.tracks[1].tdoa.distance(&Tdoa(vec![0.0, 3.95])) < 0.1);
}

#[test]
fn one_bang_makes_no_track_and_two_words_make_one_that_lapses() {
    let mut tracker = Tracker::new(RATE);
    assert!((0..8).all(|n| observe(&mut tracker, 0.032 * n as f32, 2.0).is_none()));
    assert!(observe(&mut tracker, 30.0, 2.0).is_none());
    assert!(observe(&mut tracker, 30.3, 2.0).is_some());
    for (seconds, tracks) in [(49.0, 1), (51.0, 0)] {
        tracker.lapse(RATE.frames(seconds) as u64);
        assert_eq!(tracker.tracks.len(), tracks);
    }
}

/// Starts a track at a time, and gives its talker.
fn arrive(roster: &mut Roster, tracks: &mut Vec<Track>, id: u32, seconds: f32) -> Option<u32> {
    let mut track = Track::default();
    (track.id, track.tdoa) = (TrackId(id), Tdoa(vec![0.0, id as f32]));
    track.heard_at = RATE.frames(seconds) as u64;
    track.since = track.heard_at;
    let talker = roster.identify(&track);
    tracks.push(track);
    roster.sync(tracks);
    talker
}

#[test]
fn a_stranger_takes_the_longest_silent_slot_and_its_id_only_if_the_number_is_known() {
    for (is_counted, id) in [(false, 3), (true, 1)] {
        let (mut roster, mut tracks) = (Roster::new(2, is_counted, RATE), Vec::new());
        assert_eq!(arrive(&mut roster, &mut tracks, 10, 0.0), Some(1));
        assert_eq!(arrive(&mut roster, &mut tracks, 20, 1.0), Some(2));
        assert_eq!(
            roster.needed_support(RATE.frames(2.9) as u64),
            f32::INFINITY
        );
        assert_eq!(arrive(&mut roster, &mut tracks, 30, 2.9), None);
        assert_eq!(arrive(&mut roster, &mut tracks, 40, 3.1), Some(id));
        let sources = roster.sources.iter().map(|s| (s.id, s.slot, s.tdoa.0[1]));
        assert_eq!(
            Vec::from_iter(sources),
            [(id, Some(0), 40.0), (2, Some(1), 20.0)]
        );
        assert_eq!(
            Vec::from_iter(tracks.iter().map(|track| track.id.0)),
            [20, 40]
        );
    }
}

#[test]
fn an_expected_talker_gets_an_id_without_a_track_and_keeps_it_when_found() {
    let (mut roster, mut tracks) = (Roster::new(2, true, RATE), Vec::new());
    arrive(&mut roster, &mut tracks, 10, 0.0);
    for (seconds, talkers) in [(3.9, 1), (4.1, 2)] {
        roster.fill_slots(RATE.frames(seconds) as u64);
        roster.sync(&mut tracks);
        assert_eq!(roster.sources.len(), talkers);
    }
    roster.sources[0].heard_at = RATE.frames(4.0) as u64;
    assert_eq!(roster.sources[1].track, None);
    assert_eq!(arrive(&mut roster, &mut tracks, 20, 5.0), Some(2));
}

#[test]
fn speech_is_active_through_short_gaps_and_leaks_and_steady_noise_are_not() {
    let after = |spans: &[(f32, f32, f32)]| {
        let mut activity = Activity::default();
        for &(seconds, level_db, loudest_db) in spans {
            (0..(seconds * 10.0) as usize)
                .for_each(|_| activity.update(level_db, loudest_db, true, 0.1));
        }
        activity.is_active()
    };
    let (quiet, word) = ((20.0, -60.0, -60.0), (0.5, -30.0, -30.0));
    assert!(!after(&[quiet]));
    assert!(after(&[quiet, word, (0.3, -60.0, -60.0)]));
    assert!(!after(&[quiet, word, (0.5, -60.0, -60.0)]));
    assert!(after(&[quiet, (1.0, -40.0, -30.0)]));
    assert!(!after(&[quiet, (1.0, -40.0, -20.0)]));
}
