#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/client/manifest.hpp"
#include "cli/client/outcome.hpp"
#include "cli/client/router_client.hpp"

namespace bloomery {

// An export file, and the filter that it is to become.
struct Upload {
  std::string name;
  manifest::Times times;
  std::uint64_t bytes = 0;
  std::string contents;        // of a small file
  std::filesystem::path path;  // of any other
};

// Imports many filters in one request, or one after another if the router is of the first release.
class Uploader {
 public:
  Uploader(RouterClient& client, const TransferCommand& command) : client_(client), command_(command) {}

  // Gives for each its `id` and `aged_seconds`, or its error. It waits a while for a server that is
  // overloaded. There may be up to limits::request_filters of them.
  std::vector<Result<Json>> send(std::span<const Upload> uploads);

 private:
  Result<Json> post(const std::vector<const Upload*>& uploads);
  Result<Json> send_to_first_release(const Upload& upload);

  RouterClient& client_;
  const TransferCommand& command_;
  std::optional<bool> takes_many_;
};

}  // namespace bloomery
