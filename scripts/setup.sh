# shellcheck shell=bash
# Sourced by the other scripts: what each job needs from the system, and how a build folder is made.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
export CCACHE_BASEDIR=$root # so that clones share what ccache holds

# A need is a Debian package. After a colon stands the command or file that meets it on any system; CMake
# looks for the rest.
declare -A needs=(
  [release]="g++:c++ cmake:cmake ninja-build:ninja pkg-config:pkg-config libboost1.81-dev libboost-url1.81-dev
             libcli11-dev libexpected-dev libfmt-dev librocksdb-dev libsimdjson-dev libspdlog-dev libxxhash-dev
             libhiredis-dev libjemalloc-dev libmurmurhash-dev libprotozero-dev libssl-dev liburing-dev
             nlohmann-json3-dev"
  [test]="libbenchmark-dev libgmock-dev libgtest-dev librapidcheck-dev mold curl:curl etcd-server:etcd
          wamerican-insane:/usr/share/dict/american-english-insane prometheus:promtool chromium:chromium
          fonts-dejavu-core libguava-java default-jdk-headless:javac nodejs:node npm:npm util-linux:flock xz-utils:xz
          zstd:zstd redis-tools:redis-cli python3-redis:/usr/lib/python3/dist-packages/redis"
  [lint]="clang-format-19:clang-format-19 clang-tidy-19:clang-tidy-19 flake8:flake8 git:git mypy:mypy
          shellcheck:shellcheck"
  [package]="dpkg-dev:dpkg-shlibdeps file:file"
  [fuzz]="clang-19:clang++-19 libclang-rt-19-dev"
  [upgrade]="git:git"
  [chart]="bubblewrap:bwrap curl:curl etcd-server:etcd iproute2:/sbin/ip mawk:mawk openssl:openssl prometheus:prometheus
           python3:python3 util-linux:unshare"
  [compare]="curl:curl etcd-server:etcd jq:jq util-linux:taskset"
  [failover]="curl:curl etcd-server:etcd iproute2:ip jq:jq util-linux:unshare"
)

die() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

is_debian_12() { grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release; }

is_met() {
  local package=${1%%:*} proof=${1#*:}
  if [[ $proof == /* ]]; then
    [[ -e $proof ]]
  elif [[ $1 == *:* ]]; then
    command -v "$proof" >/dev/null
  else
    ! is_debian_12 || [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]]
  fi
}

install_packages() {
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "as root, run: apt-get install $*"
    as_root=(sudo "${as_root[@]}")
  fi
  echo "Installing $*"
  "${as_root[@]}" apt-get update -qq
  # --no-remove, since Boost 1.81 conflicts with the 1.74 that other work on this machine may need.
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends --no-remove "$@" ||
    die "could not install $*"

  # Debian starts these servers, now and at every boot. The tests start their own.
  local package
  for package; do
    [[ $package == etcd-server || $package == prometheus ]] || continue
    "${as_root[@]}" invoke-rc.d --quiet "${package%-server}" stop
    "${as_root[@]}" update-rc.d "${package%-server}" disable
  done
}

# require JOB... installs what is missing on Debian 12, and names it elsewhere.
require() {
  local job need missing=()
  for job; do
    for need in ${needs[$job]}; do
      is_met "$need" || missing+=("$need")
    done
  done
  ((${#missing[@]} > 0)) || return 0
  is_debian_12 || die "please install what provides ${missing[*]#*:} (Debian's ${missing[*]%%:*})"
  install_packages "${missing[@]%%:*}" >&2
}

# conda_programs PACKAGE=VERSION... installs what Debian lacks from conda-forge, once, and prints the programs' folder.
conda_programs() {
  local prefix
  prefix=$root/.cache/conda-$(cksum <<<"$*" | cut -d' ' -f1)
  if [[ ! -e $prefix/installed ]]; then
    command -v micromamba >/dev/null || die "please install micromamba, which fetches $* from conda-forge"
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 ||
      die "could not install $*"
    touch "$prefix/installed"
  fi
  echo "$prefix/bin"
}

# configure FOLDER [CMAKE_ARGUMENT...]. A folder that exists keeps its generator and its other options.
configure() {
  CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$root/$1" --log-level=WARNING "${@:2}" >/dev/null
}

# build FOLDER [TARGET...]
build() {
  local targets=("${@:2}")
  cmake --build "$root/$1" --parallel "$jobs" --target "${targets[@]:-all}" >&2
}

# Builds the two programs that the benchmarks run, in build/.
build_release() {
  require release
  configure build -DCMAKE_BUILD_TYPE=Release
  build build bloomery bloomery-bench
}

# Prints two of the cores that this process may use, or nothing if it has only one.
two_cores() {
  taskset -cp $$ | sed 's/.*: //' | tr , '\n' |
    awk -F- '{ for (core = $1; core <= $NF; ++core) all[n++] = core } END { if (n > 1) print all[0], all[1] }'
}
