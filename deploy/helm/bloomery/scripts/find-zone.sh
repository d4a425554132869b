#!/usr/bin/env bash
# find-zone.sh LABEL prints that label of the machine $MACHINE, which a pod can only get from the API.
set -euo pipefail
account=/var/run/secrets/kubernetes.io/serviceaccount
host=$KUBERNETES_SERVICE_HOST
[[ $host != *:* ]] || host=[$host]

# The image has no JSON parser, but with pretty=true each label has a line.
description=$(curl --silent --show-error --fail --noproxy '*' --max-time 10 --retry 5 --retry-connrefused \
  --cacert $account/ca.crt --header @<(echo "Authorization: Bearer $(<$account/token)") \
  "https://$host:$KUBERNETES_SERVICE_PORT/api/v1/nodes/$MACHINE?pretty=true")
zone=$(awk -F'"' -v label="$1" '
  /^    "labels": [{]/ { inside = 1 }
  /^    [}]/ { inside = 0 }
  inside && $2 == label { print $4 }' <<<"$description")

[[ $zone ]] || { echo "The machine $MACHINE has no label $1. Label it, or set spread=machines." >&2 && exit 1; }
echo "$zone"
