//! `unbabble demo`.

use std::fs;

use unbabble::demo::{Party, SEATS};
use unbabble::live::{Handle, Options, Pace};

use crate::{Folder, RATE};

#[test]
fn the_demo_prints_the_gain_that_its_files_have() {
    let folder = Folder::new();
    fs::create_dir(folder.path("unbabble-demo")).unwrap();
    let printed = folder.succeeds("demo --no-play").stdout;
    assert!(printed.contains("synthetic") && printed.contains("unbabble-demo-2"));
    assert!(folder.list("unbabble-demo").is_empty());

    let mut party = Party::start(&Handle::default(), false, Options::default()).unwrap();
    let truth = party.scene().render(30 * RATE);
    assert!(folder.read("unbabble-demo-2/mics.wav").0 == truth.mix);
    let mut mean_db = 0.0;
    for talker in 0..SEATS.len() {
        let (voice, _) = folder.read(&format!("unbabble-demo-2/voice-{}.wav", talker + 1));
        let mut alone = truth.clone();
        alone.talkers = vec![alone.talkers.swap_remove(talker)];
        mean_db += alone.score(&voice, 1, 10 * RATE..30 * RATE)[0].gain_db / 3.0;
    }
    assert!(
        printed.contains(&format!("Mean gain: {mean_db:.1} dB")),
        "{printed}"
    );

    assert!(mean_db > 10.0, "{printed}");

    folder.refuses("demo --no-play --dir unbabble-demo-2", 4, "exists");
}

#[test]
fn a_party_can_be_changed_while_it_runs() {
    let mut party = Party::start(&Handle::default(), true, Options::default()).unwrap();
    let mut heard = party.advance(RATE, Pace::Learner).unwrap();
    party.scene().set_talker_db(1, f32::NEG_INFINITY);
    heard.append(&party.advance(RATE + 7, Pace::Learner).unwrap());
    heard.append(&party.finish().unwrap());
    assert_eq!(heard.take.frames(), 2 * RATE + 7);
    assert_eq!(heard.output.len(), heard.take.frames() * heard.slots);
    let loudest = |samples: &[f32]| samples.iter().fold(0.0, |most, x| x.abs().max(most));
    let (before, after) = heard.take.talkers[1].split_at(3 * RATE / 2);
    assert!(loudest(after) < 1e-3 * loudest(before));
}
