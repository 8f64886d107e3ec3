#!/usr/bin/env bash
# Checks other platforms from x86-64 Debian: `cargo check` for macOS and Windows, and the core tests on an
# emulated Raspberry Pi 4 processor. Too slow for every change.
#
#   cross.sh [macos] [windows] [aarch64]      all three if none is named
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

add_target() {
  [[ -d $(rustc --print target-libdir --target "$1") ]] || rustup target add "$1"
}

check() {
  add_target "$1"
  cargo check --locked --target "$1"
}

# Unpacks arm64 ALSA into folder $1, with package lists of its own so that the system's stay as they are.
fetch_alsa() {
  mkdir -p "$1/apt/lists/partial"
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
    -o Dir::State="$1/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$1/apt")
  "${apt[@]}" update
  # The library is libasound2t64 from Debian 13 on.
  (cd "$1/apt" && "${apt[@]}" download libasound2-dev '?name("^libasound2(t64)?$")!?virtual')
  for package in "$1"/apt/*.deb; do dpkg-deb --extract "$package" "$1"; done
}

test_aarch64() {
  local target=aarch64-unknown-linux-gnu sysroot=$PWD/target/arm64-sysroot
  local libraries=$sysroot/usr/lib/aarch64-linux-gnu
  install_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
  add_target $target
  [[ -e $libraries/libasound.so ]] || fetch_alsa "$sysroot"
  PKG_CONFIG_SYSROOT_DIR=$sysroot PKG_CONFIG_LIBDIR=$libraries/pkgconfig \
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -cpu cortex-a72" \
    QEMU_LD_PREFIX=/usr/aarch64-linux-gnu QEMU_SET_ENV=LD_LIBRARY_PATH=$libraries \
    cargo test --locked --target $target --no-default-features --features cli --lib --test separator -- --skip live::
}

install_packages build-essential pkg-config
install_rust
(($#)) || set -- macos windows aarch64
for platform; do
  case $platform in
    macos) check aarch64-apple-darwin ;;
    windows) check x86_64-pc-windows-msvc ;;
    aarch64) test_aarch64 ;;
    *) echo "usage: $0 [macos] [windows] [aarch64]" >&2; exit 2 ;;
  esac
done
