#pragma once

#include <gtest/gtest.h>

#include <variant>

#include "common/filter/core/export_file.hpp"
#include "tests/common/filter/library_helpers.hpp"

namespace bloomery::test {

inline std::vector<const filter::FilterKind*> splitting_kinds() {
  std::vector<const filter::FilterKind*> kinds;
  std::ranges::copy_if(filter::all_kinds(), std::back_inserter(kinds),
                       [](const filter::FilterKind* kind) { return kind->can(filter::Capability::split); });
  return kinds;
}

inline std::string name_of_kind(const testing::TestParamInfo<const filter::FilterKind*>& test) {
  return std::string{test.param->name()} + '_' + std::string{name_of(test.param->layout())};
}

struct FileParts {
  explicit FileParts(std::string_view file) {
    for (filter::ExportReader reader; !file.empty();) {
      const filter::FileReader::Item item = reader.read(file);
      if (const auto* fault = std::get_if<filter::FileReader::Fault>(&item))
        throw std::runtime_error{fault->message};
      if (const auto* found = std::get_if<filter::ExportHeader>(&item)) header = *found;
      if (const auto* piece = std::get_if<filter::Piece>(&item)) pieces.push_back(*piece);
    }
  }

  // As a server would export it after these splits. It must have had none.
  [[nodiscard]] FileParts split(const std::vector<std::uint32_t>& parents) const {
    FileParts parts = *this;
    parts.header.split_parents = parents;
    parts.pieces.clear();
    const filter::PartitionTree tree{header.goal.partitions, parents};
    for (std::uint32_t number = 0; number < tree.numbers(); ++number) {
      const auto [origin, span] = tree.place_of(number);
      for (const filter::Piece& piece : pieces) {
        if (!tree.answers(number) || piece.partition != origin) continue;
        parts.pieces.emplace_back(header.goal.kind().pages().reframe(piece, span)).partition = number;
      }
    }
    return parts;
  }

  [[nodiscard]] std::string bytes() const {
    filter::ExportWriter writer;
    std::string file = writer.begin(header);
    for (const filter::Piece& piece : pieces) file += writer.write(piece);
    return file + writer.end();
  }

  filter::ExportHeader header;
  std::vector<filter::Piece> pieces;
};

inline filter::Filter split_copy(const filter::Filter& whole, const std::vector<std::uint32_t>& parents) {
  return from_file(FileParts{file_of(whole)}.split(parents).bytes());
}

}  // namespace bloomery::test
