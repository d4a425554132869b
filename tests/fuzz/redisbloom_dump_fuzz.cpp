// The input is the header of a RedisBloom dump, and some of the bytes that follow it.

#include <cstdint>

#include "common/filter/core/expect.hpp"
#include "common/filter/core/redisbloom_dump.hpp"

using namespace bloomery::filter;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input{reinterpret_cast<const char*>(data), size};
  const std::string_view start = input.substr(0, size > 8 ? 20 + 53U * data[8] : size);
  const auto read = read_dump_header(start);
  const auto* header = std::get_if<DumpHeader>(&read);
  if (header == nullptr) return 0;
  const Goal& goal = header->filter.goal;
  expect(goal.in_range() && valid_layers(header->layers), "a filter that can be");
  const auto again = read_dump_header(write_dump_header(goal, header->layers));
  expect(again.index() == 0 && std::get<DumpHeader>(again).layers == header->layers, "the same layers back");
  const auto next = next_layer(goal, header->layers.size(), header->layers.back().geometry);
  expect(!next || next->valid(), "a valid layer to grow by");

  ExportWriter writer;
  std::string file = writer.begin(header->filter);
  std::string_view body = input.substr(start.size());
  for (std::uint64_t offset = 0; !body.empty() && offset < header->bytes();) {
    DumpPlace place = place_in_dump(header->layers, offset).value();
    std::string_view chunk = body.substr(0, place.left);
    body.remove_prefix(chunk.size());
    offset += chunk.size();
    while (!chunk.empty()) file += writer.write(next_dump_piece(header->layers, place, chunk, 1));
  }
  file += writer.end();
  ExportReader reader;
  for (std::string_view left = file; !left.empty() && reader.read(left).index() != 1;) continue;
  expect(!reader.finish(), "an export that can be imported");
  return 0;
}
