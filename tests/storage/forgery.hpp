#pragma once

#include <algorithm>

#include "node/storage/disk_job.hpp"
#include "node/storage/encoding.hpp"

namespace bloomery::test {

// Makes a sealed value pass its checksum, whatever was done to it.
inline void mend_checksum(node::Record& record) {
  record.value.resize(record.value.size() - std::min(record.value.size(), sizeof(std::uint64_t)));
  codec::append(record.value, node::checksum(record.key, record.value));
}

}  // namespace bloomery::test
