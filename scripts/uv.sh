#!/usr/bin/env bash
# Runs uv with the given arguments. If uv is not on the PATH, installs it from PyPI into .uv first.
set -euo pipefail
command -v uv >/dev/null && exec uv "$@"

uv_directory=$(cd "$(dirname "$0")/.." && pwd)/.uv
# pip runs outside the checkout, because pyenv's python3 fails where .python-version names a missing version.
if [ ! -x "$uv_directory/bin/uv" ] &&
  ! (cd / && PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --upgrade --target "$uv_directory" uv); then
  echo "Cannot install uv with 'python3 -m pip'. Install uv (https://docs.astral.sh/uv/) or pip, and try again." >&2
  exit 1
fi
exec "$uv_directory/bin/uv" "$@"
