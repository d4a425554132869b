#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/time.hpp"

namespace bloomery::node {

// What is wrong with a data directory, and what giving up the damaged parts comes to (R20).
struct Diagnosis {
  std::vector<std::string> damage;    // empty if it is sound
  std::set<std::string> hurt;         // the filters that may have lost keys
  std::set<std::string> gone;         // those whose settings are lost, and all their keys with them
  bool others_may_be_gone = false;    // whose names are lost too
  bool records_may_be_stale = false;  // the cluster's, such as templates
  std::size_t unhurt = 0;
  bool of_a_node = false;  // then no filter is listed: its peers have them

  std::vector<std::string> set_aside;  // by a repair
};

// The directory's process must be stopped. Unless the loss is accepted, nothing is changed. If it is, a
// damaged directory is built anew from all that can be read, and the old databases are kept beside the new
// ones. A crash leaves it as it was, or repaired.
[[nodiscard]] Result<Diagnosis> repair(const std::filesystem::path& path,
                                       std::optional<UnixTime> accepted_at);

}  // namespace bloomery::node
