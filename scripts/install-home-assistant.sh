#!/usr/bin/env bash
# Installs Home Assistant for the long tests, in .cache/home-assistant, with the Python that it needs.
# Needs micromamba.
set -euo pipefail
version=2026.12.3
home="$(cd "$(dirname "$0")/.." && pwd)/.cache/home-assistant"
[ -x "$home/bin/python" ] || micromamba create --yes --quiet --prefix "$home" --channel conda-forge python=3.14 pip
"$home/bin/python" -m pip install --quiet --root-user-action=ignore "homeassistant==$version"
