# From the notes of scripts/compare-splits, and its $speeds, to a table in Markdown. What was not measured has no row.
include "compare-format";

def bits: .bytes * 8 / .keys;
def mib: . / 1048576 | fixed(1) + " MiB";
def speed($work; $title; $other): $speeds[0][] | select(.work == $work)
  | row("\($title), millions of keys a CPU-second";
        "\(.ours / 1e6 | fixed(2)), or **\(.ours / .theirs | fixed(2))×** (\(.lowest) to \(.highest))";
        "\($other): \(.theirs / 1e6 | fixed(2))");

map(.step | values) as $steps
| (add // {}) as $notes
| "| At \($keys | grouped) keys | Measured | Beside |",
  "|---|---|---|",
  ($notes.placement | values | (.nodes | add / length) as $mean
   | row("The fullest node's share, against the mean"; "\((.nodes | max) / $mean | fixed(2))×";
         "\(.partitions) partitions; the nodes hold \(.nodes | min | mib) to \(.nodes | max | mib)")),
  ($notes | select(.adds)
   | row("Longest pause of an add"; "\(.adds.longest_pause_ms | fixed(1)) ms";
         "Of the large batches that fill it: \($steps | map(.longest_pause_ms) | max | fixed(1)) ms"),
     row("Longest pause of a check"; "\(.checks.longest_pause_ms | fixed(1)) ms"; empty),
     row("Errors"; [.adds, .checks, $steps[] | .errors] | add;
         "Filled in \($steps | map(.seconds) | add | round) s")),
  ($notes.absent | values
   | row("False positives in \(.absent_keys | grouped) absent keys"; percent; empty)),
  ($notes.absent | values | $steps
   | row("Bits a key, averaged over \(length) sizes from \(first.keys | grouped)"; map(bits) | add / length | fixed(1);
         "\(map(bits) | min | fixed(1)) to \(map(bits) | max | fixed(1)); at the end \(last | bits | fixed(1))")),
  speed("cluster check, grown"; "Checks"; "Made at that size"),
  speed("check, ordered"; "Checks of `ordered`, made at its size"; "`scattered`"),
  speed("add, ordered"; "Its durable adds"; "`scattered`"),
  ($notes | select(.ordered)
   | row("Its bits a key"; "\(.ordered | bits | fixed(2)), or **\(.ordered.bytes / .scattered.bytes | fixed(3))×**";
         "`scattered`: \(.scattered | bits | fixed(2))"))
