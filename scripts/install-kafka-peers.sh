#!/usr/bin/env bash
# Installs Python's CloudEvents SDK in .cache/cloudevents, for the long test that has it read Kafka's records.
set -euo pipefail
home="$(cd "$(dirname "$0")/.." && pwd)/.cache/cloudevents"
if "$home/bin/python" -c 'import cloudevents' 2>/dev/null; then exit 0; fi
python3 -m venv "$home"
"$home/bin/pip" install --quiet --disable-pip-version-check 'cloudevents==2.2.*'
