#!/usr/bin/env bash
# start-node.sh FLAG... runs a node in the zone that $ZONE names, or else the file /zone/name.
set -euo pipefail
[[ ! -e /zone/name ]] || ZONE=$(</zone/name)
[[ ${ZONE:-} ]] || { echo "Kubernetes gave this pod no zone label. Set zoneFrom=machine." >&2 && exit 1; }
exec bloomery node --zone="$ZONE" "$@"
