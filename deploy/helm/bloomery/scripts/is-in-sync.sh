#!/usr/bin/env bash
# is-in-sync.sh URL TOKEN_FILE succeeds if the node there runs, and has a current replica of every shard that is due to
# it. /readyz alone does not wait for that, so a rollout would stop the next node while this one catches up.
set -euo pipefail

# The URL is this pod's own, whatever its certificate names.
get() { curl --silent --show-error --fail --noproxy '*' --max-time 4 --insecure "$@"; }

# The first of the file's tokens, without any byte-order mark or CR.
header() { tr -cd '\n -~' <"$1" | awk 'NF { print "Authorization: Bearer", $1; exit }'; }

get "$1/readyz" >/dev/null
get "$1/metrics" --header @<(header "$2") | awk '
  /^bloomery_node_shards[{]role="(out_of_sync|damaged)"[}]/ { seen = 1; behind += $2 }
  END { if (behind) print "shards that are not in sync here:", behind; exit !seen || behind }'
