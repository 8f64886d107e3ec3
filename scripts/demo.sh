#!/usr/bin/env bash
# Installs what is missing, builds unbabble and runs the demo. Arguments go to `unbabble demo`.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

set_up
exec cargo run --release --locked -- demo "$@"
