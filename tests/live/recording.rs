//! Whatever is heard while recording ends up in some file.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use proptest::prelude::*;
use unbabble::files::Reader;
use unbabble::live::{Capture, Clip, Command, Handle, Options, Pace, Pipeline, Trouble};
use unbabble::room::{Scene, voice};
use unbabble::separator::Settings;

use crate::harness::{Folder, eventually, sleep_s};
use crate::pipeline::share_renderers;
use crate::{MICS, RATE, channel, conversation, level_db, room, settings};

const RAW: &str = "--input - --rate 16000 --input-format f32le";
const HALF_SECOND: usize = RATE / 2;
const PIECE: usize = RATE / 50;

fn read(path: &Path) -> Vec<f32> {
    Reader::open(path).unwrap().read_to_end().unwrap()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// How alike two signals are, from -1 to 1.
fn likeness(a: &[f32], b: &[f32]) -> f32 {
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

/// A pipeline that records into a folder, with its raw mics.
struct Rig {
    handle: Handle,
    pipeline: Pipeline,
    capture: Capture,
}

impl Rig {
    fn new(settings: &Settings, handle: Handle, folder: &Folder) -> Self {
        handle.record_to(Some(folder.path("rec")), true);
        let pipeline = Pipeline::start(settings, &handle, Options::default()).unwrap();
        let capture = pipeline.capture(MICS, &[0, 1, 2, 3]).unwrap();
        Self {
            handle,
            pipeline,
            capture,
        }
    }

    fn feed(&mut self, mics: &[f32]) {
        assert!(self.capture.feed(mics, Pace::Learner));
    }

    fn record(&self, on: bool) {
        self.handle.send(Command::Record { on }).unwrap();
    }

    fn replay(&self, seconds: usize) {
        let (mixture, slots) = (vec![0.0; seconds * RATE], vec![0.0; seconds * RATE * MICS]);
        self.handle.play(Clip { mixture, slots }).unwrap();
    }
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    None,
    Dead(usize),
    /// With hiss of this size in place of the others.
    AllDeadBut(usize, f32),
    AllDead,
    Static(usize),
    NotANumber(usize),
    Copy(usize),
}

impl Fault {
    /// Spoils a frame.
    fn apply(self, frame: &mut [f32], random: &mut fastrand::Rng) {
        match self {
            Self::None => {}
            Self::Dead(mic) => frame[mic] = 0.0,
            Self::AllDeadBut(mic, hiss) => {
                (1..MICS).for_each(|n| frame[(mic + n) % MICS] = hiss * (random.f32() - 0.5))
            }
            Self::AllDead => frame.fill(0.0),
            Self::Static(mic) => frame[mic] = 8.0 * (random.f32() - 0.5),
            Self::NotANumber(mic) => frame[mic] = f32::NAN,
            Self::Copy(mic) => frame[mic] = frame[(mic + 1) % MICS],
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Event {
    Send(Command),
    Replay,
    Replug,
    NewPipeline,
    MoveFolder,
}

fn fault() -> impl Strategy<Value = Fault> {
    prop_oneof![
        4 => Just(Fault::None),
        1 => (0..2usize).prop_map(Fault::Dead),
        3 => (0..MICS, prop_oneof![Just(0f32), Just(3e-4)]).prop_map(|(mic, hiss)| Fault::AllDeadBut(mic, hiss)),
        1 => Just(Fault::AllDead),
        1 => (0..2usize).prop_map(Fault::Static),
        1 => (0..2usize).prop_map(Fault::NotANumber),
        1 => (0..2usize).prop_map(Fault::Copy),
    ]
}

fn event() -> impl Strategy<Value = Event> {
    let send = |on, command: fn(bool) -> Command| {
        prop::bool::weighted(on).prop_map(move |on| Event::Send(command(on)))
    };
    prop_oneof![
        4 => send(0.7, |on| Command::Record { on }),
        2 => send(0.5, |on| Command::Suppress { on }),
        1 => send(0.3, |on| Command::PauseLearning { on }),
        1 => Just(Event::Send(Command::Forget)),
        1 => Just(Event::Replay),
        1 => Just(Event::Replug),
        1 => Just(Event::NewPipeline),
        1 => Just(Event::MoveFolder),
    ]
}

/// Of all the takes in these folders in turn: the raw mics, and the sum of the others with `part` in their names.
fn gather(folders: &[PathBuf], part: &str) -> (Vec<f32>, Vec<f32>) {
    let (mut mics, mut sum) = (Vec::new(), Vec::new());
    for folder in folders {
        let entries = fs::read_dir(folder).into_iter().flatten();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<String> = names.collect();
        names.sort();
        for stem in names
            .iter()
            .filter_map(|name| name.strip_suffix("mics.wav"))
        {
            let start = sum.len();
            mics.extend(read(&folder.join(format!("{stem}mics.wav"))));
            sum.resize(mics.len() / MICS, 0.0);
            let is_voice = |name: &&String| {
                name.starts_with(stem) && name.contains(part) && !name.ends_with("mics.wav")
            };
            for name in names.iter().filter(is_voice) {
                let samples = read(&folder.join(name));
                assert!(samples.len() <= sum.len() - start, "{name}");
                (sum[start..].iter_mut().zip(samples)).for_each(|(sum, x)| *sum += x);
            }
        }
    }
    (mics, sum)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 10,
        max_shrink_iters: 8,
        failure_persistence: None,
        rng_seed: proptest::test_runner::RngSeed::Fixed(12),
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_second_of_speech_is_in_a_file_whatever_happens(
        delay_seconds in prop_oneof![Just(0f32), Just(2.0)],
        steps in prop::collection::vec((fault(), 1..6usize, event()), 8..12),
    ) {
        static SPEECH: LazyLock<Vec<f32>> = LazyLock::new(|| conversation(30).mix);
        let (_shared, folder) = (share_renderers(), Folder::new());
        let settings = Settings { delay_seconds, ..settings() };
        let mut rig = Rig::new(&settings, Handle::default(), &folder);
        let (mut speech, mut random) = (SPEECH.chunks(HALF_SECOND * MICS), fastrand::Rng::with_seed(1));
        // What was captured while it recorded, and the speech in that.
        let (mut captured, mut spoken) = (Vec::new(), Vec::new());
        let (mut is_recording, mut folders) = (true, Vec::new());
        rig.record(true);
        for (fault, halves, event) in steps {
            for sound in speech.by_ref().take(halves) {
                let mut spoilt = sound.to_vec();
                spoilt.chunks_mut(MICS).for_each(|frame| fault.apply(frame, &mut random));
                rig.feed(&spoilt);
                if is_recording {
                    captured.extend(spoilt);
                    spoken.push((!matches!(fault, Fault::AllDead)).then_some(sound));
                }
            }
            match event {
                Event::Send(command) => rig.handle.send(command).unwrap(),
                Event::Replay => rig.replay(2),
                Event::Replug => rig.capture = rig.pipeline.capture(MICS, &[0, 1, 2, 3]).unwrap(),
                Event::NewPipeline => {
                    rig.pipeline.finish().unwrap();
                    rig = Rig::new(&settings, rig.handle, &folder);
                }
                Event::MoveFolder => {
                    // Not in the instant in which a file is being made.
                    sleep_s(0.3);
                    folders.push(folder.path(&format!("moved-{}", folders.len())));
                    let _ = fs::rename(folder.path("rec"), &folders[folders.len() - 1]);
                }
            }
            if let Event::Send(Command::Record { on }) = event {
                is_recording = on;
            }
        }
        rig.pipeline.finish().unwrap();

        folders.push(folder.path("rec"));
        let ((mics, all), (_, unassigned)) = (gather(&folders, ""), gather(&folders, "unassigned"));
        prop_assert_eq!(mics.len(), captured.len());
        prop_assert!(mics.iter().zip(&captured).all(|(a, b)| a.to_bits() == b.to_bits()));
        let mut all_missing = 0;
        for (index, sound) in spoken.into_iter().enumerate() {
            let Some(sound) = sound else { continue };
            let is_in = |files: &[f32], piece: usize| (0..MICS).any(|mic| {
                let files = &files[index * HALF_SECOND + piece * PIECE..][..PIECE];
                let mic = channel(&sound[piece * PIECE * MICS..][..PIECE * MICS], MICS, mic);
                likeness(files, &mic) > 0.8 && level_db(files) > level_db(&mic) - 3.0
            });
            // A talker's first words are the plain mic once more, with any static that it had.
            let found = (0..HALF_SECOND / PIECE).filter(|&at| is_in(&all, at) || is_in(&unassigned, at));
            // A fault that has just begun can pass for speech, for a fifth of a second at worst.
            let missing = HALF_SECOND / PIECE - found.count();
            prop_assert!(missing <= 10, "half second {index}");
            all_missing += missing;
        }
        prop_assert!(all_missing * PIECE <= all.len() / 25, "{all_missing}");
    }
}

#[test]
fn a_gap_on_one_of_two_mics_leaves_whole_files() {
    let mix = conversation(14).mix;
    let mut pair: Vec<f32> = mix.chunks(MICS).flat_map(|x| [x[0], x[2]]).collect();
    let gap = &mut pair[2 * 6 * RATE..2 * 8 * RATE];
    gap.iter_mut().step_by(2).for_each(|x| *x = 0.0);
    let folder = Folder::new();
    folder.write_raw("in.raw", &pair);
    folder.run(
        &format!("run {RAW} --channels 2 --record rec --record-mics <in.raw"),
        0,
    );
    assert!(folder.read(&folder.recordings("mics")[0]) == pair);
    let talkers = folder.recordings("talker");
    assert_eq!(talkers.len(), 2, "{talkers:?}");
    for path in talkers {
        let track = folder.read(path);
        assert_eq!(track.len(), 14 * RATE);
        assert!(level_db(&track[11 * RATE..]) > level_db(&pair) - 10.0);
    }
    let unassigned = folder.read(&folder.recordings("unassigned")[0]);
    let late_gap = 7 * RATE..8 * RATE;
    assert!(
        likeness(
            &unassigned[late_gap.clone()],
            &channel(&pair, 2, 1)[late_gap]
        ) > 0.99
    );
}

#[test]
fn speech_that_no_talker_gets_has_a_file_and_a_warning() {
    let mic = channel(&conversation(12).mix, MICS, 0);
    // An unplugged mic gives zeros, or on an analogue input hiss.
    for hiss in [0.0, 3e-4] {
        let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(1));
        let pair = mic.iter().flat_map(|&x| [hiss * (random.f32() - 0.5), x]);
        folder.write_raw("in.raw", &Vec::from_iter(pair));
        let log = folder.run(&format!("run {RAW} --channels 2 --record rec <in.raw"), 0);
        assert!(likeness(&folder.read(&folder.recordings("unassigned")[0]), &mic) > 0.995);
        for warning in ["speech that no talker gets", "no talker was found"] {
            assert!(log.contains(warning), "{log}");
        }
    }
}

#[test]
fn talkers_who_are_found_leave_little_unassigned_and_no_warning() {
    let (folder, mix) = (Folder::new(), conversation(12).mix);
    folder.write_raw("in.raw", &mix);
    let log = folder.run(&format!("run {RAW} --channels 4 --record rec <in.raw"), 0);
    assert!(!log.contains("no talker"), "{log}");
    let unassigned = folder.read(&folder.recordings("unassigned")[0]);
    assert!(level_db(&unassigned[6 * RATE..]) < level_db(&mix) - 10.0);
}

#[test]
fn someone_who_first_speaks_during_a_replay_gets_their_own_file() {
    let (_shared, folder) = (share_renderers(), Folder::new());
    let mut rig = Rig::new(&settings(), Handle::default(), &folder);
    let alone = |index: usize, azimuth_deg: f32| {
        let mut scene = Scene::new(room(), 1);
        scene.add_talker(voice(index, RATE as u32), room().seat(azimuth_deg, 1.1));
        scene.render(8 * RATE).mix
    };
    let (first, second) = (alone(0, 40.0), alone(1, 160.0));
    rig.record(true);
    rig.feed(&first);
    rig.replay(15);
    rig.feed(&second);
    rig.pipeline.finish().unwrap();
    let late = |name: &str| level_db(&folder.read(&folder.recordings(name)[0])[12 * RATE..]);
    assert!(late("talker-2") > level_db(&second[4 * RATE * MICS..]) - 2.0);
    assert!(late("talker-1") < late("talker-2") - 15.0);
}

#[test]
fn a_recording_that_waits_for_audio_shows_and_can_be_cancelled() {
    let (_shared, folder, handle) = (share_renderers(), Folder::new(), Handle::default());
    handle.record_to(Some(folder.path("rec")), false);
    for on in [true, false] {
        handle.send(Command::Record { on }).unwrap();
        let status = handle.status();
        assert_eq!((status.recording_wanted, status.recording), (on, None));
    }
    let mut rig = Rig::new(&settings(), handle, &folder);
    rig.feed(&conversation(1).mix);
    rig.pipeline.finish().unwrap();
    assert!(!folder.path("rec").exists());
}

#[test]
fn a_deleted_folder_is_noticed_and_made_again() {
    let (_shared, folder) = (share_renderers(), Folder::new());
    let mut rig = Rig::new(&settings(), Handle::default(), &folder);
    let mix = conversation(1).mix;
    rig.record(true);
    fs::remove_dir_all(folder.path("rec")).unwrap();
    rig.feed(&mix);
    let is_said = || (rig.handle.status().warnings.iter()).any(|w| w.kind == Trouble::Deleted);
    assert!(eventually(is_said) && rig.handle.status().recording.is_some());
    rig.pipeline.finish().unwrap();
    assert!(folder.read(&folder.recordings("mics")[0]) == mix);
}

#[test]
fn a_recording_that_has_failed_is_tried_again() {
    let folder = Folder::with_input(&conversation(1).mix.repeat(60), MICS);
    // In one step, so that there is no moment at which the folder could be made again.
    let point_at = |target: &str| {
        let line = format!("mkdir -p first second; ln -s {target} link; mv -T link rec");
        folder.shell(&line, "other").ends_with(0);
    };
    point_at("first");
    let run = folder.start("run --input in.wav --output out.wav --record rec");
    run.says("listening to", 1);
    point_at("in.wav");
    run.says("recording has stopped", 1);
    point_at("second");
    assert!(eventually(|| !folder.recordings("unassigned").is_empty()));
    run.terminates_with(4);
}

#[test]
fn the_failure_of_a_stopped_recording_is_told_once_and_counts_at_the_end() {
    let (_shared, folder) = (share_renderers(), Folder::new());
    let settings = Settings {
        delay_seconds: 2.0,
        ..settings()
    };
    let mut rig = Rig::new(&settings, Handle::default(), &folder);
    rig.record(true);
    // All of this second is still in the delay.
    rig.feed(&conversation(1).mix);
    folder.shell("rm -r rec; touch rec", "log").ends_with(0);
    assert!(rig.handle.send(Command::Record { on: false }).is_err());
    assert!((rig.handle.status().warnings.iter()).all(|w| w.kind != Trouble::Recording));
    fs::remove_file(folder.path("rec")).unwrap();
    rig.record(true);
    rig.record(false);
    assert!(rig.pipeline.finish().is_err());
}

#[test]
fn neither_a_hangup_under_nohup_nor_a_refused_reload_splits_a_recording() {
    let folder = Folder::with_input(&conversation(1).mix.repeat(60), MICS);
    let grows = || {
        let recorded = || folder.read(&folder.recordings("unassigned")[0]).len();
        let so_far = recorded();
        eventually(|| recorded() > so_far + RATE)
    };
    let run = folder.shell("exec nohup unbabble run --input in.wav --record rec", "log");
    run.says("listening to", 1);
    run.signal(libc::SIGHUP);
    assert!(grows());
    run.terminates_with(0);
    fs::remove_dir_all(folder.path("rec")).unwrap();

    let config = |record: &str| {
        let text = format!("input = 'in.wav'\nrecord = '{record}'");
        fs::write(folder.path("u.toml"), text).unwrap();
    };
    config("rec");
    let run = folder.start("run --config u.toml");
    run.says("listening to", 1);
    config("in.wav/rec");
    run.signal(libc::SIGHUP);
    run.says("keeping the old config: cannot write in.wav/rec", 1);
    assert!(grows());
    assert_eq!(folder.recordings("unassigned").len(), 1);
    run.terminates_with(0);
}

#[test]
fn a_tilde_is_the_home_folder_recordings_are_private_and_raw_mics_alone_are_explained() {
    let folder = Folder::with_input(&conversation(1).mix[..RATE], MICS);
    let text = "input = '~/in.wav'\nrecord = '~/rec'\nreport = '$HOME/lines'\noutput = '~/out.wav'";
    fs::write(folder.path("u.toml"), text).unwrap();
    let line = "umask 022; mkdir cwd; HOME=$PWD; cd cwd; unbabble run --config ../u.toml";
    folder.shell(line, "log").ends_with(0);
    assert_eq!(folder.path("cwd").read_dir().unwrap().count(), 0);
    assert_eq!(folder.recordings("unassigned").len(), 1);
    let mode = fs::metadata(&folder.recordings("unassigned")[0])
        .unwrap()
        .mode();
    assert_eq!(mode & 0o777, 0o640);
    assert!(folder.path("lines").exists() && folder.path("out.wav").exists());

    let log = folder.run("run --input in.wav --output none --record-mics", 0);
    assert!(
        log.contains("`record_mics` records nothing by itself"),
        "{log}"
    );
}
