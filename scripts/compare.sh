#!/usr/bin/env bash
# Scores and times unbabble beside OverIVA, FastMNMF2 and, with --odas TREE, ODAS. See --help.
# It prints a table and draws target/compare.svg. Run it on an idle machine.
caller=$PWD
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

set_up
python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv python3-dev
venv=$PWD/target/python/compare
[[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check -r benches/compare/requirements.txt
cargo build --release --locked --bin unbabble --example scenes

# On several threads the peers would spend processor time on waiting for each other.
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
root=$PWD
cd "$caller"
exec "$venv/bin/python" "$root/benches/compare/compare.py" \
  --build "${CARGO_TARGET_DIR:-$root/target}/release" --chart "$root/target/compare.svg" "$@"
