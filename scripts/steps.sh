# What .ci/run and scripts/test-long.sh share. It is sourced, in the project's root.
export HEADGATE_REQUIRE_ALL=1 NO_COLOR=1
mkdir -p .cache
declare -A started

step() {
  echo "== [${SECONDS}s] $*"
  "$@"
}

on_node() { PATH="$PWD/.cache/node$1/bin:$PATH" "${@:2}"; }

# `begin NAME COMMAND...` runs a command beside the steps. `finish NAME` waits for it, and prints its output.
begin() {
  "${@:2}" >".cache/$1.log" 2>&1 &
  started[$1]=$!
}

finish() {
  local status=0
  wait "${started[$1]}" || status=$?
  unset "started[$1]"
  echo "== [${SECONDS}s] $1"
  cat ".cache/$1.log"
  return "$status"
}

end_tree() {
  local children
  children=$(cat /proc/"$1"/task/*/children 2>/dev/null) || true
  kill "$1" 2>/dev/null || true
  for child in $children; do end_tree "$child"; done
}

trap 'for pid in "${started[@]}"; do end_tree "$pid"; done' EXIT
