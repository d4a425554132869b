#pragma once

#include "common/protocol/operation.hpp"

namespace bloomery::request {

// In name order.
struct List {
  std::string prefix;
  std::string after;
  std::uint32_t limit = 0;

  using Reply = response::Filters;
  static constexpr Traits traits{leader_only, read_only, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  static void needs(auto& /*need*/) {}
  Outcome serve(auto& leader) const { return leader.read_catalog(*this); }
  Response answer(const auto& catalog, const auto& stored) const {
    return list_filters(catalog, *this, stored);
  }
};

// The `limit` names of lowest scan_rank() from `from` on, and any that tie with the last.
struct Scan {
  std::uint64_t from = 0;
  std::uint32_t limit = 0;

  using Reply = response::Names;
  static constexpr Traits traits{leader_only, read_only, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  static void needs(auto& /*need*/) {}
  Outcome serve(auto& leader) const { return leader.read_catalog(*this); }
  Response answer(const auto& catalog, const auto& stored) const {
    return scan_names(catalog, *this, stored);
  }
};

}  // namespace bloomery::request
