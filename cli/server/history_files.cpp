#include "cli/server/history_files.hpp"

#include <spdlog/spdlog.h>

#include <string>
#include <system_error>

#include "common/base/quote.hpp"
#include "node/storage/directory/folder.hpp"

namespace bloomery {
namespace {

constexpr const char* tokens_file = "cluster-had-tokens";
constexpr const char* secret_file = "cluster-had-secret";

std::string version_file(ProtocolVersion version) { return fmt::format("cluster-version-{}", version); }

}  // namespace

History read_history(const std::filesystem::path& data) {
  const auto has = [&data](const std::string& name) {
    std::error_code unreadable;
    return std::filesystem::exists(data / name, unreadable);
  };
  History history{.had_tokens = has(tokens_file), .had_secret = has(secret_file)};
  while (has(version_file(history.version + 1))) ++history.version;
  return history;
}

void write_history(const std::filesystem::path& data, const History& history) {
  try {
    const node::Folder folder{data};
    const auto make = [&folder](const std::string& name) {
      if (!folder.has(name)) folder.write(name, "");
    };
    for (ProtocolVersion version = oldest_version + 1; version <= history.version; ++version) {
      make(version_file(version));
    }
    if (history.had_tokens) make(tokens_file);
    if (history.had_secret) make(secret_file);
  } catch (const std::system_error& error) {
    spdlog::warn("cannot note the cluster's history in {}: {}", quote(data.string()), error.what());
  }
}

Result<void> keep_tokens(const ServeOptions& options) {
  const Security& security = options.security;
  if (security.has_token()) write_history(options.data, {.had_tokens = true});
  if (security.has_token() || security.allow_anonymous || !read_history(options.data).had_tokens) return {};
  return fail(
      ErrorCode::precondition_failed,
      "the data in {} has been served with tokens; give --token, or --allow-anonymous to let anyone in",
      quote(options.data.string()));
}

}  // namespace bloomery
