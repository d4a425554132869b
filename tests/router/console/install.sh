#!/usr/bin/env bash
# Installs the npm packages of the console's tests and linters, unless those of the lock file are there.
set -euo pipefail
cd "$(dirname "$0")"

# Tests run in parallel.
exec 9<package.json
flock 9

cmp -s package-lock.json node_modules/installed-lock.json && exit
npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >&2
cp package-lock.json node_modules/installed-lock.json
