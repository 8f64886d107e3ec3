#!/usr/bin/env bash
# Builds target/debian/unbabble_VERSION_ARCH.deb for this machine's architecture and Debian release.
#
#   deb.sh [BINARY]      packs that binary instead of making a release build
#
# DEBFULLNAME and DEBEMAIL name the maintainer; by default it is whoever git says you are.
binary=${1:+$(realpath "$1")}
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

install_packages dpkg-dev binutils
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
if [[ -z $binary ]]; then
  set_up
  cargo build --release --locked
  binary=$target/release/unbabble
fi

umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/unbabble
share=$root/usr/share

install -D --strip "$binary" "$root/usr/bin/unbabble"
install -Dm644 -t "$root/usr/lib/systemd/system" configs/unbabble.service
install -Dm644 -t "$root/etc/unbabble" configs/unbabble.toml
install -Dm644 -t "$share/doc/unbabble/configs" configs/*.toml
install -Dm644 -t "$share/doc/unbabble/docs" docs/*.md
install -Dm644 LICENSE "$share/doc/unbabble/copyright"
install -D -t "$root/DEBIAN" packaging/{postinst,prerm,postrm}
echo /etc/unbabble/unbabble.toml >"$root/DEBIAN/conffiles"

"$binary" man --dir "$share/man/man1"
gzip -9n "$share"/man/man1/*
mkdir -p "$share"/{bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d}
"$binary" completions bash >"$share/bash-completion/completions/unbabble"
"$binary" completions zsh >"$share/zsh/vendor-completions/_unbabble"
"$binary" completions fish >"$share/fish/vendor_completions.d/unbabble.fish"

version=$("$binary" --version | cut -d ' ' -f 2)
name=${DEBFULLNAME:-$(git config user.name 2>/dev/null || id -un)}
email=${DEBEMAIL:-$(git config user.email 2>/dev/null || echo "$(id -un)@localhost")}
{ echo "Maintainer: $name <$email>"; cat packaging/control; } >"$work/debian/control"
printf 'unbabble (%s) unstable; urgency=medium\n\n  * Build from source.\n\n -- %s <%s>  %s\n' \
  "$version" "$name" "$email" "$(date -R)" >"$work/debian/changelog"
(cd "$work" && dpkg-shlibdeps "$root/usr/bin/unbabble" && dpkg-gencontrol -P"$root")

mkdir -p "$target/debian"
dpkg-deb --root-owner-group --build "$root" "$target/debian"
