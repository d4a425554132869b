# From the notes of scripts/compare-sets, and its $speeds, to a table in Markdown. What was not measured has no row.
include "compare-format";

def bits: . * 8 / $keys | fixed(1);
def memory: "\(.bytes | bits); resident \(.rise | bits)";

(add // {}) as $notes
| def speed($work; $title; $command): $speeds[0][] | select(.work == "\($work), set")
    | row("\($title), millions of keys a CPU-second";
          "\(.ours / 1e6 | fixed(2)), or **\(.ratio)×** (\(.lowest) to \(.highest))";
          "`\($command)`: \(.theirs / 1e6 | fixed(2))");
  def pause($probe; $title): $notes["grown-\($probe)"] | values
    | row("Longest pause as a set grows: \($title)"; "\(fixed(1)) ms";
          "A `bloom` made at its size: \($notes["floor-\($probe)"] | fixed(1)) ms");

  "| At \($keys | grouped) keys | Measured | Beside |",
  "|---|---|---|",
  ($notes.made | values | row("`set` made at that size, bits a key"; memory; empty)),
  ($notes.grown | values | row("`set` grown from 1,000, bits a key"; memory; empty)),
  ($notes.emptied | values | row("`set` once all are removed, bits for each key that it had"; memory; empty)),
  ($notes.errors | values
   | row("`set`, false positives in \(.absent_keys | grouped) absent keys"; .false_positives; empty)),
  ($notes.fingerprints | values | row("`fingerprints` at 1%, bits a key"; memory; empty)),
  ($notes.fingerprint_errors | values | row("`fingerprints` at 1%, measured rate"; percent; empty)),
  ($notes.cuckoo_bytes | values
   | row("The peer's cuckoo filter"; ""; "\(bits) bits a key, at a rate of \($notes.cuckoo_errors | percent)")),
  speed("check"; "Checks of a `set`"; "CF.MEXISTS"),
  speed("add"; "Durable adds"; "CF.INSERT"),
  speed("remove"; "Durable removes"; "CF.INSERT"),
  pause("own-checks"; "its own checks"),
  pause("other-checks"; "checks of another filter in its shard"),
  pause("other-adds"; "adds to that filter")
