#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/net/address.hpp"

namespace bloomery {

enum class ClusterAction : std::uint8_t { status, drain, undrain, remove, verify, recover };

struct ClusterCommand {
  ClusterAction action{};
  std::string node;  // for drain, undrain and remove
  Address router;    // from --url
  bool json = false;
  bool wait = true;
  bool force = false;                     // for recover
  std::optional<std::uint32_t> replicas;  // for recover
};

}  // namespace bloomery
