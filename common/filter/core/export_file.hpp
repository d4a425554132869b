#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/filter/core/partition_tree.hpp"
#include "common/filter/core/piece.hpp"

// The file that holds one filter, described in docs/filter-files.md. Neither side does I/O, or holds more
// than one record.
namespace bloomery::filter {

// As in PNG, a transfer that changes line ends or drops the eighth bit spoils it.
constexpr std::string_view export_magic =
    "\x89"
    "BLMRY\r\n";

// The newest. A file is written in the oldest version that holds it, so that older readers can take it.
constexpr std::uint32_t export_version = 2;

using FileTime = std::chrono::sys_time<std::chrono::milliseconds>;

// All that gives meaning to a filter's bits. It has no name, and nothing of the place where it was kept.
struct ExportHeader {
  Goal goal;  // with `partitions` resolved
  std::uint64_t seed = 0;
  LayerGeometry first_layer;

  // Each needs version 2. Splits that never took effect are left out of a file that has no others.
  std::optional<FileTime> exported_at;       // of a rolling filter; each piece's `rotates_in` counts from it
  std::optional<FileTime> lost_keys_at;      // when it was accepted that the filter may lack keys
  std::vector<std::uint32_t> split_parents;  // for its PartitionTree
  bool mixed_generations = false;  // some may begin with another layer than `first_layer`; it is not written
};

// Zero for a file that has no time, or seems to come from the future.
[[nodiscard]] inline std::chrono::milliseconds age_of(const ExportHeader& header, FileTime now) {
  return std::max(now - header.exported_at.value_or(now), std::chrono::milliseconds{});
}

// Each call gives the file's next bytes: begin(), then pieces in order of partition and page, then end().
// A partition with no piece is empty. One of a kind that splits may have its pieces in any order, as they
// come from its halves if it splits meanwhile. Their layers have the span that the header's tree gives it.
class FileWriter {
 public:
  virtual ~FileWriter() = default;

  [[nodiscard]] virtual std::string begin(const ExportHeader& header) = 0;
  [[nodiscard]] virtual std::string write(const Piece& piece) = 0;
  [[nodiscard]] virtual std::string end() = 0;  // may be empty
};

// Takes any bytes, cut anywhere. It gives a header and then valid pieces, which fit all that came before.
class FileReader {
 public:
  struct Hungry {};  // the input is used up
  struct Fault {     // and so is every later result
    std::string message;
  };
  using Item = std::variant<Hungry, Fault, ExportHeader, Piece>;

  virtual ~FileReader() = default;

  // Removes from `input` what it has used.
  [[nodiscard]] Item read(std::string_view& input);

  // For when no bytes are left: a fault unless the file was whole.
  [[nodiscard]] std::optional<Fault> finish() const { return fault_ ? fault_ : shortfall(); }

 protected:
  // Moves bytes from `input` until `buffer` has `size`. False if they run out.
  [[nodiscard]] static bool fill(std::string& buffer, std::size_t size, std::string_view& input);

 private:
  // As those two, until there is a fault. advance() may be Hungry with input left.
  [[nodiscard]] virtual Item advance(std::string_view& input) = 0;
  [[nodiscard]] virtual std::optional<Fault> shortfall() const = 0;

  std::optional<Fault> fault_;
};

// The fault of a file that starts so, if it is compressed.
[[nodiscard]] std::optional<FileReader::Fault> compressed(std::string_view start);

[[nodiscard]] std::unique_ptr<FileWriter> make_writer(FileFormat format);
[[nodiscard]] std::unique_ptr<FileReader> make_reader(FileFormat format);

class ExportWriter final : public FileWriter {
 public:
  [[nodiscard]] std::string begin(const ExportHeader& header) override;
  [[nodiscard]] std::string write(const Piece& piece) override;
  [[nodiscard]] std::string end() override;

 private:
  [[nodiscard]] std::string seal(std::string record);

  std::uint64_t checksum_ = 0;
  bool timed_ = false;
};

// What it gives has passed its checksum.
class ExportReader final : public FileReader {
  enum class Stage : std::uint8_t { preamble, header, pieces, ended };

  [[nodiscard]] Item advance(std::string_view& input) override;
  [[nodiscard]] std::optional<Fault> shortfall() const override;
  [[nodiscard]] Item take_header(std::string_view payload);
  [[nodiscard]] Item take_piece(std::string_view payload);
  [[nodiscard]] bool fits_filter(const Piece& piece) const;

  // Whether it can be loaded after the earlier pieces of its partition. It then counts as one of them.
  [[nodiscard]] bool follows(const Piece& piece);
  [[nodiscard]] Fault corrupt(std::string_view why) const;

  Stage stage_ = Stage::preamble;
  std::uint32_t version_ = 0;
  std::string record_;
  std::uint64_t offset_ = 0;  // of `record_` in the file
  std::uint64_t checksum_ = 0;
  ExportHeader header_;
  PartitionTree tree_{1};

  // What the pieces of the latest partition have shown.
  struct Seen {
    std::uint32_t partition = 0;
    std::vector<LayerState> layers;
    std::optional<PageId> last_page;
    std::map<std::pair<std::uint64_t, std::uint32_t>, LayerGeometry> geometries;  // by generation and number
  } seen_;
};

}  // namespace bloomery::filter
