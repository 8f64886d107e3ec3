//! Counting talkers, keeping them and following them.

use super::*;

/// Renders turns: each is a time, and who speaks in it.
fn turns(scene: &mut Scene, talkers: usize, turns: &[(f32, &[usize])]) -> Take {
    let mut take = scene.render(0);
    for &(seconds, speaking) in turns {
        for talker in 0..talkers {
            scene.set_talker_db(
                talker,
                if speaking.contains(&talker) {
                    0.0
                } else {
                    SILENT_DB
                },
            );
        }
        take.append(&scene.render(frames(seconds)));
    }
    take
}

#[test]
fn three_at_once_are_counted_placed_and_separated() {
    let take = party(4, 3, RATE).render(frames(20.0));
    let settings = Settings {
        positions_m: Some(circle(4, 0.035)),
        ..Settings::new(4, RATE)
    };
    let out = Separated::live(&take.mix, &settings);
    assert_eq!(out.count(), 3);
    at_least(out.worst_db(&take, span(12.0..20.0)), 15.0);
    assert!(
        out.channel(3, span(0.0..20.0))
            .iter()
            .all(|&sample| sample == 0.0)
    );
    for seat in SEATS_DEG {
        let mut azimuths = out
            .report_at(20.0)
            .talkers
            .iter()
            .map(|talker| talker.azimuth_deg.unwrap());
        assert!(
            azimuths.any(|azimuth| (azimuth - seat).abs() < 10.0),
            "nobody at {seat}"
        );
    }
}

#[test]
fn a_line_of_mics_gives_directions_on_one_side() {
    let positions = [[-0.05, 0.0], [0.05, 0.0]];
    let room = Room::new(&positions, 0.25, RATE);
    let mut scene = Scene::new(room.clone(), 2);
    scene.add_talker(voice(1, RATE), room.seat(120.0, 1.5));
    let settings = Settings {
        positions_m: Some(positions.to_vec()),
        ..Settings::new(2, RATE)
    };
    let out = Separated::live(&scene.render(frames(3.0)).mix, &settings);
    assert!((out.report_at(3.0).talkers[0].azimuth_deg.unwrap() - 120.0).abs() < 10.0);
}

#[test]
fn one_talker_fills_one_slot_and_comes_through_whole() {
    let take = party(4, 1, RATE).render(frames(10.0));
    let out = Separated::live(&take.mix, &Settings::new(4, RATE));
    assert_eq!(out.count(), 1);
    let (voice, wanted) = (out.channel(0, span(0.0..10.0)), &take.talkers[0]);
    let error: Vec<f32> = voice
        .iter()
        .zip(wanted)
        .map(|(got, wanted)| got - wanted)
        .collect();
    at_least(power_db(wanted) - power_db(&error), 15.0);
    assert!((1..4).all(|slot| power_db(&out.channel(slot, span(0.0..10.0))) < SILENT_DB));
}

#[test]
fn room_tone_and_a_fan_are_nobody_and_a_newcomer_is_found_quickly() {
    let mut scene = party(4, 1, RATE);
    scene.set_fan(scene.room().seat(300.0, 1.5), -8.0);
    scene.set_diffuse_db(-20.0);
    let take = turns(&mut scene, 1, &[(120.0, &[]), (6.0, &[0])]);
    let out = Separated::live(&take.mix, &Settings::new(4, RATE));
    assert!(out.report_at(120.0).talkers.is_empty());
    let (first, mic) = (
        out.channel(0, span(1.0..120.0)),
        take.mix.iter().step_by(4).skip(frames(1.0)),
    );
    let error: Vec<f32> = first
        .iter()
        .zip(mic)
        .map(|(got, wanted)| got - wanted)
        .collect();
    at_least(power_db(&first) - power_db(&error), 20.0);
    assert_eq!(out.report_at(121.5).talkers.len(), 1);
    assert_eq!(out.count(), 1);
}

