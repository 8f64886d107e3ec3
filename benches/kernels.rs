//! The hot loops. Throughput is in floating-point operations, so Gelem/s reads as GFLOP/s.
//!
//! `UNBABBLE_SIMD=avx2` or `baseline` picks a lower instruction set, and the results are named by it.
//! scripts/kernels.sh runs each, and a build without SIMD.

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use unbabble::dsp::kernels::{self, simd_name};

fn each_kernel(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group(format!("kernels/{}", simd_name()));
    let mut peak = kernels::peak();
    group.throughput(Throughput::Elements(peak.flops));
    group.bench_function(peak.name, |bencher| bencher.iter(&mut peak.run));
    for mics in [2, 4, 8, 16] {
        for mut kernel in kernels::all(mics) {
            let id = BenchmarkId::new(kernel.name, format!("{mics} mics"));
            group.throughput(Throughput::Elements(kernel.flops));
            group.bench_function(id, |bencher| bencher.iter(&mut kernel.run));
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(20)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400));
    targets = each_kernel
}
criterion_main!(benches);
