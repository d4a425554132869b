#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/client/uploader.hpp"
#include "cli/migrate/redis/dump.hpp"
#include "cli/migrate/summary.hpp"

namespace bloomery::migrate {

// Brings dumps into Bloomery. It never overwrites or drops a filter but its own temporary ones, and never
// makes an expiry earlier.
class Destination {
 public:
  explicit Destination(const MigrateCommand& command);

  // Fails unless the router takes such filters from this client.
  Result<void> open();

  // For dumps that are whole. It is quickest if their names are neighbours.
  std::vector<Result<Fate>> take_together(std::span<Dump> dumps);

  // For one that has begun.
  Result<Fate> take_streamed(Dump& dump);

  // Fails if no router answers any more.
  Result<void> check_router();

 private:
  // A filter that has a dump's name.
  struct Existing {
    std::string id;
    bool has_keys = false;  // all of the dump's
    Fate fate;              // if it has them
  };

  // A whole dump on its way.
  struct Job {
    Dump* dump = nullptr;
    Result<Fate>* fate = nullptr;
    bool settled = false;
    std::string id;  // of the filter that has its name
  };

  // These two remove the jobs that they settle. The first only saves time, and gives up if it does not.
  void settle_unchanged(std::vector<Job>& jobs);
  void copy_new(std::vector<Job>& jobs);
  void merge_together(const std::vector<Job>& jobs);

  Result<Existing> examine(RouterClient& client, Dump& dump) const;
  static Result<Fate> merge(RouterClient& client, const Dump& dump, const std::string& id,
                            const std::string& from);
  Result<Json> upload(const std::string& name, Dump& dump, std::chrono::seconds idle);
  static Result<void> set_expiry(RouterClient& client, const Dump& dump, const std::string& id);

  // Calls `work` for each number below `count`, on several threads that each have a client of their own.
  void in_parallel(std::size_t count, const std::function<void(RouterClient&, std::size_t)>& work);

  [[nodiscard]] bool expires_sooner(const std::string& expires_at, const Dump& dump) const;
  [[nodiscard]] UnixTime by_its_clock(Instant time) const;
  [[nodiscard]] std::string temporary_name();
  void drop_temporaries();

  const MigrateCommand& command_;
  TransferCommand transfer_;  // which does not overwrite
  std::deque<RouterClient> clients_;
  RouterClient& client_;
  Uploader uploader_;
  std::string temporary_prefix_;
  std::uint64_t temporaries_ = 0;

  // Its wall clock read this or less at that instant.
  UnixTime its_time_;
  Instant our_time_;
};

}  // namespace bloomery::migrate
