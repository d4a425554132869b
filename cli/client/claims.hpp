#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/client/caller.hpp"

// The routes of claims, as a ClaimCommand asks them.
namespace bloomery {

struct ClaimReply {
  std::vector<std::string> claims;  // granted, held or seen, for each key
  std::string lease;
};

// With a `lease`, renews its claims on the keys.
Result<ClaimReply> claim_keys(Caller& caller, const ClaimCommand& command,
                              std::span<const std::string_view> keys, const std::string& lease);

Result<void> release_keys(Caller& caller, const ClaimCommand& command, std::span<const std::string_view> keys,
                          const std::string& lease);

}  // namespace bloomery
