#pragma once

#include <list>
#include <memory>
#include <string>

#include "router/service/catalog_requests.hpp"

namespace bloomery {

// The imports under way. Each loads one piece at a time. Their home shards are told that they are alive, and
// when one is let go unfinished.
class Imports {
 public:
  // `timeout` is for each step.
  Imports(const Clock& clock, ShardClient& client, Directory& directory, CatalogRequests& catalog,
          Duration timeout)
      : clock_(clock), client_(client), directory_(directory), catalog_(catalog), timeout_(timeout) {}

  [[nodiscard]] std::shared_ptr<Import> begin(const FilterTarget& target, const ImportOptions& options);
  void on_tick();

 private:
  class Job;

  // An import that its home shard has begun.
  struct Staged {
    std::weak_ptr<Job> job;
    Descriptor filter;
    Instant kept_at;
  };

  [[nodiscard]] Instant deadline() const { return clock_.now() + timeout_; }
  void end(const Descriptor& filter, bool whole, ShardClient::Callback done);

  const Clock& clock_;
  ShardClient& client_;
  Directory& directory_;
  CatalogRequests& catalog_;
  Duration timeout_;
  std::list<Staged> staged_;
};

}  // namespace bloomery
