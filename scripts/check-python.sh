#!/usr/bin/env bash
# Lints and type-checks all of the project's Python.
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

python3 -c 'import ensurepip' 2>/dev/null || install_packages python3-venv
venv=target/python/check
[[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
"$venv/bin/pip" install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0 numpy==2.4.6 matplotlib

mapfile -t files < <(find . -name '*.py' -not -path '*/target/*' -not -path '*/node_modules/*')
"$venv/bin/ruff" check --no-cache --line-length 110 --select E,F,W,I,B,UP,NPY,SIM "${files[@]}"
# Each folder is a program of its own. The peers come without types.
dirname "${files[@]}" | sort -u | while read -r folder; do
  "$venv/bin/mypy" --strict --ignore-missing-imports --cache-dir target/python/mypy "$folder"/*.py
done
