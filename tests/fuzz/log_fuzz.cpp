// The input is an identity file, or the records of a database of logs, whose checksums are mended.

#include <cstdint>

#include "common/base/invariant.hpp"
#include "node/shard/payload.hpp"
#include "node/storage/identity.hpp"
#include "node/storage/journal/log_store.hpp"
#include "tests/node/storage/forgery.hpp"
#include "tests/node/storage/memory_database.hpp"
#include "tests/node/storage/record_dump.hpp"

using namespace bloomery;
using namespace bloomery::node;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input{reinterpret_cast<const char*>(data), size};
  if (const Result<Identity> identity = decode_identity(input))
    INVARIANT(decode_identity(encode_identity(*identity)).value().node == identity->node);

  auto records = test::parse_records(input);
  if (!records) return 0;
  const ProtocolVersion version = test::version_of(*records);
  test::MemoryDatabase log;
  for (Record& record : *records) {
    test::mend_checksum(record, version);
    log.damage(record.key, record.value);
  }

  LogReader reader{log, 0};
  const auto meta = reader.meta().value_or(std::nullopt);
  if (!meta) return 0;
  LogIndex last = meta->base.index;
  const Result<void> scanned = reader.scan(last + 1, meta->last, [&last](const EntryPtr& entry) {
    INVARIANT(entry->position.index == ++last && well_formed(entry->payload));
    return true;
  });
  INVARIANT(scanned.has_value() == (last == meta->last));
  return 0;
}
