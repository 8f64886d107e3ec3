//! Writes the simulated scenes that `scripts/compare.sh` scores.
//!
//!     cargo run --release --example scenes FOLDER SECONDS [SCENE...]
//!
//! Each gets a folder with `mix.wav`, `talkers.wav` (each talker alone at the first mic) and
//! `positions.json` (each mic's x and y in metres).

use std::error::Error;
use std::fs;
use std::path::Path;

use unbabble::config::Array;
use unbabble::files::Writer;
use unbabble::room::{Room, Scene, voice};

/// Name, array, rate, talkers and the room's RT60 in seconds.
const SCENES: [(&str, &str, u32, usize, f32); 4] = [
    ("4-mics-2-talkers", "respeaker-usb", 16_000, 2, 0.3),
    ("4-mics-3-talkers", "respeaker-usb", 16_000, 3, 0.3),
    ("7-mics-4-talkers", "uma-8", 16_000, 4, 0.4),
    ("16-mics-4-talkers-48k", "uma-16", 48_000, 4, 0.4),
];
/// Direction in degrees and distance in metres.
const SEATS: [(f32, f32); 4] = [(25.0, 1.1), (140.0, 1.3), (255.0, 1.0), (320.0, 1.4)];

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [folder, seconds, wanted @ ..] = &args[..] else {
        return Err("usage: scenes FOLDER SECONDS [SCENE...]".into());
    };
    let (seconds, names): (usize, _) = (seconds.parse()?, SCENES.map(|scene| scene.0));
    if let Some(name) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        return Err(format!("there is no scene {name}, only {}", names.join(", ")).into());
    }
    for (name, array, rate_hz, talkers, rt60_seconds) in SCENES {
        if !wanted.is_empty() && !wanted.iter().any(|wanted| wanted == name) {
            continue;
        }
        let array = Array::named(array)?;
        let positions_m = array.positions_m(&array.mics).ok_or("no mic positions")?;
        let room = Room::new(&positions_m, rt60_seconds, rate_hz);
        let mut scene = Scene::new(room.clone(), 1);
        for (index, &(azimuth_deg, distance_m)) in SEATS[..talkers].iter().enumerate() {
            scene.add_talker(voice(index, rate_hz), room.seat(azimuth_deg, distance_m));
        }
        scene.set_diffuse_db(-25.0);
        let take = scene.render(seconds * rate_hz as usize);
        let frames = (0..take.frames()).flat_map(|at| take.talkers.iter().map(move |x| x[at]));
        let alone: Vec<f32> = frames.collect();

        let folder = Path::new(folder).join(name);
        fs::create_dir_all(&folder)?;
        for (file, samples, channels) in [
            ("mix.wav", &take.mix, take.mics),
            ("talkers.wav", &alone, talkers),
        ] {
            let mut writer = Writer::create(folder.join(file), channels, rate_hz)?;
            writer.write(samples)?;
            writer.finish()?;
        }
        fs::write(
            folder.join("positions.json"),
            serde_json::to_string(&positions_m)?,
        )?;
    }
    Ok(())
}
