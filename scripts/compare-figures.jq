# From the runs of scripts/compare or a sibling to one row for each kind of work. A ratio is that of one round's
# two runs.
def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
def tenths: . * 10 | round / 10;

. as $runs
| def rates($work): [$runs[] | select(.work == $work).rate];
  map(select(.side == "bloomery").work)
| unique
| map(. as $work | [rates($work), rates($work | split(",")[0])]
      | (transpose | map(.[0] / .[1])) as $ratios
      | {$work, ours: (.[0] | median), theirs: (.[1] | median), ratio: ($ratios | median | tenths),
         lowest: ($ratios | min | tenths), highest: ($ratios | max | tenths)})
| sort_by(-.ratio)