#[test]
fn someone_silent_for_minutes_keeps_their_slot_and_is_separated_at_once() {
    let script: [(f32, &[usize]); 4] = [(12.0, &[0, 1]), (60.0, &[0]), (70.0, &[]), (3.0, &[0, 1])];
    let take = turns(&mut party(4, 2, RATE), 2, &script);
    let out = Separated::live(&take.mix, &Settings::new(4, RATE));
    assert_eq!(out.count(), 2);
    let slots = |seconds| {
        take.score(&out.audio, 4, span(seconds))
            .iter()
            .map(|score| score.output.unwrap())
            .collect::<Vec<_>>()
    };
    let before = slots(8.0..12.0);
    assert_eq!(before, slots(142.0..145.0));
    at_least(out.worst_db(&take, span(142.0..144.0)), 13.0);
    at_least(
        power_db(&out.channel(before[1], span(8.0..12.0)))
            - power_db(&out.channel(before[1], span(14.0..72.0))),
        20.0,
    );

    let share_active = |slot: usize, seconds: Range<usize>| {
        let active = seconds
            .clone()
            .filter(|&second| out.report_at(second as f32).talkers[slot].active);
        active.count() as f32 / seconds.len() as f32
    };
    at_least(share_active(before[0], 14..72), 0.8);
    assert!(share_active(before[1], 14..72) < 0.1 && share_active(before[0], 75..142) == 0.0);
}

#[test]
fn holding_the_audio_back_separates_first_words() {
    let take = turns(&mut party(4, 2, RATE), 2, &[(6.0, &[0]), (5.0, &[1])]);
    let first_words_db = |delay_seconds| {
        let out = Separated::live(
            &take.mix,
            &Settings {
                delay_seconds,
                ..Settings::new(4, RATE)
            },
        );
        let (got, wanted) = (
            out.channel(1, span(6.0..7.0)),
            &take.talkers[1][span(6.0..7.0)],
        );
        let error: Vec<f32> = got
            .iter()
            .zip(wanted)
            .map(|(got, wanted)| got - wanted)
            .collect();
        power_db(wanted) - power_db(&error)
    };
    at_least(first_words_db(2.0), first_words_db(0.0).max(4.0) + 6.0);
}

#[test]
fn someone_who_walks_to_another_seat_keeps_their_id() {
    let mut scene = party(4, 2, RATE);
    let mut take = scene.render(frames(8.0));
    for step in 1..=12 {
        scene.move_talker(1, scene.room().seat(SEATS_DEG[1] + 7.0 * step as f32, 1.1));
        take.append(&scene.render(frames(0.25)));
    }
    take.append(&scene.render(frames(11.0)));
    let out = Separated::live(&take.mix, &Settings::new(4, RATE));
    assert_eq!(out.count(), 2);
    at_least(out.worst_db(&take, span(17.0..22.0)), 10.0);
    at_least(out.worst_db(&take, span(4.0..22.0)), 7.0);
}

#[test]
fn a_newcomer_takes_the_slot_of_the_longest_silent() {
    let take = turns(
        &mut party(4, 3, RATE),
        3,
        &[(4.0, &[0]), (5.0, &[1]), (6.0, &[2])],
    );
    let out = Separated::live(
        &take.mix,
        &Settings {
            slots: Some(2),
            ..Settings::new(4, RATE)
        },
    );
    let seats: Vec<_> = out
        .report_at(15.0)
        .talkers
        .iter()
        .map(|talker| (talker.slot, talker.id))
        .collect();
    assert_eq!(seats, [(0, 3), (1, 2)]);
}

#[test]
fn suppressing_silences_an_idle_slot_and_spares_the_voices() {
    let take = turns(&mut party(4, 2, RATE), 2, &[(14.0, &[0, 1]), (5.0, &[0])]);
    for separate in [Separated::live, Separated::whole] {
        let run = |suppress| {
            separate(
                &take.mix,
                &Settings {
                    suppress,
                    ..Settings::new(4, RATE)
                },
            )
        };
        let (plain, suppressed, both) = (run(false), run(true), span(8.0..14.0));
        // Masking has an error of its own, about 20 dB down.
        at_least(
            suppressed.worst_db(&take, both.clone()),
            plain.worst_db(&take, both.clone()).min(20.0) - 1.0,
        );
        let slot = take.score(&plain.audio, plain.channels, both.clone())[1]
            .output
            .unwrap();
        let idle_db = |out: &Separated| {
            power_db(&out.channel(slot, both.clone()))
                - power_db(&out.channel(slot, span(15.0..19.0)))
        };
        at_least(idle_db(&suppressed), (idle_db(&plain) + 6.0).max(35.0));
    }
}
