# What scripts/build, scripts/demo and scripts/test share.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/env"

say() { printf '\n==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# unless_done NAME INPUT COMMAND...: runs COMMAND unless it has succeeded on the files under INPUT as they are now.
unless_done() {
  local stamp=$SCANTRACK_STATE/done/$1 state
  state="$SCANTRACK_ROOT $(find "$2" -type f -exec cksum {} + | sort | cksum)"
  [[ -f $stamp && $(<"$stamp") == "$state" ]] && return
  "${@:3}"
  mkdir -p "${stamp%/*}"
  echo "$state" > "$stamp"
}

# install_package SOURCE PREFIX [CMAKE_OPTION...]: builds an ament package as colcon would.
install_package() {
  local build=$SCANTRACK_STATE/build/${1##*/}
  cmake -S "$1" -B "$build" -DCMAKE_INSTALL_PREFIX="$2" -DBUILD_TESTING=OFF -Wno-dev --no-warn-unused-cli "${@:3}" > /dev/null
  cmake --build "$build" --parallel "$(nproc)" --target install > /dev/null
}

# Neither the demo nor the tests may be heard by a robot on the same network.
stay_on_this_machine() {
  if [[ $ROS_DISTRO == humble ]]; then
    export ROS_LOCALHOST_ONLY=1
  else
    export ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST
  fi
}
