#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/client/outcome.hpp"
#include "cli/client/router_client.hpp"
#include "common/filter/include/bloomery/filter_types.hpp"

// Filters on their way between a router and files, as a TransferCommand asks.
namespace bloomery {

[[nodiscard]] inline filter::FileFormat format_of(const TransferCommand& command) {
  return command.guava ? filter::FileFormat::guava : filter::FileFormat::bloomery;
}

// A merge is answered only at its end.
constexpr Duration merge_timeout = 1h;

struct ExportedFile {
  std::uint64_t bytes = 0;
  std::uint64_t version = 0;
};

// Checks the bytes as they pass, though Guava's format has no checksum. Gives none for a 304.
Result<std::optional<ExportedFile>> receive_export(RouterClient& client, const TransferCommand& command,
                                                   const std::string& name,
                                                   const std::vector<RouterHeader>& conditions,
                                                   const RouterClient::Sink& sink);

// Receives the export, and commits the file. With no `id`, it takes whichever filter has the name.
Result<ExportedFile> download_filter(RouterClient& client, const TransferCommand& command,
                                     const std::string& name, const std::string& id, OutputFile& file);

Result<Outcome> export_one(RouterClient& client, const TransferCommand& command);

// `info --file`, which asks no router.
Result<Outcome> describe_export(RouterClient& client, const TransferCommand& command);

// Gives the filter's description.
Result<Json> upload_filter(RouterClient& client, const TransferCommand& command, const std::string& name,
                           InputFile& file);
Result<Json> upload_filter(RouterClient& client, const TransferCommand& command, const std::string& name,
                           const RouterClient::Source& source);

// How much the import that gave this description aged a rolling filter, such as "29d 2h". Empty if not at
// all.
[[nodiscard]] std::string age_text(const Json& description);

// A backup or a restore of up to so many filters prints a line for each, and such a backup has a file for
// each.
constexpr std::size_t few_filters = 100;

// Saves every filter that it can, also one that is renamed or replaced meanwhile. The others are named in the
// manifest and in the outcome, which then is a failure.
Result<Outcome> back_up(RouterClient& client, const TransferCommand& command);

[[nodiscard]] bool holds_unfinished_backup(const std::filesystem::path& folder);

// Succeeds only if every filter that was asked for has the backup's keys under its own name, or was to be
// skipped. It goes on past the others, and names them.
Result<Outcome> restore_backup(RouterClient& client, const TransferCommand& command);

}  // namespace bloomery
