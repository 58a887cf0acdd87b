#!/usr/bin/env bash
# The checks that take too long for CI. They share one new seed, unless HEADGATE_SEED gives one.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/steps.sh
export HEADGATE_SEED="${HEADGATE_SEED:-$((RANDOM * 32768 + RANDOM))}"
echo "HEADGATE_SEED=$HEADGATE_SEED"

step node scripts/install-if-needed.js
step scripts/install-services.sh firefox-esr python3-venv
step scripts/install-kafka-peers.sh
step scripts/install-home-assistant.sh

# These take the processor time that the others leave while they wait for servers.
begin mutants on_node 24 nice npm run mutants
begin properties on_node 24 nice npm run properties:soak -- --full

step npx vitest run --project long
for major in 22 24; do
  step on_node "$major" npx vitest run --project units src/{engine,operators,bus} properties/no-deadlock
done
step npx vitest run --config test/package/vitest.config.ts --project long
finish properties
finish mutants
echo "== [${SECONDS}s] passed with HEADGATE_SEED=$HEADGATE_SEED"
