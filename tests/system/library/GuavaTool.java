import com.google.common.hash.BloomFilter;
import com.google.common.hash.Funnels;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Runs each group of three arguments on one filter:
 * "create CAPACITY RATE", "read FILE -", "write FILE -", "add KEYS -" or "check KEYS -".
 * KEYS is a file with a key on each line. A check prints one line of 0 and 1.
 */
class GuavaTool {
  public static void main(String[] args) throws Exception {
    var funnel = Funnels.stringFunnel(StandardCharsets.UTF_8);
    BloomFilter<CharSequence> filter = null;
    for (int at = 0; at < args.length; at += 3) {
      Path file = Path.of(args[at + 1]);
      switch (args[at]) {
        case "create" ->
            filter = BloomFilter.create(funnel, Long.parseLong(args[at + 1]), Double.parseDouble(args[at + 2]));
        case "read" -> {
          try (var in = Files.newInputStream(file)) {
            filter = BloomFilter.readFrom(in, funnel);
          }
        }
        case "write" -> {
          try (var out = Files.newOutputStream(file)) {
            filter.writeTo(out);
          }
        }
        case "add" -> Files.readAllLines(file).forEach(filter::put);
        case "check" -> {
          var answers = new StringBuilder();
          for (String key : Files.readAllLines(file)) answers.append(filter.mightContain(key) ? '1' : '0');
          System.out.println(answers);
        }
        default -> throw new IllegalArgumentException(args[at]);
      }
    }
  }
}
