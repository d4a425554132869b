#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "common/cluster/etcd/mirror.hpp"

namespace bloomery::etcd {

// Keeps a node's presence key in etcd, on a lease, and makes both anew whenever they are lost.
class Presence {
 public:
  Presence(Gateway& gateway, Mirror& mirror, std::chrono::seconds ttl)
      : gateway_(gateway), mirror_(mirror), ttl_(ttl) {}

  // With the cluster's history, as the mirror knows it.
  void announce(const Member& member, ClusterId cluster, std::vector<std::uint32_t> secret_hints);

  // Tells every process of a rollback that they have no other way to see (R13).
  void announce_ahead(NewerRecord newer);

  void announce_slow(bool slow);

  void withdraw(std::function<void()> done);
  void tick();

  // Whether the mirror holds this very process's announcement.
  [[nodiscard]] bool shown() const;

  [[nodiscard]] std::chrono::seconds ttl() const { return ttl_; }

  // Why the last attempt failed, if it did.
  [[nodiscard]] const std::optional<Error>& trouble() const { return trouble_; }

 private:
  void change_to(const Announcement& announcement);
  void renew();
  void on_lease(const Result<LeaseId>& lease);
  void end_round(std::optional<Error> trouble);

  Gateway& gateway_;
  Mirror& mirror_;
  std::chrono::seconds ttl_;
  std::optional<Announcement> announcement_;
  LeaseId lease_ = 0;
  bool busy_ = false;
  Instant next_round_;
  std::optional<Error> trouble_;
};

}  // namespace bloomery::etcd
