#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>

#include "common/base/limits.hpp"
#include "router/cluster/cluster_requests.hpp"
#include "router/service/catalog_requests.hpp"
#include "router/service/directory.hpp"
#include "router/service/filter_service.hpp"
#include "router/service/imports.hpp"
#include "router/service/key_requests.hpp"
#include "router/service/pace.hpp"

namespace bloomery {

// The FilterService over a cluster's shards. Like its ShardClient it has no socket or thread inside and
// belongs to one event loop. Its owner ticks both and gives views to both, the client first, and does not use
// the client once the router is gone.
class Router final : public FilterService {
 public:
  struct Options {
    Duration request_timeout = 10s;  // for a whole operation, with its lookups and retries
    std::size_t keys_in_flight = 4 * limits::request_keys;
    std::size_t cached_filters = 32768;
    std::uint32_t piece_pages = 16;  // that an export or a merge reads in one step
  };

  // `seed` is random, and gives the seeds of new filters.
  Router(const Clock& clock, ShardClient& client, Options options, std::uint64_t seed);
  Router(const Router&) = delete;
  Router& operator=(const Router&) = delete;

  void on_view(SharedView view);
  void on_tick();  // every 20 ms or so

  // Ends ready(). Requests are still served.
  void begin_shutdown();

  void create(const FilterTarget& target, const Settings& settings, IdempotencyId id,
              Done<Creation> done) override;
  void describe(const FilterTarget& target, Done<Description> done) override;
  void list(const std::string& prefix, const std::string& after, std::uint32_t limit,
            Done<FilterPage> done) override;
  void find(const std::string& name, Done<Descriptor> done) override;
  void count(Done<std::uint64_t> done) override;
  void scan(std::uint64_t cursor, std::uint32_t limit, Done<NamePage> done) override;
  void set_expiry(const FilterTarget& target, const ExpiryChange& change, IdempotencyId id,
                  Done<bool> done) override;
  void drop(const FilterTarget& target, IdempotencyId id, Done<void> done) override;
  void replace(const FilterTarget& target, const FilterTarget& from, IdempotencyId id,
               Done<Description> done) override;
  void rename(const FilterTarget& target, const FilterTarget& from, IdempotencyId id,
              Done<Description> done) override;
  void merge(const FilterTarget& target, const FilterTarget& from, IdempotencyId id,
             Done<Description> done) override;
  void begin_export(const FilterTarget& target, filter::FileFormat format,
                    Done<std::shared_ptr<Export>> done) override;
  [[nodiscard]] std::shared_ptr<Import> begin_import(const FilterTarget& target,
                                                     const ImportOptions& options) override;
  void add(const FilterTarget& target, Keys keys, IdempotencyId id,
           std::function<void(Additions)> done) override;
  void remove(const FilterTarget& target, Keys keys, IdempotencyId id,
              std::function<void(Additions)> done) override;
  void check(const FilterTarget& target, Keys keys, Done<std::vector<filter::Answer>> done) override;

  [[nodiscard]] SharedView view() const override { return directory_.view(); }
  [[nodiscard]] bool ready() const override;
  [[nodiscard]] ClusterRequests* cluster() override { return &cluster_; }

 private:
  [[nodiscard]] Instant deadline() const { return clock_.now() + options_.request_timeout; }

  // Runs `operation(give_up_at, done)` once the cluster is founded.
  template <class T, class Operation>
  void when_founded(Done<T> done, Operation operation);

  void create_as(Descriptor wanted, const Precondition& precondition, const Settings& settings,
                 IdempotencyId id, Done<Creation> done);
  [[nodiscard]] Pace pace() const {
    return {directory_.shards(), options_.piece_pages, options_.request_timeout};
  }
  void greet_shards();

  const Clock& clock_;
  ShardClient& client_;
  Options options_;
  std::mt19937_64 random_;
  Directory directory_;
  CatalogRequests catalog_;
  KeyRequests keys_;
  Imports imports_;
  ClusterRequests cluster_;
  std::optional<Instant> ready_by_;  // set when the first map of the shards arrives
  std::uint32_t unreached_shards_ = 0;
  bool shutting_down_ = false;
};

}  // namespace bloomery
