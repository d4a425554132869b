#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "common/base/time.hpp"
#include "common/cluster/cluster_view.hpp"

// When a member that is down has its shards given to others, and when it gets them back (R29).
namespace bloomery {

// Why no member that is down can be declared absent now.
enum class Hindrance : std::uint8_t {
  old_version,  // R21
  one_replica,  // there is nothing to copy from
  minority,     // half of the members or more are down: more likely an outage than a loss
  no_spare,
};

[[nodiscard]] std::optional<Hindrance> hindrance_to_replacing(const ClusterView& view);

// One node's watch over all members. Every node keeps one, and the first whose patience ends records it.
class AbsenceWatch {
 public:
  struct Change {
    NodeId node = 0;
    bool absent = false;

    bool operator==(const Change&) const = default;
  };

  // With no `replace_after` it declares nobody absent, but still welcomes those that return.
  explicit AbsenceWatch(std::optional<Duration> replace_after);

  // Call it several times a second, and only while `view` is known to be current: time between calls that
  // are further apart counts for nothing. It gives a change again until the view shows it.
  [[nodiscard]] std::optional<Change> observe(const ClusterView& view, Instant now);

 private:
  struct Watched {
    Duration down{};  // in all, since it last ran steadily
    Duration up{};    // without a break
  };

  void count(const ClusterView& view, Duration elapsed);

  std::optional<Duration> replace_after_;
  Duration steady_after_;
  Instant observed_at_;
  std::map<NodeId, Watched> watched_;
};

}  // namespace bloomery
