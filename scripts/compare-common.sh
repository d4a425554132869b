# shellcheck shell=bash
# Sourced by compare and its siblings: their flags, their servers on one core, and bloomery-bench on another.
# The caller has a function `usage`, and if it takes --only, an array `all_groups`.

# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

module='' redis=redis-server keys=100000000 rounds=5 port=17600 bin='' out=$root/build
groups=() all_groups=()
declare -A pid

common_flags() {
  echo "  --keys N             how many the filter is to hold; by default $keys
  --rounds N           each speed is the median of this many runs; by default $rounds
  --port N             the first of ten free ports; by default $port
  --bin DIR            where bloomery and bloomery-bench are; by default they are built in build/
  --out DIR            where a folder is made for the figures and the logs; by default build/"
}

common_usage() {
  echo "Starts its own servers on loopback, all on one core, and runs bloomery-bench on another.
  --module FILE        RedisBloom's module
  --redis-server FILE  by default the one on PATH
$(common_flags)"
}

# take_number FLAG VALUE sets the variable of the flag's name.
take_number() {
  [[ ${2:-} =~ ^([1-9][0-9]{0,11}|[1-9][0-9]{0,2}[eE][0-9])$ ]] || die "$1 needs a whole number, as 2000000 or 2e6"
  printf -v "${1#--}" %.0f "$2"
}

# take_flag FLAG VALUE
take_flag() {
  case $1 in
    -h | --help) usage && exit ;;
    --module) module=$(realpath -e "${2:?$1 needs a file}") ;;
    --redis-server) redis=${2:?$1 needs a file} ;;
    --keys | --rounds | --port) take_number "$@" ;;
    --bin) bin=$(realpath -e "${2:?$1 needs a folder}") ;;
    --out) out=$(realpath -m "${2:?$1 needs a folder}") ;;
    *) die "did not expect $1; see --help" ;;
  esac
}

# take_groups FLAG VALUE
take_groups() {
  local group named
  IFS=', ' read -ra named <<<"${2:?$1 needs some of: ${all_groups[*]}}"
  for group in "${named[@],,}"; do
    [[ " ${all_groups[*]} " == *" $group "* ]] || die "there is no group '$group'; $1 takes ${all_groups[*]}"
    groups+=("$group")
  done
}

# wanted GROUP... holds if any of them is to be measured.
wanted() {
  local group
  for group; do [[ ${#groups[@]} != 0 && " ${groups[*]} " != *" $group "* ]] || return 0; done
  return 1
}

require_peer() {
  [[ -n $module ]] || die "give --module, the path of RedisBloom's module; see --help"
  command -v "$redis" >/dev/null || die "there is no $redis; give --redis-server"
}

# Builds the programs, and makes `out` a new folder. Whatever is in `pid` ends with the script.
prepare() {
  ((keys >= 100000 * rounds)) || die "--keys must be at least 100000 for each round"
  require compare
  read -r server_core client_core < <(two_cores) || die "it needs two cores"
  if [[ -z $bin ]]; then
    build_release
    bin=$root/build
  fi
  mkdir -p "$out"
  out=$(mktemp -d "$out/$(basename "$0")-XXXX")
  trap 'kill -KILL "${pid[@]}" 2>/dev/null || true; wait; rm -rf "$out/data"' EXIT
}

# start NAME COMMAND...
start() {
  : >"$out/$1.log"
  taskset -c "$server_core" "${@:2}" >"$out/$1.log" 2>&1 &
  pid[$1]=$!
  disown
}

# await NAME PATTERN waits until the log of NAME has the pattern.
await() {
  until grep -qi "$2" "$out/$1.log"; do
    kill -0 "${pid[$1]}" 2>/dev/null || die "$1 has ended: $(tail -n 1 "$out/$1.log")"
    sleep 0.1
  done
}

# end NAME kills it, and removes its data.
end() {
  kill -KILL "${pid[$1]}"
  while kill -0 "${pid[$1]}" 2>/dev/null; do sleep 0.05; done
  unset "pid[$1]"
  rm -rf "${out:?}/data/$1"
}

at() { echo "127.0.0.1:$((port + $1))"; }

start_redis() {
  mkdir -p "$out/data/redis"
  start redis "$redis" --bind 127.0.0.1 --port "$port" --dir "$out/data/redis" --loadmodule "$module" \
    --appendonly yes --appendfsync always --auto-aof-rewrite-percentage 0 --save ''
  await redis 'ready to accept'
}

# start_etcd CLIENT_PORT PEER_PORT, both as `at` takes them
start_etcd() {
  start etcd etcd --data-dir "$out/data/etcd" --listen-client-urls "http://$(at "$1")" \
    --advertise-client-urls "http://$(at "$1")" --listen-peer-urls "http://$(at "$2")"
  await etcd 'ready to serve'
}

# start_serve NAME [FLAG...]
start_serve() {
  start "$1" "$bin/bloomery" serve --listen "$(at 1)" --data "$out/data/$1" "${@:2}"
  await "$1" 'serving on'
}

# A run of bloomery-bench that ended with this code is of use. With `may_fail` set, so is one with failed requests.
is_usable() { (($1 == 0)) || [[ $1 == 4 && -v may_fail ]]; }

# bench FLAG... prints the report of a run, by default on the filter "compare", which it keeps. It gives way to
# any other client on its core.
bench() {
  local code=0
  nice taskset -c "$client_core" "$bin/bloomery-bench" --filter compare --reuse --keep --quiet --json "$@" \
    >"$out/last.json" || code=$?
  is_usable $code || die "bloomery-bench ended with code $code; any report is in $out/last.json"
  cat "$out/last.json"
}

# run WORK SIDE URL PIDS FLAG... appends the speed of one turn to runs.json. A WORK of the side "bloomery" is
# compared with the peer's WORK that has its name up to the comma.
run() {
  echo "round ${round:?} of $rounds: $1, $2" >&2
  bench --url "$3" --pids "$4" "${@:5}" |
    jq -c --arg work "$1" --arg side "$2" '{$work, $side, rate: .keys_per_server_cpu_s}' >>"$out/runs.json"
}

# probe NAME FLAG... starts a client of `url` that sends small requests on one connection.
probe() {
  : >"$out/$1.log"
  taskset -c "$client_core" "$bin/bloomery-bench" --url "${url:?}" --reuse --keep --json --connections 1 --batch 10 \
    --rate 1000 --duration 24h --absent 0 "${@:2}" >"$out/$1.json" 2>"$out/$1.log" &
  pid[$1]=$!
}

# end_probes NAME... leaves the report of each in NAME.json.
end_probes() {
  local name code
  for name; do kill -TERM "${pid[$name]}"; done
  for name; do
    code=0
    wait "${pid[$name]}" || code=$?
    is_usable $code || die "$name ended with code $code; see $out/$name.json"
    unset "pid[$name]"
  done
}

# note NAME keeps the JSON on its input for the table.
note() { jq -c --arg name "$1" '{($name): .}' >>"$out/notes.json"; }

write_figures() {
  touch "$out/runs.json"
  jq -s -f "$root/scripts/compare-figures.jq" "$out/runs.json" >"$out/figures.json"
}

# By the jq program that has the script's name.
write_table() {
  write_figures
  touch "$out/notes.json"
  jq -rs -L "$root/scripts" --argjson keys "$keys" --slurpfile speeds "$out/figures.json" \
    -f "$root/scripts/$(basename "$0").jq" "$out/notes.json" | tee "$out/table.md"
  echo "It took $SECONDS s. The table, the reports and the logs are in $out" >&2
}
