#!/usr/bin/env bash
# restore.sh FOLDER [FLAG...] restores the backup in FOLDER, or else the newest that backup.sh has put there.
set -euo pipefail
shopt -s nullglob
whole=("$1"/[0-9]*Z)
backup=$1
((${#whole[@]} == 0)) || backup=${whole[-1]}
echo "Restoring $backup"
exec bloomery restore "$backup" "${@:2}"
