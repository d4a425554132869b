# From the runs of scripts/compare or a sibling to one row for each kind of work. A ratio is that of one round's
# two runs. A row stands apart if the client does some of the work that the peer does itself.
def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
def rounded: (if . < 2 then 100 else 10 end) as $scale | . * $scale | round / $scale;

. as $runs
| def rates($work): [$runs[] | select(.work == $work).rate];
  map(select(.side == "bloomery").work)
| unique
| map(. as $work | [rates($work), rates($work | split(",")[0])]
      | (transpose | map(.[0] / .[1])) as $ratios
      | {$work, apart: ($work | endswith("hashed batches")), ours: (.[0] | median), theirs: (.[1] | median),
         ratio: ($ratios | median | rounded), lowest: ($ratios | min | rounded), highest: ($ratios | max | rounded)})
| sort_by(.apart, -.ratio)
