#!/usr/bin/env bash
# Installs what is missing, lints and type-checks the page, and tests it in headless Chromium.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

set_up
command -v "${CHROMIUM:-chromium}" >/dev/null || install_packages chromium
command -v npm >/dev/null || install_packages nodejs npm
npm ci --no-audit --no-fund --ignore-scripts
set -x

npx prettier --check 'src/web/page/*.{js,css,html}' 'tests/web/*.js' eslint.config.js
npx eslint --max-warnings 0
npx tsc
# Built as for the other tests, so that after them nothing is compiled again.
cargo test --locked --test web --no-run
UNBABBLE=${CARGO_TARGET_DIR:-target}/debug/unbabble node --test --test-reporter spec tests/web/page.test.js
