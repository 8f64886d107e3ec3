#!/usr/bin/env bash
# Installs what is missing and runs the tests. Arguments go to `cargo test`.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

set_up
# The live tests start audio servers and a D-Bus of their own, and check the unit with systemd-analyze.
install_packages pipewire pipewire-alsa pipewire-bin pipewire-pulse pulseaudio-utils wireplumber jackd2 alsa-utils \
  dbus-daemon systemd
exec cargo test --locked "$@"
