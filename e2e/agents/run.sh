#!/usr/bin/env bash
# run.sh [CLIENT...] [-- VITEST_FLAG...]: installs the real clients in a cache of their own, and tests them through the
# gateway in a network namespace that has only loopback, with a clean environment. It needs Linux, iproute2 and micromamba.
set -euo pipefail
cd "$(dirname "$0")/../.."

declare -A PACKAGES=(
  [claude]=@anthropic-ai/claude-code@2.1.358
  [codex]=@openai/codex@0.177.3
  [pi]=@earendil-works/pi-coding-agent@1.10.0
  [opencode]=opencode-ai@1.19.5
)
CACHE=${FOLDBACK_AGENTS_CACHE:-$PWD/node_modules/.cache/agents}

clients=()
while [ $# -gt 0 ] && [ "$1" != -- ]; do clients+=("$1") && shift; done
[ $# -eq 0 ] || shift
[ ${#clients[@]} -gt 0 ] || clients=(claude codex pi opencode python)

# Each of these two does nothing if the folder already holds those packages.
from_conda() {
  local folder=$CACHE/$1 && shift
  [ "$(cat "$folder/.holds" 2>/dev/null)" != "$*" ] || return 0
  rm -rf "$folder"
  micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@"
  echo "$*" >"$folder/.holds"
}
from_npm() {
  local folder=$CACHE/$1
  [ "$(cat "$folder/.holds" 2>/dev/null)" != "$2" ] || return 0
  mkdir -p "$folder"
  # The binaries come in packages for each platform, so no install script has to run.
  npm install --prefix "$folder" --ignore-scripts --no-audit --no-fund --loglevel error "$2"
  echo "$2" >"$folder/.holds"
}

# pi needs a newer Node than Foldback does, and OpenCode would download ripgrep.
from_conda tools nodejs=24 ripgrep
for client in "${clients[@]}"; do
  if [ "$client" = python ]; then
    from_conda python python=3.12 openai=2.29.0 anthropic=1.4.0
  else
    from_npm "$client" "${PACKAGES[$client]:?is none of claude, codex, pi, opencode and python}"
  fi
done

as_root=()
[ "$(id -u)" = 0 ] || as_root=(--map-root-user)
exec unshare --net "${as_root[@]}" env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin NO_COLOR="${NO_COLOR:-}" \
  AGENTS="${clients[*]}" AGENTS_CACHE="$CACHE" AGENTS_KEEP="${FOLDBACK_AGENTS_KEEP:-}" \
  sh -c 'ip link set lo up && exec "$@"' sh \
  "$(node -p process.execPath)" node_modules/vitest/vitest.mjs run --config e2e/agents/vitest.config.ts "$@"
