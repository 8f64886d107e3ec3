#!/usr/bin/env bash
# Checks that the library without its features needs few crates, and none for devices, servers or flags.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

install_rust
most=60
crates=$(cargo tree --locked --no-default-features --edges normal,build --prefix none | cut -d ' ' -f 1,2 | sort -u)
count=$(wc -l <<<"$crates")
echo "The lean library is $count crates, itself included, of at most $most."
((count <= most)) && ! grep -E '^(cpal|tokio|clap) ' <<<"$crates"
