#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "cli/client/outcome.hpp"
#include "cli/client/router_client.hpp"

// Filters on their way between a router and files, as a TransferCommand asks.
namespace bloomery {

// Checks the bytes as they pass, commits the file, and gives its size. Guava's format has no checksum. With
// no `id`, it takes whichever filter has the name.
Result<std::uint64_t> download_filter(RouterClient& client, const TransferCommand& command,
                                      const std::string& name, const std::string& id, OutputFile& file);

// Gives the filter's description.
Result<Json> upload_filter(RouterClient& client, const TransferCommand& command, const std::string& name,
                           InputFile& file);

// How much the import that gave this description aged a rolling filter, such as "29d 2h". Empty if not at
// all.
[[nodiscard]] std::string age_text(const Json& description);

// Saves every filter that it can, also one that is renamed or replaced meanwhile. The others are named in the
// manifest and in the outcome, which then is a failure.
Result<Outcome> back_up(RouterClient& client, const TransferCommand& command);

[[nodiscard]] bool holds_unfinished_backup(const std::filesystem::path& folder);

// Succeeds only if every filter that was asked for has the backup's keys under its own name, or was to be
// skipped. It goes on past the others, and names them.
Result<Outcome> restore_backup(RouterClient& client, const TransferCommand& command);

}  // namespace bloomery
