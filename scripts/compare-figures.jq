# From the runs of scripts/compare to one row for each kind of work. A ratio is that of one round's two runs.
def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;

. as $runs
| def rates($work): [$runs[] | select(.work == $work).rate];
  map(select(.side == "bloomery").work)
| unique
| map(. as $work | [rates($work), rates($work | split(",")[0])]
      | {$work, ours: (.[0] | median), theirs: (.[1] | median),
         ratio: (transpose | map(.[0] / .[1]) | median * 10 | round / 10)})
| sort_by(-.ratio)
