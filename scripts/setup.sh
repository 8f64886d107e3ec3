#!/usr/bin/env bash
# Installs what is missing to build unbabble on Debian, Ubuntu or Raspberry Pi OS.
# The other scripts source this file, which gives them its functions and moves them to the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Installs those of the named Debian packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian: see docs/install.md for what to install in place of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  if ((EUID != 0)); then
    command -v sudo >/dev/null || { echo "As root, run: apt-get install ${missing[*]}" >&2; exit 1; }
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends --no-remove "${missing[@]}"
}

# Whether the Rust on the path is at least version $1.
has_rust() {
  local version
  command -v cargo >/dev/null && version=$(rustc --version 2>/dev/null | cut -d ' ' -f 2) &&
    printf '%s\n' "$1" "$version" | sort --check=quiet --version-sort
}

# Puts a recent enough Rust on the path. It changes neither the shell's profile nor an existing default toolchain.
install_rust() {
  local oldest
  oldest=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
  has_rust "$oldest" && return
  PATH=${CARGO_HOME:-$HOME/.cargo}/bin:$PATH
  has_rust "$oldest" && return
  if ! command -v rustup >/dev/null; then
    install_packages curl ca-certificates
    curl --proto '=https' --fail --silent --show-error https://sh.rustup.rs |
      sh -s -- -y --no-modify-path --default-toolchain none
  fi
  rustup toolchain install "$oldest" --no-self-update --profile minimal --component clippy,rustfmt
  PATH=$(dirname "$(rustup which --toolchain "$oldest" cargo)"):$PATH
  export RUSTUP_TOOLCHAIN=$oldest
}

# Installs Rust and the packages that the build needs.
set_up() {
  local jack=(libjack-jackd2-dev)
  # Any JACK's headers will do, and two cannot be installed together.
  pkg-config --exists jack 2>/dev/null && jack=()
  install_packages build-essential pkg-config libasound2-dev libdbus-1-dev libpipewire-0.3-dev libclang-dev "${jack[@]}"
  install_rust
}

if [[ ${BASH_SOURCE[0]} == "$0" ]]; then
  set_up
fi
