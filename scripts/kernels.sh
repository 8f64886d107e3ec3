#!/usr/bin/env bash
# Times the hot kernels for 8 mics on each instruction set, and in a build with SIMD off.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

set_up
bench() {
  cargo bench --quiet --locked --no-default-features "$@" --bench kernels -- '/8 mics|peak' 2>&1 |
    awk '/^error/ { failed = 1 } failed; /^kernels/ { split($0, name, "/"); sub(/ +time:.*/, "", name[3]) }
      /thrpt:.*Gelem/ { printf "%-8s %-11s %6.1f GFLOP/s\n", name[2], name[3], $4 }'
}
bench
[[ $(uname -m) != x86_64 ]] || UNBABBLE_SIMD=avx2 bench
# The compiler would otherwise put some of the SIMD back.
UNBABBLE_SIMD=off RUSTFLAGS="-C no-vectorize-loops -C no-vectorize-slp" \
  bench --features scalar --target-dir target/scalar
