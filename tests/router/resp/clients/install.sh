#!/usr/bin/env bash
# install.sh npm|conda installs the Redis clients that come from there, unless they are installed.
set -euo pipefail
cd "$(dirname "$0")"

# Tests run in parallel.
exec 9<package.json
flock 9

if [[ $1 == npm ]]; then
  cmp -s package-lock.json node_modules/installed-lock.json && exit
  npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >&2
  cp package-lock.json node_modules/installed-lock.json
else
  [[ -e conda/installed ]] && exit
  rm -rf conda
  micromamba create --yes --quiet --prefix "$PWD/conda" --override-channels --channel conda-forge redis-py >&2
  touch conda/installed
fi
