#pragma once

#include <filesystem>

#include "cli/flags/server_options.hpp"
#include "common/cluster/history.hpp"

// A node's copy of its cluster's History. Each fact is an empty file in the data directory, so none can be
// half written or taken back.
namespace bloomery {

[[nodiscard]] History read_history(const std::filesystem::path& data);

// A failure is only logged, since etcd and the other nodes have copies too.
void write_history(const std::filesystem::path& data, const History& history);

// Notes that `serve` has tokens, and refuses it if it had them and now has none.
[[nodiscard]] Result<void> keep_tokens(const ServeOptions& options);

}  // namespace bloomery
