# Numbers as the tables of docs/performance.md have them.
def fixed($places): (. * pow(10; $places) | round | tostring) as $digits
  | if . < 0 then "-" + (-. | fixed($places))
    else ("000"[:[$places + 1 - ($digits | length), 0] | max] + $digits) | .[:-$places] + "." + .[-$places:] end;
def grouped: tostring | if length > 3 then (.[:-3] | grouped) + "," + .[-3:] else . end;
def percent: .false_positive_rate * 100 | fixed(2) + "%";
def row($title; measured; beside): "| \($title) | \(measured) | \([beside][0] // "") |";
