#pragma once

#include "common/protocol/catalog_write.hpp"

// To the records_shard.
namespace bloomery::request {

struct ReadRecords {
  RecordKind kind{};
  std::uint64_t known_version = 0;  // if it is still this one, the reply has no values

  using Reply = response::Records;
  static constexpr Traits traits{leader_only, read_only, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  static void needs(auto& /*need*/) {}

  Outcome serve(auto& leader) const {
    const auto& records = leader.shard().records();
    if (records.digest() == known_version) return Reply{known_version};
    return Reply{records.digest(), records.of(kind)};
  }
};

// Fails with precondition_failed, or with too_large if the kind has all the records that it may.
struct WriteRecord {
  RecordKey key;
  std::optional<std::string> value;    // empty: erase it
  std::optional<std::string> only_if;  // it has this value now; "" stands for no record

  using Reply = response::RecordWritten;
  static constexpr Traits traits{leader_only, client_write, ticketed, small, refused_in_loss};

  [[nodiscard]] bool valid() const {
    return key.name.size() <= limits::name_bytes && (!value || value->size() <= limits::record_bytes);
  }
  static void needs(auto& /*need*/) {}
  Outcome serve(auto& leader) const { return propose_unless_known(leader, *this); }

  [[nodiscard]] Outcome precheck(const auto& shard, const Ticket& ticket, ShardTime now) const {
    if (Outcome known = shard.catalog_replies().recall(ticket, now)) return known;
    const auto& records = shard.records();
    const auto held = records.all().find(key);
    const bool exists = held != records.all().end();
    if (only_if && *only_if != (exists ? held->second : ""))
      return make_error(ErrorCode::precondition_failed, "it was changed meanwhile");
    if (!value || exists || records.of(key.kind).size() < limits::records) return std::nullopt;
    return make_error(ErrorCode::too_large,
                      "there are {} already, and there can be no more; delete one first", limits::records);
  }

  Response apply(auto& shard, const Ticket& /*ticket*/) const {
    return Reply{shard.records().write(key, value)};
  }
};

}  // namespace bloomery::request
