# From the figures of scripts/compare to a bar chart in SVG.
(420 / ([1, .[].ratio] | max)) as $unit
| (length * 30 + 50) as $bottom
| "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"660\" height=\"\($bottom + 30)\" font-family=\"sans-serif\" font-size=\"14\" fill=\"#222\">",
  "<rect width=\"100%\" height=\"100%\" rx=\"6\" fill=\"#fff\"/>",
  "<text x=\"16\" y=\"28\" font-weight=\"bold\">Keys for each CPU-second of the servers, as a multiple of RedisBloom</text>",
  (to_entries[] | (.key * 30 + 48) as $y | .value | (.ratio * $unit | round) as $width
   | "<text x=\"160\" y=\"\($y + 15)\" text-anchor=\"end\">\(.work | @html)</text>",
     "<rect x=\"170\" y=\"\($y)\" width=\"\($width)\" height=\"20\" fill=\"#c2571a\"/>",
     "<text x=\"\([$width, $unit] | max + 178 | round)\" y=\"\($y + 15)\">\(.ratio)×</text>"),
  "<path d=\"M\(170 + $unit | round) 42V\($bottom)\" stroke=\"#222\" stroke-dasharray=\"3\"/>",
  "<text x=\"\(170 + $unit | round)\" y=\"\($bottom + 16)\" text-anchor=\"middle\" font-size=\"12\">RedisBloom</text>",
  "</svg>"
