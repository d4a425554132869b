#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "router/service/catalog/list_requests.hpp"

namespace bloomery {

struct ExportedFilter {
  Descriptor descriptor;            // with the time of its last add
  std::optional<std::string> file;  // none if it needs an export of its own, which also tells why it may fail
};

// The filters of a list, with the export files of the small ones. Each file holds every key that was
// acknowledged before this began. It needs version 2.
class BulkExport : public std::enable_shared_from_this<BulkExport> {
 public:
  // Of the first `limit` names after `after`.
  BulkExport(ShardCalls& shards, ListRequests& lists, std::string prefix, std::string after,
             std::uint64_t limit, Access access)
      : shards_(shards),
        lists_(lists),
        prefix_(std::move(prefix)),
        after_(std::move(after)),
        left_(limit),
        access_(std::move(access)) {}

  // Some more filters, in no order, or none after the last. One call at a time, and none after an error.
  void read(const Done<std::vector<ExportedFilter>>& done);

  // At the end: the last name, if more follow it.
  [[nodiscard]] std::optional<std::string> next() const {
    return more_ ? std::optional{after_} : std::nullopt;
  }

 private:
  using Group = std::vector<Descriptor>;  // of one shard, for one call

  void take_page(FilterPage page);
  void read_groups(const Done<std::vector<ExportedFilter>>& done);
  void take_reply(Group group, Result<response::ExportedFilters> reply);

  ShardCalls& shards_;
  ListRequests& lists_;
  std::string prefix_;
  std::string after_;
  std::uint64_t left_;
  Access access_;
  bool more_ = true;
  std::deque<Group> unread_;
  std::vector<ExportedFilter> ready_;
};

}  // namespace bloomery
