#!/usr/bin/env bash
# backup.sh FOLDER KEEP [FLAG...] backs up into FOLDER/TIME, and then deletes all but the newest KEEP. A backup that
# fails deletes no whole one, and leaves what it got in FOLDER/unfinished until the next.
set -euo pipefail
shopt -s nullglob
mkdir -p "$1"
cd "$1"

# A job that is started by hand may meet the scheduled one.
exec 9>.lock
flock 9

name=$(date -u +%Y-%m-%dT%H-%M-%S.%3NZ)
rm -rf unfinished
bloomery backup unfinished "${@:3}"
mv -T unfinished "$name"
sync .
echo "The backup is ${PWD##*/}/$name"

whole=([0-9]*Z)
for ((old = 0; old < ${#whole[@]} - $2; ++old)); do
  # Renamed first, so that a folder with a time for its name is always whole.
  mv -T "${whole[old]}" unfinished
  rm -rf unfinished
done
