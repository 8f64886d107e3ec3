//! Separates three simulated talkers as if live, and prints who was found and how much each gained.
//!
//! `cargo run --release --example separate`

use unbabble::room::{Room, Scene, circle, voice};
use unbabble::separator::{Error, Separator, Settings};

const RATE_HZ: u32 = 16_000;
const SECOND: usize = RATE_HZ as usize;

fn main() -> Result<(), Error> {
    let positions = circle(4, 0.032);
    let room = Room::new(&positions, 0.3, RATE_HZ);
    let mut scene = Scene::new(room.clone(), 1);
    for (talker, azimuth_deg) in [20.0, 130.0, 250.0].into_iter().enumerate() {
        scene.add_talker(voice(talker, RATE_HZ), room.seat(azimuth_deg, 1.2));
    }
    let take = scene.render(20 * SECOND);

    // The positions are only for the directions in the report.
    let settings = Settings {
        positions_m: Some(positions),
        ..Settings::new(take.mics, RATE_HZ)
    };
    let slots = settings.slot_count();
    let mut separator = Separator::new(&settings)?;
    let mut voices = vec![0.0; take.frames() * slots];
    for (mics, out) in take
        .mix
        .chunks(256 * take.mics)
        .zip(voices.chunks_mut(256 * slots))
    {
        separator.process(mics, out)?;
    }

    let aligned = &voices[separator.delay_frames() * slots..];
    let scores = take.score(aligned, slots, 10 * SECOND..19 * SECOND);
    for talker in separator.report().talkers {
        let score = scores
            .iter()
            .find(|score| score.output == Some(talker.slot));
        println!(
            "talker {} in slot {}, at {:.0} degrees: {:.1} dB clearer",
            talker.id,
            talker.slot,
            talker.azimuth_deg.unwrap_or(f32::NAN),
            score.map_or(0.0, |score| score.gain_db),
        );
    }
    Ok(())
}
