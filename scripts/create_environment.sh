#!/usr/bin/env bash
# Creates a virtual environment, with pip, in the directory $1. It uses the Python version in .python-version, which uv
# finds or downloads.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python_version=$(cat "$checkout/.python-version")

"$checkout/scripts/uv.sh" --version >/dev/null # A missing uv has its own error message.
if ! "$checkout/scripts/uv.sh" venv --quiet --no-project --seed --python "$python_version" "$1"; then
  rm -f "$1/pyvenv.cfg" # make would take it for a complete environment.
  echo "Cannot create $1 with Python $python_version. If uv could neither find nor download that version," \
    "install it, put python$python_version on the PATH, and try again." >&2
  exit 1
fi
