#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "node/shard/replies/reply_memory.hpp"

namespace bloomery::node {

// What a partition remembers a write by.
struct ReplyKey {
  bool kept = false;         // the id is a client's
  std::uint64_t group = 0;   // a client's request, which is the same in every shard; or a router's session
  std::uint64_t number = 0;  // 32 more bits of a client's id; or the router's serial

  // `hashes` are all those of the entry, if it has any.
  [[nodiscard]] static ReplyKey of(const Ticket& ticket, std::span<const filter::KeyHash> hashes);

  auto operator<=>(const ReplyKey&) const = default;
};

// Replies in the order given, all to clients' ids or all to one router's. Its bytes are also its stored form,
// which docs/formats.md describes.
class ReplyPage {
 public:
  class Reader {
   public:
    Reader(bool kept, std::string_view bytes);

    // False at the end, and at bytes that are no reply.
    [[nodiscard]] bool next();
    [[nodiscard]] bool read_all() const { return good_ && rest_.empty(); }

    ReplyKey key;
    ShardTime until{};
    std::string_view reply;

   private:
    std::string_view take(std::uint64_t bytes);
    std::uint64_t take_fixed(std::size_t bytes);
    std::uint64_t take_varint();

    std::string_view rest_;
    bool good_ = true;
  };

  // What is known of a page without its bytes.
  struct Bounds {
    ShardTime until{};  // the latest
    std::uint64_t session = 0;
    std::uint64_t least_serial = UINT64_MAX;
    std::uint64_t most_serial = 0;

    [[nodiscard]] bool spans(const ReplyKey& key) const {
      return key.group == session && key.number >= least_serial && key.number <= most_serial;
    }
  };

  explicit ReplyPage(bool kept) : kept_(kept) {}

  // Takes any bytes. Empty unless they are a page with at least one reply.
  [[nodiscard]] static std::optional<ReplyPage> parse(bool kept, std::string_view bytes);

  void append(const ReplyKey& key, ShardTime until, std::string_view reply);
  void shrink() { bytes_.shrink_to_fit(); }

  // The last reply with that key.
  [[nodiscard]] std::optional<ReplyMemory::Remembered> find(const ReplyKey& key) const;
  [[nodiscard]] static std::optional<ReplyMemory::Remembered> find_in(std::string_view bytes,
                                                                      const ReplyKey& key);

  [[nodiscard]] Reader read() const { return {kept_, bytes_}; }
  [[nodiscard]] std::vector<std::uint64_t> groups() const;
  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  [[nodiscard]] const Bounds& bounds() const { return bounds_; }
  [[nodiscard]] ShardTime first_until() const { return first_until_; }
  [[nodiscard]] std::uint64_t footprint() const {
    return sizeof *this + bytes_.capacity() + bloom_.size() * sizeof(std::uint64_t);
  }

 private:
  void note(const ReplyKey& key, ShardTime until);
  void add_to_bloom(std::uint64_t group);

  bool kept_;
  std::uint32_t count_ = 0;
  std::string bytes_;
  Bounds bounds_;
  ShardTime first_until_{};
  ShardTime last_until_{};
  std::uint64_t last_number_ = 0;
  std::vector<std::uint64_t> bloom_;  // of clients' groups, from the first append on; spares most searches
};

}  // namespace bloomery::node
