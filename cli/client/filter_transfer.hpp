#pragma once

#include <cstdint>
#include <string>

#include "cli/client/files.hpp"
#include "cli/client/outcome.hpp"
#include "cli/client/router_client.hpp"

// One filter on its way between a router and a file.
namespace bloomery {

struct Download {
  std::string name;
  std::string id;  // empty: whichever filter has the name
  bool guava = false;
};

// Checks the bytes as they pass, commits the file, and gives its size. Guava's format has no checksum.
Result<std::uint64_t> download_filter(RouterClient& client, const Download& download, OutputFile& file);

struct Upload {
  std::string name;
  bool overwrite = false;
  bool guava = false;
  bool ages = true;
};

// Gives the filter's description.
Result<Json> upload_filter(RouterClient& client, const Upload& upload, InputFile& file);

// How much the import that gave this description aged a rolling filter, such as "29d 2h". Empty if not at
// all.
[[nodiscard]] std::string age_text(const Json& description);

}  // namespace bloomery
