#!/usr/bin/env bash
# Runs check_slurm.py against a real one-node Slurm. Needs root on Debian or Ubuntu, where it installs Slurm's packages.
# Exits with 77 if this machine cannot host the check.
set -euo pipefail
cd "$(dirname "$0")/.."

# The daemons listen on every address, so they get a network of their own, and they end with their process namespace.
isolated=(unshare --net --pid --fork --mount-proc --kill-child)
cannot() {
  echo "The Slurm check was not run: $1." >&2
  exit 77
}

[ "$(id -u)" = 0 ] || cannot "it needs root"
"${isolated[@]}" true || cannot "namespaces are not allowed here"
export PATH=$PATH:/usr/sbin:/sbin DEBIAN_FRONTEND=noninteractive
if ! hash slurmctld slurmd sbatch munged ip 2>/dev/null; then
  apt=(timeout 300 apt-get -qq -o Acquire::Retries=3 -o DPkg::Lock::Timeout=60)
  "${apt[@]}" update || true # one stale source need not matter
  "${apt[@]}" install -y --no-install-recommends slurmctld slurmd slurm-client munge iproute2 >/dev/null ||
    cannot "Slurm's packages could not be installed"
fi

# Bash stays as process 1 to reap orphans: Slurm would wait for them.
"${isolated[@]}" bash -c 'timeout 900 "$0" -m scripts.check_slurm; exit $?' "${PYTHON:-.venv/bin/python}"
