#pragma once

#include <algorithm>

#include "node/storage/disk_job.hpp"
#include "node/storage/encoding.hpp"

namespace bloomery::test {

// Makes a sealed value pass its checksum, whatever was done to it.
inline void mend_checksum(node::Record& record, ProtocolVersion version = newest_version) {
  record.value.resize(record.value.size() - std::min(record.value.size(), sizeof(std::uint64_t)));
  const std::uint64_t checksum = node::checksum(record.key, record.value);
  record.value += codec::raw(version == oldest_version ? checksum : ~checksum);
}

// That of the first record that is still whole. A checksum does not cover the first `prefix` bytes of a key.
inline ProtocolVersion version_of(const std::vector<node::Record>& records, std::size_t prefix = 0) {
  for (const auto& [key, value] : records) {
    if (const auto whole = node::unseal_bytes(key.substr(std::min(prefix, key.size())), value))
      return whole->version;
  }
  return newest_version;
}

}  // namespace bloomery::test
