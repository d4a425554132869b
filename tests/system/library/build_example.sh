#!/usr/bin/env bash
# build_example.sh SOURCE installed|fetched: builds and runs the example in a folder of its own.
set -euo pipefail
source=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$source/tests/system/library/example" .

# All that the library may need of the source.
mkdir -p bloomery/common
cp -r "$source/CMakeLists.txt" "$source/cmake" bloomery
cp -r "$source/common/filter" bloomery/common

if [[ $2 == installed ]]; then
  cmake -S bloomery -B library -DBLOOMERY_SERVER=OFF -DCMAKE_BUILD_TYPE=None
  cmake --build library
  cmake --install library --prefix prefix
  rm -r bloomery
  cmake -S example -B build -DCMAKE_PREFIX_PATH="$work/prefix"
else
  export GIT_CONFIG_GLOBAL=/dev/null
  git -C bloomery init --quiet --initial-branch main
  git -C bloomery add .
  git -C bloomery -c user.name=test -c user.email=test@example.invalid commit --quiet --message library
  cmake -S example -B build -DBLOOMERY_URL="file://$work/bloomery"
fi
if grep -iE '^(boost|rocksdb|etcd|openssl)' ./*/CMakeCache.txt; then
  echo "the library looked for a dependency of the server" >&2
  exit 1
fi
cmake --build build
[[ $(build/example) == "1 0" ]]
