#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "cli/migrate/redis/dump.hpp"

namespace bloomery::migrate {

// Tells from a filter's export whether it has every key of a dump: whether for each of the dump's layers it
// has one of the same shape with all of that one's bits. A merge may have put that layer at any position.
class Comparison {
 public:
  explicit Comparison(Dump& dump) : dump_(dump) {}

  // The export's next bytes.
  Result<void> take(std::string_view bytes);

  // Whether the answer is no, whatever follows.
  [[nodiscard]] bool is_lacking() const;

  // The answer, after the export's last bytes.
  Result<bool> finish();

  // What the export has shown of its filter. It has no layers if it is empty, or of another layout.
  [[nodiscard]] const filter::DumpHeader& exported() const { return exported_; }

 private:
  // A layer of the export, and one of the dump's that it may hold.
  struct Pair {
    std::uint32_t source_layer = 0;
    std::uint64_t compared = 0;  // bytes, in which no bit is missing
  };

  Result<void> take(const filter::Piece& piece);

  // Compares up to the end of `bits`, which lie at `offset` and follow zeros. Ends the pair if a bit is
  // missing.
  Result<void> compare(std::optional<Pair>& pair, std::uint64_t offset, std::string_view bits);

  [[nodiscard]] bool has_the_layout() const;
  [[nodiscard]] bool each_layer_has_a_pair() const;

  Dump& dump_;
  filter::ExportReader reader_;
  filter::DumpHeader exported_;
  std::vector<std::optional<Pair>> pairs_;  // by the export's layers
};

}  // namespace bloomery::migrate
