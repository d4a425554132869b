#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/filter/core/export_file.hpp"

// The file of Guava's BloomFilter.writeTo, described in docs/filter-files.md.
namespace bloomery::filter {

// For a classic filter only. Each call gives as many bytes as its pages, and the pages left out before them.
class GuavaWriter final : public FileWriter {
 public:
  [[nodiscard]] std::string begin(const ExportHeader& header) override;
  [[nodiscard]] std::string write(const Piece& piece) override;
  [[nodiscard]] std::string end() override;

 private:
  std::uint64_t size_ = 0;  // of the words, as is the next
  std::uint64_t written_ = 0;
};

// Gives a classic filter, which may be full already. The file has no checksum: only its length is checked.
class GuavaReader final : public FileReader {
  [[nodiscard]] Item advance(std::string_view& input) override;
  [[nodiscard]] std::optional<Fault> shortfall() const override;
  [[nodiscard]] Item take_header();
  [[nodiscard]] Item take_page();

  std::optional<LayerGeometry> layer_;  // once the header is read
  std::string buffer_;                  // part of the header, or of a page
  std::uint32_t next_page_ = 0;
  std::uint64_t set_bits_ = 0;
  std::vector<Page> pages_;  // of the next piece
};

}  // namespace bloomery::filter
