// The input is a file of Guava's.

#include <cstdint>

#include "common/filter/core/expect.hpp"
#include "common/filter/core/export_file.hpp"
#include "common/filter/core/partition_state.hpp"

using namespace bloomery::filter;

namespace {

// What is written back, if the file is whole.
std::optional<std::string> copy_in_steps(std::string_view file, std::size_t step) {
  const auto reader = make_reader(FileFormat::guava);
  const auto writer = make_writer(FileFormat::guava);
  std::string copy;
  for (std::size_t at = 0; at < file.size(); at += step) {
    for (std::string_view input = file.substr(at, step); !input.empty();) {
      const FileReader::Item item = reader->read(input);
      if (std::holds_alternative<FileReader::Fault>(item)) return std::nullopt;
      if (const auto* header = std::get_if<ExportHeader>(&item)) {
        expect(header->goal.in_range(), "settings that a filter can have");
        copy += writer->begin(*header);
      } else if (const auto* piece = std::get_if<Piece>(&item)) {
        expect(piece->valid(), "a valid piece");
        copy += writer->write(*piece);
      }
    }
  }
  if (reader->finish()) return std::nullopt;
  return copy + writer->end();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view file{reinterpret_cast<const char*>(data), size};
  const std::optional<std::string> copy = copy_in_steps(file, 5);
  expect(copy == copy_in_steps(file, size + 1), "one verdict however the file is cut");
  expect(!copy || *copy == file, "the same bytes back");
  return 0;
}
