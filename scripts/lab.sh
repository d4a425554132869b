# shellcheck shell=bash
# Sourced by bench-failover: a cluster on a network that can be cut. The caller is process 1 of new process and
# network namespaces, so all of it ends with the caller. It sets `bin`, where the programs are, and `dir`, for
# data and logs.
#
# Each node and etcd member has a network namespace of its own, on one bridge. The routers and the client are
# on the bridge itself, as the host `front`.

export BLOOMERY_CLUSTER_SECRET=lab BLOOMERY_ALLOW_ANONYMOUS=true BLOOMERY_JOIN=true BLOOMERY_REPLACE=true

: "${bin:?}" "${dir:?}"
declare -A address=([front]=10.76.0.1) namespace=([front]=$$) pid=()
routers=(http://127.0.0.1:7601 http://127.0.0.1:7602)
etcd_urls=http://10.76.0.21:2379,http://10.76.0.22:2379,http://10.76.0.23:2379
nodes=()

# Nothing outside these namespaces can reach the cluster.
unset "${!BLOOMERY_@}" "${!ETCD_@}"
export BLOOMERY_ALLOW_ANONYMOUS=1 no_proxy='*'

# await WHAT COMMAND...
await() {
  local deadline=$((SECONDS + 180))
  until "${@:2}"; do
    ((SECONDS < deadline)) || die "gave up waiting for $1"
    sleep 0.2
  done
}

on() { nsenter --net="/proc/${namespace[$1]}/ns/net" "${@:2}"; }
has_own_network() { [[ ! /proc/${namespace[$1]}/ns/net -ef /proc/$$/ns/net ]]; }

# add_host NAME LAST_BYTE_OF_ADDRESS
add_host() {
  unshare --net sleep infinity &
  namespace[$1]=$! address[$1]=10.76.0.$2
  await "the network of $1" has_own_network "$1"
  ip link add name "$1" up master eth0 type veth peer name eth0 netns "${namespace[$1]}"
  on "$1" ip -batch - <<<"link set lo up
    link set eth0 up
    address add ${address[$1]}/24 dev eth0"
}

# start NAME HOST COMMAND...
start() {
  nsenter --net="/proc/${namespace[$2]}/ns/net" "${@:3}" &>>"$dir/$1.log" &
  pid[$1]=$!
}

# start_node NUMBER [FLAG...]
start_node() {
  local name=node$1
  [[ -v address[$name] ]] || { add_host "$name" $((10 + $1)) && nodes+=("$name"); }
  start "$name" "$name" "$bin/bloomery" node --name "$name" --etcd "$etcd_urls" --data "$dir/data/$name" \
    --listen "${address[$name]}:7700" --http-listen "${address[$name]}:7701" "${@:2}"
}

signal() {
  local name
  for name in "${@:2}"; do kill -s "$1" "${pid[$name]}"; done
}

crash() {
  signal KILL "$1"
  wait "${pid[$1]}" 2>/dev/null || true
}

has_ended() { [[ ! -d /proc/${pid[$1]} ]]; }

stop() {
  signal TERM "$1"
  await "$1 to end" has_ended "$1"
  wait "${pid[$1]}" || die "$1 ended with code $?"
}

# drop FROM TO. Frames go to a hardware address that nobody has, so neither side is told.
drop() { on "$1" ip neighbour replace "${address[$2]}" lladdr 02:00:00:00:00:00 dev eth0 nud permanent; }
sever() { drop "$1" "$2" && drop "$2" "$1"; }
deafen() { drop "$2" "$1"; }

# against_the_rest drop|sever|deafen HOST...
against_the_rest() {
  local inside other
  for inside in "${@:2}"; do
    for other in "${!address[@]}"; do
      [[ " ${*:2} " == *" $other "* ]] || "$1" "$inside" "$other"
    done
  done
}

heal() {
  local host
  for host in "${!address[@]}"; do on "$host" ip neighbour flush dev eth0 nud permanent; done
}

get() { curl --silent --fail --max-time 5 "$@"; }
succeeds() { "$@" &>/dev/null; }
cluster() { timeout 600 "$bin/bloomery" cluster "$@" --url "${routers[0]}" &>>"$dir/commands.log"; }

etcd_leader() {
  local name
  for name in etcd{1,2,3}; do
    [[ $(get "http://${address[$name]}:2379/v3/maintenance/status" -d '{}' |
      jq '.leader == .header.member_id') != true ]] || { echo "$name" && return; }
  done
  die "etcd has no leader"
}

is_healthy() {
  local name router
  for name in "${nodes[@]}"; do succeeds get "http://${address[$name]}:7701/readyz" || return; done
  for router in "${routers[@]}"; do
    succeeds get "$router/readyz" &&
      [[ $(get "$router/v1/cluster" |
        jq --argjson all ${#nodes[@]} '.healthy and ([.nodes[] | select(.state != "down")] | length) == $all'
      ) == true ]] || return
  done
}

await_health() { await "a healthy cluster" is_healthy; }

# start_cluster [NODE_FLAG...]
start_cluster() {
  local number name members=etcd1=http://10.76.0.21:2380,etcd2=http://10.76.0.22:2380,etcd3=http://10.76.0.23:2380
  mkdir -m 700 "$dir/data"
  ip link set lo up
  # A bridge would otherwise take the lowest hardware address among its ports, and change it as hosts come.
  ip link add name eth0 address 02:00:00:00:00:01 up type bridge
  ip address add "${address[front]}/24" dev eth0
  for number in 1 2 3; do
    name=etcd$number
    add_host "$name" $((20 + number))
    start "$name" "$name" etcd --name "$name" --data-dir "$dir/data/$name" --logger zap --pre-vote \
      --initial-cluster "$members" --{listen,advertise}-client-urls="http://${address[$name]}:2379" \
      --{listen,initial-advertise}-peer-urls="http://${address[$name]}:2380"
  done
  await etcd succeeds get "http://${address[etcd1]}:2379/health"
  for number in 1 2 3; do start_node "$number" "$@"; done
  for number in 1 2; do
    start "router$number" front "$bin/bloomery" router --etcd "$etcd_urls" --listen "127.0.0.1:760$number"
  done
  await_health
}
