// The input is the records of a database of pages. Their checksums are mended, so that mutations reach what
// lies behind them.

#include <cstdint>

#include "common/base/invariant.hpp"
#include "common/base/limits.hpp"
#include "node/storage/checkpoint/checkpoint_store.hpp"
#include "node/storage/checkpoint/shard_loader.hpp"
#include "tests/node/storage/forgery.hpp"
#include "tests/node/storage/memory_database.hpp"
#include "tests/node/storage/record_dump.hpp"

using namespace bloomery;
using namespace bloomery::node;

namespace {

void mend_page_table(Record& record, const std::vector<Record>& records) {
  auto header = unseal<checkpoint::Header>(record.key, record.value);
  if (!header) return;
  for (checkpoint::PageRef& page : header->pages) {
    const auto found = std::ranges::find(records, checkpoint::page_key(header->id, page), &Record::key);
    if (found != records.end()) page.checksum = checksum(found->key, found->value);
  }
  record.value = seal(record.key, *header);
}

Result<std::uint64_t> digest_of(const std::vector<Record>& records) {
  MemoryBudget budget{4 * limits::mib};
  ShardLoader loader{0, 2, budget};
  return loader.feed(records)
      .and_then([&] { return std::move(loader).finish(); })
      .map([](const LoadedShard& loaded) { return loaded.state.digest(); });
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  auto records = test::parse_records({reinterpret_cast<const char*>(data), size});
  if (!records) return 0;
  const ProtocolVersion version = test::version_of(*records, sizeof(ShardId));
  for (Record& record : *records) {
    record.key.erase(0, sizeof(ShardId));
    if (!checkpoint::is_page_key(record.key)) test::mend_checksum(record, version);
  }
  for (Record& record : *records) mend_page_table(record, *records);

  // What a replica takes as a snapshot, it must read back from its own disk as the same shard.
  const Result<std::uint64_t> received = digest_of(*records);
  test::MemoryDatabase pages;
  INVARIANT(write_pages(pages, 0, {.records = *records}).has_value());
  const auto read = CheckpointReader{pages, 0}.read(2 * limits::frame_bytes);
  INVARIANT(!received || (read && digest_of(read->records) == *received));
  return 0;
}
