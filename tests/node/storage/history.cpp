#include "tests/node/storage/history.hpp"

#include <iterator>
#include <random>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/wire/codec.hpp"
#include "node/shard/payload.hpp"

namespace bloomery::test {

using namespace node;

namespace {

// By the part of an id that every form keeps. Repeats test the answers, which may be packed in several ways.
std::map<std::uint32_t, ShardTime> live_replies(const Partition& partition, ShardTime now) {
  std::map<std::uint32_t, ShardTime> live;
  const auto note = [&](std::uint64_t number, ShardTime until) {
    if (until > now) live[static_cast<std::uint32_t>(number)] = until;
  };
  for (const auto& [id, remembered] : partition.replies().replies()) note(id.low, remembered.until);
  for (const bool kept : {false, true}) {
    for (const PagedReplies::Page& page : partition.paged_replies().pages(kept)) {
      INVARIANT(page.body != nullptr);
      for (ReplyPage::Reader reader = page.body->read(); reader.next();)
        note(reader.key.number, reader.until);
    }
  }
  return live;
}

}  // namespace

Descriptor describe(FilterId id, std::uint32_t partitions, filter::LayerGeometry layer) {
  return {.name = fmt::format("f{}", id),
          .id = id,
          .goal = {.capacity = layer.capacity, .error_rate = 0.01, .partitions = partitions},
          .first_layer = layer};
}

filter::LayerGeometry layer_of_pages(std::uint64_t pages) {
  return {.blocks = pages * filter::page_bytes / filter::block_bytes,
          .capacity = pages * filter::page_bytes,
          .blocks_per_key = 1};
}

command::Add add_keys(PartitionId partition, std::uint64_t seed, std::uint32_t count, Ticket ticket) {
  KeyBatch keys{.filter = {partition.filter}, .slices = {{partition.index, count}}};
  std::mt19937_64 random{seed};
  while (keys.hashes.size() < count) keys.hashes.push_back(random());
  return {ticket, std::make_shared<KeyBatch>(std::move(keys))};
}

Response History::append(Command command, Duration later) {
  entries_.push_back(std::make_shared<Entry>(Entry{.position = {epoch_, last() + 1},
                                                   .time = state_.time() + later,
                                                   .payload = payload_of(std::move(command)),
                                                   .version = version}));
  Response response = state_.apply(*entries_.back());
  responses_.push_back(codec::encode(response));
  digests_.push_back(state_.digest());
  return response;
}

Ticket History::new_ticket(Duration lasting) {
  return {.id = {0, ++tickets_}, .deadline = state_.time() + lasting};
}

void History::append_random(std::uint64_t seed, std::size_t entries) {
  std::mt19937_64 random{seed};
  const auto any_of = [&random](const auto& items) {
    return &*std::next(items.begin(), random() % items.size());
  };
  const auto any_layer = [&random]() -> filter::LayerGeometry {
    return {.blocks = random() % 2 == 0 ? 4U : 1200U, .capacity = 4 + random() % 30, .blocks_per_key = 1};
  };
  const auto any_ticket = [&] {
    Ticket ticket = new_ticket();
    ticket.kept = random() % 8 == 0;
    return ticket;
  };

  const auto next_command = [&]() -> Command {
    const auto& partitions = state_.partitions().resident();
    const std::string name = fmt::format("f{}", random() % 4);
    const FilterId foreign = 1'000'000 + random() % 2;  // few, so that some are removed and made again
    const LogPosition stamp{1, last() + random() % 20};
    const std::uint64_t kind = random() % 24;
    if (kind < 2) {
      Descriptor descriptor = describe(last() + 1, random() % 3 == 0 ? 2 : 1, any_layer());
      descriptor.name = name;
      return command::Create{any_ticket(), descriptor};
    }
    if (kind == 2) return CatalogWrite<request::Drop>{any_ticket(), {name}};
    if (kind < 5) return request::MakePartitions{describe(foreign, 3, any_layer()), 1, stamp};
    if (kind == 5) return request::RemovePartitions{foreign, 1, stamp};
    if (kind == 6 && !state_.catalog().unfinished().empty()) {
      const CatalogEntry catalog_entry =
          state_.catalog().entry(*any_of(state_.catalog().unfinished())).value();
      return command::FinishStep{catalog_entry.descriptor.name, catalog_entry.intent->index,
                                 random() % 3 == 0 ? std::optional{Error{}} : std::nullopt};
    }
    if (kind < 11 && last() > 10) return command_of(*entry(last() - random() % 10));
    if (partitions.empty()) return command::NoOp{};
    const auto& [id, partition] = *any_of(partitions);
    if (kind == 11) {
      return command::Grow{
          {{id, static_cast<std::uint32_t>(partition.state->layers().size()), {any_layer()}}}};
    }
    command::Add add = add_keys(id, random() % 50, 2 + random() % 3, any_ticket());
    if (id.filter < 1'000'000) return add;
    KeyBatch spread = *add.keys;
    spread.slices = {{0, 1}, {2, spread.slices[0].keys - 1}};
    return command::Add{add.ticket, std::make_shared<KeyBatch>(std::move(spread))};
  };

  for (; entries > 0; --entries) {
    epoch_ += random() % 40 == 0 ? 1 : 0;
    const Duration later = std::chrono::milliseconds{random() % 120};
    append(next_command(), later);
  }
}

std::string essence(const ShardState& state) {
  INVARIANT(state.all_resident());
  std::string bytes = codec::encode(std::pair{state.digest(), state.fences().stamps});
  const auto append_live = [&](const ReplyMemory& memory) {
    for (const auto& reply : memory.replies()) {
      if (reply.second.until > state.time()) codec::append(bytes, reply);
    }
  };
  append_live(state.catalog_replies());
  for (const auto& [id, partition] : state.partitions().resident()) {
    codec::append(bytes, std::pair{partition.position, partition.rotation_due()});
    for (const auto& reply : live_replies(partition, state.time())) codec::append(bytes, reply);
  }
  return bytes;
}

}  // namespace bloomery::test
