// The input is an export file. It is read as it is, and again with its checksums put right, so that changes
// reach what lies behind them.

#include <xxhash.h>

#include <cstdint>
#include <cstring>
#include <map>

#include "common/filter/core/expect.hpp"
#include "common/filter/core/export_file.hpp"
#include "common/filter/core/partition_state.hpp"

using namespace bloomery::filter;

namespace {

std::string with_good_checksums(std::string file) {
  std::uint64_t checksum = 0;
  for (std::size_t at = 12; at + 5 <= file.size();) {
    std::uint32_t length = 0;
    std::memcpy(&length, &file[at + 1], sizeof length);
    const std::size_t end = at + 5 + length;
    if (end + sizeof checksum > file.size()) break;
    checksum = XXH3_64bits_withSeed(&file[at], end - at, checksum);
    std::memcpy(&file[end], &checksum, sizeof checksum);
    at = end + sizeof checksum;
  }
  return file;
}

// Whether it is whole.
bool read_in_steps(std::string_view file, std::size_t step) {
  ExportReader reader;
  std::map<std::uint32_t, AnyState> partitions;
  Goal goal;
  for (std::size_t at = 0; at < file.size(); at += step) {
    for (std::string_view input = file.substr(at, step); !input.empty();) {
      const ExportReader::Item item = reader.read(input);
      if (std::holds_alternative<ExportReader::Fault>(item)) return false;
      if (const auto* header = std::get_if<ExportHeader>(&item)) goal = header->goal;
      const auto* piece = std::get_if<Piece>(&item);
      if (piece == nullptr) continue;
      Piece aged = *piece;
      if (age_piece(aged, goal, piece->layers.front().geometry, piece->rotates_in + rotation_period(goal))) {
        expect(aged.valid() || aged.layers.front().generation >= std::uint64_t{1} << 62,
               "a valid piece at any age");
      }
      const LayerGeometry& first = piece->layers.front().geometry;
      if (first.partition_bytes() >= 1'000'000) continue;
      PartitionState& state = *partitions.try_emplace(piece->partition, AnyState::start(first)).first->second;
      if (state.bytes_to_load(*piece).value() < 1'000'000) state.load(*piece);
    }
  }
  return !reader.finish();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string file{reinterpret_cast<const char*>(data), size};
  for (const std::string& form : {file, with_good_checksums(file)}) {
    expect(read_in_steps(form, 7) == read_in_steps(form, size + 1), "one verdict however the file is cut");
  }
  return 0;
}
