#pragma once

#include <string>

#include "cli/client/caller.hpp"
#include "cli/client/outcome.hpp"

namespace bloomery {

// A rebuild that this process has begun. It is abandoned with this object, unless it has ended.
class RebuildLease {
 public:
  RebuildLease(Caller& caller, std::string name, std::string id)
      : caller_(caller), name_(std::move(name)), id_(std::move(id)) {}
  RebuildLease(const RebuildLease&) = delete;
  RebuildLease& operator=(const RebuildLease&) = delete;
  ~RebuildLease();

  // Below the filter's path.
  [[nodiscard]] std::string add_route() const { return fmt::format("rebuilds/{}/add", id_); }

  // Renews the lease if that is due. Fails if the rebuild has ended, or a signal is held.
  Result<void> tend();

  // Gives the new description.
  Result<Json> commit(const Json& options);

  Result<void> abandon();

 private:
  [[nodiscard]] std::string path() const { return fmt::format("{}/rebuilds/{}", filter_path(name_), id_); }

  Caller& caller_;
  std::string name_;
  std::string id_;
  Instant renewed_at_ = boot_clock().now();
  bool ended_ = false;
};

}  // namespace bloomery
