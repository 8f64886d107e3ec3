//! A loudspeaker in the same room as the array, in real time.

use std::time::Duration;

use realfft::RealFftPlanner;
use unbabble::live::{Handle, Options, Pace, Pipeline, PlaybackFormat, Status, Trouble};
use unbabble::room::Take;

use crate::pipeline::share_renderers;
use crate::{MICS, RATE, conversation, gain_db, level_db, room, settings};

const BLOCK: usize = RATE / 100;

struct Outcome {
    played: Vec<f32>,
    slots: Vec<f32>,
    status: Status,
}

/// `gain_db` is that of the way from the output to the first mic, at its strongest frequency.
fn play_into_the_room(take: &Take, gain_db: f32) -> Outcome {
    let mut responses = room().responses(room().seat(280.0, 1.0));
    responses
        .iter_mut()
        .for_each(|response| response.truncate(2500));
    let fft = RealFftPlanner::new().plan_fft_forward(1 << 15);
    let (mut padded, mut spectrum) = (responses[0].clone(), fft.make_output_vec());
    padded.resize(1 << 15, 0.0);
    fft.process(&mut padded, &mut spectrum).unwrap();
    let scale = 10f32.powf(gain_db / 20.0) / spectrum.iter().map(|x| x.norm()).fold(0.0, f32::max);
    let response: Vec<f32> = (0..2500)
        .flat_map(|at| responses.iter().map(move |r| scale * r[at]))
        .collect();

    let (_shared, handle) = (share_renderers(), Handle::default());
    let pipeline = Pipeline::start(&settings(), &handle, Options::default()).unwrap();
    let mut tap = handle.tap(60.0).unwrap();
    let margin = Some(Duration::from_millis(25));
    let format = PlaybackFormat {
        channels: 1,
        rate_hz: RATE as u32,
        margin,
    };
    let mut playback = pipeline.playback(format, true).unwrap();
    let mut capture = pipeline.capture(MICS, &[0, 1, 2, 3]).unwrap();
    let mut air = [&take.mix[..], &vec![0.0; RATE * MICS]].concat();
    let mut played = vec![0.0; take.frames()];
    for (start, block) in (0..).step_by(BLOCK).zip(played.chunks_mut(BLOCK)) {
        let heard: Vec<f32> = air[start * MICS..][..BLOCK * MICS]
            .iter()
            .map(|x| x.clamp(-1.0, 1.0))
            .collect();
        capture.feed(&heard, Pace::RealTime);
        playback.pull(block, |sample| sample);
        for (at, x) in (start + BLOCK..).zip(block) {
            air[at * MICS..]
                .iter_mut()
                .zip(&response)
                .for_each(|(y, h)| *y += *x * h);
        }
    }
    let status = handle.status();
    pipeline.finish().unwrap();
    let mut slots = Vec::new();
    tap.read(&mut Vec::new(), &mut slots);
    Outcome {
        played,
        slots,
        status,
    }
}

#[test]
fn a_loop_gain_of_6_db_howls_for_under_half_a_second_and_it_says_why() {
    let take = conversation(8);
    let Outcome { played, status, .. } = play_into_the_room(&take, 6.0);
    let loudest_db = take
        .mix
        .chunks(BLOCK * MICS)
        .map(level_db)
        .fold(f32::MIN, f32::max);
    let howling: Vec<bool> = played
        .chunks(BLOCK)
        .map(|block| level_db(block) > loudest_db + 6.0)
        .collect();
    let longest = howling
        .split(|howls| !howls)
        .map(<[bool]>::len)
        .max()
        .unwrap();
    println!(
        "the longest howl lasted {longest}0 ms; {} in all",
        status.howls
    );
    assert!(longest * BLOCK <= RATE / 2);
    let warning = status
        .warnings
        .iter()
        .find(|warning| warning.kind == Trouble::Feedback);
    assert!(warning.unwrap().message.contains("headphones"));
    assert!(
        level_db(&played[6 * RATE..]) > -70.0,
        "it must be turned down, not off"
    );
}

#[test]
fn at_minus_10_db_separation_goes_on_and_the_loudspeaker_is_no_talker() {
    let take = conversation(14);
    let Outcome { slots, status, .. } = play_into_the_room(&take, -10.0);
    let gain_db = gain_db(&take, &slots, 8..14);
    println!("{gain_db:.1} dB with the loudspeaker on");
    assert_eq!((status.talkers.len(), status.howls), (2, 0));
    assert!(gain_db > 3.0);
}
