#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "router/service/transfer/imports.hpp"

namespace bloomery {

struct Arrival {
  Descriptor descriptor;
  std::chrono::milliseconds aged{};
};

// Imports files that are held whole. The small filters of one shard share a call and a log entry, with no
// staging; any other goes as an Import, as all do while the cluster's version is 1. Each fares as it would
// alone.
class BulkImport : public std::enable_shared_from_this<BulkImport> {
 public:
  BulkImport(ShardCalls& shards, Imports& imports, bool overwrite, Access access)
      : shards_(shards), imports_(imports), overwrite_(overwrite), access_(std::move(access)) {}

  // Only gathers it. `done` is called at once for a bad file, and else before that of the next flush().
  void add(std::string name, ImportOptions options, std::string file, Done<Arrival> done);

  [[nodiscard]] bool is_full() const { return full_; }

  // One at a time, and nothing may be added meanwhile.
  void flush(const std::function<void()>& done);

 private:
  struct File {
    std::string name;
    ImportOptions options;
    std::string bytes;
    Done<Arrival> done;
    Arrival arrival;
  };

  struct Parcel {
    request::ImportFilters request;
    std::vector<File> files;
    std::uint64_t bytes = 0;  // in the shard's memory
  };

  void send_parcels(const Done<void>& done);
  void take_reply(std::vector<File>& files, const Result<response::ImportedFilters>& reply);
  void stage_next(const std::function<void()>& done);

  ShardCalls& shards_;
  Imports& imports_;
  bool overwrite_;
  Access access_;
  std::map<ShardId, Parcel> parcels_;
  std::deque<File> apart_;
  std::uint64_t weight_ = 0;
  std::uint64_t bytes_ = 0;
  bool full_ = false;
};

// An import that holds the beginning of its file, and so can take a small one in a single step.
[[nodiscard]] std::shared_ptr<Import> begin_import(ShardCalls& shards, Imports& imports,
                                                   CatalogRequests& catalog, const FilterTarget& target,
                                                   const ImportOptions& options,
                                                   const RequestContext& context);

}  // namespace bloomery
