#!/usr/bin/env bash
# Installs what the tests run against: the servers, Chromium, Kafka with its client, and Node 22 and 24.
# Its arguments are further Debian packages. Needs Debian (as root, or with sudo), Node and micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p .cache

packages=(redis-server rabbitmq-server postgresql pgbouncer chromium openssl "$@")
command -v java >/dev/null || packages+=(default-jdk-headless)
command -v mvn >/dev/null || packages+=(maven)
command -v g++ >/dev/null || packages+=(g++)

if [ "$(dpkg-query --show --showformat='${db:Status-Status}\n' "${packages[@]}" 2>&1 | sort -u)" != installed ]; then
  sudo=()
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi

scripts/install-kafka.sh
scripts/install-kafka-driver.sh
for major in 22 24; do
  [ -x ".cache/node$major/bin/node" ] ||
    micromamba create --yes --quiet --prefix "$PWD/.cache/node$major" --channel conda-forge "nodejs=$major"
done
