# From the figures of scripts/compare to a bar chart in SVG. Rows that stand apart come below a heading of their own.
(400 / ([1, .[].ratio] | max)) as $unit
| (map(select(.apart | not)) | length) as $alike
| (length * 30 + 50 + (if $alike < length then 34 else 0 end)) as $bottom
| "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"680\" height=\"\($bottom + 30)\" font-family=\"sans-serif\" font-size=\"14\" fill=\"#222\">",
  "<rect width=\"100%\" height=\"100%\" rx=\"6\" fill=\"#fff\"/>",
  "<text x=\"16\" y=\"28\" font-weight=\"bold\">Keys for each CPU-second of the servers, as a multiple of RedisBloom</text>",
  (select($alike < length)
   | "<text x=\"\(218 + $unit | round)\" y=\"\($alike * 30 + 72)\" font-style=\"italic\">When the client does the hashing</text>"),
  (to_entries[] | (.key * 30 + (if .value.apart then 82 else 48 end)) as $y | .value | (.ratio * $unit | round) as $width
   | "<text x=\"200\" y=\"\($y + 15)\" text-anchor=\"end\">\(.work | @html)</text>",
     "<rect x=\"210\" y=\"\($y)\" width=\"\($width)\" height=\"20\" fill=\"\(if .apart then "#e0ab8c" else "#c2571a" end)\"/>",
     "<text x=\"\([$width, $unit] | max + 218 | round)\" y=\"\($y + 15)\">\(.ratio)×</text>"),
  "<path d=\"M\(210 + $unit | round) 42V\($bottom)\" stroke=\"#222\" stroke-dasharray=\"3\"/>",
  "<text x=\"\(210 + $unit | round)\" y=\"\($bottom + 16)\" text-anchor=\"middle\" font-size=\"12\">RedisBloom</text>",
  "</svg>"
