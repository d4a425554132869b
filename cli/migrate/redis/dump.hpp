#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/migrate/redis/redis_link.hpp"
#include "common/filter/core/redisbloom_dump.hpp"

namespace bloomery::migrate {

// One of the source's filters, as BF.SCANDUMP gives it. It is either whole, which is one moment's picture in
// memory, or is read a chunk at a time while writers may change it. A key that is no longer a Bloom filter
// gives filter_not_found.
class Dump {
 public:
  // Reads their headers, in one pipeline.
  static std::vector<Result<Dump>> open(RedisLink& link, std::span<const std::string> names);

  // Makes them whole, in one pipeline. One that changes meanwhile, or fails, stays as it was.
  static void read_whole(RedisLink& link, std::span<Dump> dumps);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const filter::DumpHeader& header() const { return header_; }

  // A whole one never uses its link, so any thread may read it.
  [[nodiscard]] bool is_whole() const { return whole_; }

  // Never before the source's own. Known once it is whole or has begun.
  [[nodiscard]] std::optional<Instant> expires_at() const { return expires_at_; }

  // For one that is not whole. What is read from here on has every key that the filter has now.
  Result<void> begin();

  // Some whole pages of a layer from `offset` on, or all the rest of it. They last until the next call.
  Result<std::string_view> read(std::uint32_t layer, std::uint64_t offset);

  // Reads the header again, which then counts every key that has a bit in what was read, and may have more
  // layers. Fails unless it is still the filter of begin().
  Result<void> refresh();

  // Since begin().
  [[nodiscard]] bool grew() const { return grew_; }
  [[nodiscard]] bool was_replaced() const { return replaced_; }

 private:
  Dump(RedisLink& link, std::string name, filter::DumpHeader header)
      : link_(&link), name_(std::move(name)), header_(std::move(header)) {}

  [[nodiscard]] std::uint64_t start_of(std::size_t layer) const;
  Result<std::string> fetch(std::uint64_t from, std::uint64_t end);
  Result<std::string> fetch_sample();
  Result<filter::DumpHeader> fetch_header();
  Result<void> take_expiry(const Reply& pttl);
  [[nodiscard]] tl::unexpected<Error> replaced();

  RedisLink* link_;
  std::string name_;
  filter::DumpHeader header_;
  std::optional<Instant> expires_at_;
  std::string bytes_;
  std::uint64_t bytes_from_ = 0;  // the offset of `bytes_` in the dump
  std::string sample_;            // of its bits at begin()
  bool whole_ = false;
  bool grew_ = false;
  bool replaced_ = false;
};

}  // namespace bloomery::migrate
