#!/usr/bin/env bash
# Installs Apache Kafka's broker for the tests, in .cache/kafka-broker. Needs Java 17 or later, and Maven.
set -euo pipefail
version=4.1.1
home="$(cd "$(dirname "$0")/.." && pwd)/.cache/kafka-broker"
if [ "$(cat "$home/version" 2>/dev/null)" = "$version" ]; then exit 0; fi
rm -rf "$home"
mkdir -p "$home"
cd "$home"

dependency() { echo "<dependency><groupId>$1</groupId><artifactId>$2</artifactId><version>$3</version></dependency>"; }
cat >pom.xml <<POM
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>headgate</groupId><artifactId>test-broker</artifactId><version>0</version>
  <dependencies>
    $(dependency org.apache.kafka kafka_2.13 "$version")
    $(dependency org.slf4j slf4j-simple 1.7.36)
  </dependencies>
</project>
POM
MAVEN_OPTS=-XX:TieredStopAtLevel=1 mvn --quiet --batch-mode \
  org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies -DoutputDirectory=libs

# Each test broker starts from a copy of this folder, which saves it a run of the JVM. No port is opened here.
cat >format.properties <<PROPERTIES
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://127.0.0.1:9092,CONTROLLER://127.0.0.1:9093
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:9093
log.dirs=formatted
PROPERTIES
java -XX:TieredStopAtLevel=1 -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp 'libs/*' \
  kafka.tools.StorageTool format --cluster-id aGVhZGdhdGUtdGVzdGluZw --config format.properties
echo "$version" >version
