// What a filter is made of, for people and for test suites.

#include <climits>

#include "common/filter/core/redisbloom_dump.hpp"
#include "router/resp/filter_calls.hpp"
#include "router/resp/handlers.hpp"
#include "router/service/catalog/names.hpp"

namespace bloomery::resp {
namespace {

struct LayerLine {
  std::uint64_t bytes = 0;
  std::uint64_t bits = 0;
  std::uint32_t hashes = 0;
  std::uint32_t hash_bits = 64;
  std::uint64_t capacity = 0;
  std::uint64_t count = 0;
  double rate = 0;
};

void write_layer_lines(std::span<const LayerLine> layers, Writer& out) {
  std::uint64_t count = 0;
  for (const LayerLine& layer : layers) count += layer.count;
  out.array(1 + layers.size());
  out.bulk(fmt::format("size:{}", count));
  for (const LayerLine& layer : layers) {
    out.bulk(fmt::format("bytes:{} bits:{} hashes:{} hashwidth:{} capacity:{} size:{} ratio:{:g}",
                         layer.bytes, layer.bits, layer.hashes, layer.hash_bits, layer.capacity, layer.count,
                         layer.rate));
  }
}

std::vector<LayerLine> lines_in_dump(const filter::Goal& goal, std::span<const filter::LayerState> layers) {
  const std::uint32_t hash_bits = goal.kind().hashing().width == 2 ? 64 : 32;
  std::vector<LayerLine> lines;
  for (const auto& [layer, count, generation, renewed] : layers) {
    lines.push_back({layer.bytes(), CHAR_BIT * layer.bytes(), layer.hashes(), hash_bits, layer.capacity,
                     count, filter::rate_in_dump(goal, layer)});
  }
  return lines;
}

// Every piece names all layers, also one that begins after the last.
void write_redisbloom_layers(Call& call, const Descriptor& filter) {
  const request::ReadPiece none{{filter.id, filter.generation}, 0, {filter::max_layers, 0}, 1};
  call.router.shards().to_shard(
      filter.first_shard, none, call.context(),
      call.then([&out = call.out, goal = filter.goal](const Result<filter::Cut>& cut) {
        if (!cut) return out.error(cut.error());
        write_layer_lines(lines_in_dump(goal, cut->piece.layers), out);
      }));
}

}  // namespace

void bf_debug(Call& call) {
  describe(call, call.name(), write_not_found, [&call](const Description& filter) {
    const Descriptor& descriptor = filter.descriptor;
    if (descriptor.goal.kind().can(filter::Capability::redisbloom))
      return write_redisbloom_layers(call, descriptor);
    // Each partition has layers of its own, so one line stands for all.
    const LayerLine whole{.bytes = filter.bytes,
                          .bits = CHAR_BIT * filter.bytes,
                          .hashes = descriptor.first_layer.hashes(),
                          .capacity = capacity_to_show(filter),
                          .count = filter.count,
                          .rate = filter.stated_error_rate()};
    write_layer_lines({&whole, 1}, call.out);
  });
}

void memory(Call& call) {
  const Words words = call.words;
  Writer& out = call.out;
  if (!spells(words[1], "usage"))
    return out.error(fmt::format("ERR unknown subcommand '{}'. Try USAGE.", clipped(words[1])));
  if (words.size() < 3) return out.error(wrong_arity("memory|usage"));
  if (words.size() > 3) {
    if (words.size() != 5 || !spells(words[3], "samples")) return out.error(syntax_error);
    const std::optional<std::int64_t> samples = to_integer(words[4]);
    if (!samples || *samples < 0) return out.error(samples ? syntax_error : not_an_integer);
  }
  if (const Result<void> valid = check_name(words[2]); !valid) return out.error(valid.error());
  if (const Result<void> own = call.client.access.allow_name(words[2]); !own) return out.error(own.error());
  describe(
      call, call.name(2), [](Writer& missing) { missing.null(); },
      [&out](const Description& filter) { out.integer(static_cast<std::int64_t>(filter.bytes)); });
}

}  // namespace bloomery::resp
