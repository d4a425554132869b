#!/usr/bin/env bash
# make_fixtures.sh BINARY FOLDER stores what a release leaves after kill -9: serve.tar.xz, and cluster.tar.xz with
# three nodes and their records in etcd. Run it once for each release; stored_test.cpp knows what they hold.
set -euo pipefail
bloomery=$(realpath -e "$1")
mkdir -p "$2"
out=$(realpath -e "$2")
work=$(mktemp -d)
pids=()
trap 'kill -9 "${pids[@]}" 2>/dev/null; rm -rf "$work"' EXIT
cd "$work"
export BLOOMERY_URL=http://127.0.0.1:27600
etcd_url=http://127.0.0.1:27679

start() {
  "$@" 2>>log &
  pids+=($!)
}

add_to_each() {
  for filter in bloom counting rolling classic expiring; do
    seq -f "$1-%.0f" 0 299 | "$bloomery" load $filter -
  done
}

fill() {
  curl -fsS --retry 30 --retry-all-errors --retry-delay 1 "$BLOOMERY_URL/readyz"
  "$bloomery" create bloom --capacity 100 --error-rate 1e-6 --partitions 3
  "$bloomery" create counting --type counting --capacity 1000 --error-rate 1e-6
  "$bloomery" create rolling --type rolling --window 30d --capacity 1000 --error-rate 1e-6
  "$bloomery" create classic --type classic --capacity 1000 --error-rate 1e-6
  "$bloomery" create expiring --capacity 1000 --error-rate 1e-6 --ttl 3000d
  add_to_each saved
  curl -fsS "$BLOOMERY_URL/v1/filters/counting/add" -H 'Idempotency-Key: saved' -d '{"keys":["once"]}'

  # It nearly fills the memory, so the others are saved in a checkpoint and evicted.
  "$bloomery" create ballast --capacity 46e6 --partitions 1
  sleep 6
  "$bloomery" drop ballast
  add_to_each logged
  curl -fsS "$BLOOMERY_URL/v1/filters/counting/add" -H 'Idempotency-Key: logged' -d '{"keys":["also once"]}'
}

store() {
  kill -9 "${pids[@]}"
  wait
  pids=()
  tar --exclude 'LOG*' --sparse --owner 0 --group 0 -cJf "$out/$1.tar.xz" "${@:2}"
}

start "$bloomery" serve --listen "${BLOOMERY_URL#*//}" --data serve --max-memory 128MiB --threads 1
fill
store serve serve

start etcd --data-dir etcd --listen-client-urls $etcd_url --advertise-client-urls $etcd_url \
  --listen-peer-urls http://127.0.0.1:27680
for n in 0 1 2; do
  start "$bloomery" node --etcd $etcd_url --name n$n --listen 127.0.0.1:2770$n --data n$n --shards 2 \
    --max-memory 128MiB --threads 1
done
start "$bloomery" router --etcd $etcd_url --listen "${BLOOMERY_URL#*//}" --request-timeout 50s
fill
curl -fsS $etcd_url/v3/kv/range -d '{"key":"AA==","range_end":"AA=="}' >etcd.json
store cluster n0 n1 n2 etcd.json
