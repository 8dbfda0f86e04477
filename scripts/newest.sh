#!/usr/bin/env bash
# Runs the adapters' tests on the newest SDKs, which e2e/newest locks. Those need a newer Node than Foldback does.
set -euo pipefail
cd "$(dirname "$0")/.."

NODE_MAJOR=24
if [ "$(node -p 'parseInt(process.versions.node)')" -lt $NODE_MAJOR ]; then
  prefix="$PWD/node_modules/.cache/node-$NODE_MAJOR"
  if [ ! -x "$prefix/bin/node" ]; then
    if ! command -v micromamba >/dev/null; then
      echo "These tests need Node $NODE_MAJOR: run them with it, or install micromamba, which then fetches it." >&2
      exit 1
    fi
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "nodejs=$NODE_MAJOR"
  fi
  export PATH="$prefix/bin:$PATH"
fi

[ e2e/newest/node_modules/.package-lock.json -nt e2e/newest/package-lock.json ] ||
  npm ci --prefix e2e/newest --ignore-scripts --no-audit --no-fund
exec node node_modules/vitest/vitest.mjs run --config e2e/newest/vitest.config.ts "$@"
