#pragma once

#include <any>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "common/protocol/ids.hpp"
#include "common/wire/fields.hpp"
#include "common/wire/version.hpp"

// What a shard's log holds. All of it is stored and wire format: add at the end.
namespace bloomery::node {

// The command of an entry, encoded once for the journal and every follower. It is a message of one field,
// whose number tells the kind of command. Replication reads only the kinds that are named here.
class Payload {
 public:
  enum class Control : std::uint8_t {
    no_op = 1,         // opens an epoch, or lets time pass
    accept_loss = 22,  // opens an epoch whose leader may lack acknowledged writes (R20)
    close_loss = 24,   // that loss is dealt with; its own field 1 is the epoch
  };

  Payload() : Payload(Control::no_op) {}
  explicit Payload(Control kind) { codec::put_bytes(bytes_, static_cast<std::uint32_t>(kind), ""); }
  explicit Payload(std::string bytes) : bytes_(std::move(bytes)) {}

  [[nodiscard]] std::string_view encoded() const { return bytes_; }

  // Where the state machine keeps the decoded command until it is applied, so that none is decoded twice.
  // Once the entry is in a log, only that shard's thread may use it.
  [[nodiscard]] std::any& decoded() const { return decoded_; }

 private:
  std::string bytes_;
  mutable std::any decoded_;
};

// Memory that each replica sets aside before it acknowledges an entry (R7).
struct Reservation {
  std::uint64_t id = 0;
  std::uint64_t bytes = 0;
};

struct Entry {
  LogPosition position;
  ShardTime time{};
  Reservation memory;
  Payload payload;

  // The cluster's version when it was proposed, or 0 for version 1. Every replica applies it by that
  // version's rules, so that old and new ones stay alike (R21).
  ProtocolVersion version = 0;

  // By the leader's wall clock, for descriptions. 0 for version 1.
  UnixTime wall_time;
};

using EntryPtr = std::shared_ptr<const Entry>;

// About what it takes on disk and on the wire.
[[nodiscard]] inline std::uint64_t weight(const Entry& entry) {
  constexpr std::uint64_t overhead = 128;
  return overhead + entry.payload.encoded().size();
}

}  // namespace bloomery::node
