//! The renderer, the learner and the whole pipeline, on two talkers in a simulated room.
//!
//! Throughput is in frames: divide it by the rate for how many times faster than real time.

use std::cell::LazyCell;
use std::hint::black_box;
use std::time::Duration;

use criterion::{
    BatchSize, Bencher, Criterion, SamplingMode, Throughput, criterion_group, criterion_main,
};
use unbabble::latency::conversation;
use unbabble::live::{Handle, Options, Pace, Pipeline};
use unbabble::separator::{Filters, Learner, Offline, Renderer, Settings};

/// From a cold start, which is when the learner works hardest.
const SECONDS: usize = 5;
const BLOCK_FRAMES: usize = 256;

struct Case {
    settings: Settings,
    mics: Vec<f32>,
}

/// Makes every update that is due, and gives the last filters.
fn learn(case: &Case) -> Filters {
    let (mut learner, mut filters) = (Learner::new(&case.settings).unwrap(), None);
    for block in case.mics.chunks(BLOCK_FRAMES * case.settings.mics) {
        learner.hear(block).unwrap();
        if learner.frames_until_due() == 0 {
            filters = learner.learn().or(filters);
        }
    }
    filters.expect("the learner has found someone")
}

fn render(bencher: &mut Bencher, case: &Case, filters: &Filters, mics: &[f32]) {
    let mut renderer = Renderer::new(&case.settings).unwrap();
    let mut slots = vec![0.0; BLOCK_FRAMES * case.settings.slot_count()];
    let mut all_blocks = |renderer: &mut Renderer, mics: &[f32]| {
        for block in mics.chunks_exact(BLOCK_FRAMES * case.settings.mics) {
            renderer.process(block, black_box(&mut slots)).unwrap();
        }
    };
    renderer.install(filters.clone());
    // Speech first, so that the fade is over and silence has something to decay from.
    all_blocks(&mut renderer, &case.mics);
    bencher.iter(|| all_blocks(&mut renderer, mics));
}

/// Capture, the rings and both threads, as fast as the learner can make every update.
fn pipeline(bencher: &mut Bencher, case: &Case) {
    let start = || Pipeline::start(&case.settings, &Handle::default(), Options::default()).unwrap();
    let mics: Vec<usize> = (0..case.settings.mics).collect();
    let run = |pipeline: Pipeline| {
        let mut capture = pipeline.capture(mics.len(), &mics).unwrap();
        assert!(capture.feed(&case.mics, Pace::Learner));
        pipeline.finish().unwrap();
    };
    bencher.iter_batched(start, run, BatchSize::PerIteration);
}

fn whole_file(case: &Case) -> usize {
    let mut offline = Offline::new(&case.settings).unwrap();
    offline.push(&case.mics).unwrap().len() + offline.finish().len()
}

fn each_array(criterion: &mut Criterion) {
    for rate_hz in [16_000, 48_000] {
        for mics in [2, 4, 8, 16] {
            // Lazily, so that what a filter leaves out costs nothing.
            let case = LazyCell::new(|| {
                let settings = Settings::new(mics, rate_hz);
                let mics = conversation(&settings, SECONDS as f32);
                Case { settings, mics }
            });
            let filters = LazyCell::new(|| learn(&case));
            let name = format!("{mics} mics at {} kHz", rate_hz / 1000);
            let mut group = criterion.benchmark_group(name);
            group.sampling_mode(SamplingMode::Flat);
            group.throughput(Throughput::Elements(SECONDS as u64 * u64::from(rate_hz)));
            group.bench_function("renderer", |b| render(b, &case, &filters, &case.mics));
            group.bench_function("renderer on silence", |b| {
                render(b, &case, &filters, &vec![0.0; case.mics.len()]);
            });
            group.bench_function("learner", |b| {
                let case = &*case;
                b.iter(|| learn(case));
            });
            group.bench_function("pipeline", |b| pipeline(b, &case));
            group.bench_function("whole file", |b| {
                let case = &*case;
                b.iter(|| whole_file(case));
            });
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_secs(1));
    targets = each_array
}
criterion_main!(benches);
