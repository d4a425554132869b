#pragma once

#include <chrono>
#include <list>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "common/filter/core/export_file.hpp"
#include "router/service/catalog/catalog_requests.hpp"
#include "router/service/transfer/followed_filter.hpp"

namespace bloomery {

struct ImportOptions {
  filter::FileFormat format = filter::FileFormat::bloomery;
  bool overwrite = false;  // replace a filter that has the name
  bool age = true;         // count the time since the export against a rolling filter's window
  std::uint32_t idle_seconds = 0;
  std::optional<UnixTime> expires_at;
  std::optional<UnixTime> created_at;  // these two are lost while the cluster's version is 1
  std::optional<UnixTime> last_add_at;
};

// The filter that a file with this header makes, but for its expiry and where it lies.
[[nodiscard]] Result<Descriptor> descriptor_to_import(const std::string& name,
                                                      const filter::ExportHeader& header,
                                                      const ImportOptions& options);

// What a partition with these layers takes.
[[nodiscard]] std::uint64_t bytes_of(std::span<const filter::LayerState> layers);

// The splits of that filter, with the shards of their halves.
[[nodiscard]] std::vector<Split> splits_of(const filter::ExportHeader& header, ShardId home,
                                           std::uint32_t shards);

// An export file on its way into a filter, which appears only when finish() succeeds. One call at a time, and
// none after an error. An error, or letting go of it unfinished, undoes all that it did.
class Import {
 public:
  virtual ~Import() = default;

  // `bytes` must stay valid until the callback.
  virtual void write(std::string_view bytes, Done<void> done) = 0;
  virtual void finish(Done<Description> done) = 0;

  // How much of a rolling filter's time it has let pass.
  [[nodiscard]] virtual std::chrono::milliseconds aged() const = 0;
};

// The imports under way. Each loads a few pieces at a time, and has the whole timeout for each call. Their
// home shards are told that they are alive, and when one is let go unfinished.
class Imports {
 public:
  Imports(const TransferTools& tools, CatalogRequests& catalog) : tools_(tools), catalog_(catalog) {}

  [[nodiscard]] std::shared_ptr<Import> begin(const FilterTarget& target, const ImportOptions& options,
                                              const RequestContext& context);
  void on_tick();

 private:
  class Job;

  // An import that its home shard has begun.
  struct Staged {
    std::weak_ptr<Job> job;
    Descriptor filter;
    Instant kept_at;
  };

  void end(const Descriptor& filter, bool whole, Done<response::Created> done);

  TransferTools tools_;
  CatalogRequests& catalog_;
  std::list<Staged> staged_;
};

}  // namespace bloomery
