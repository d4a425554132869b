#pragma once

#include <cstdint>
#include <functional>
#include <istream>
#include <string>
#include <string_view>

#include "common/base/error.hpp"

// A backup's list of filters, described in docs/formats.md: a line of JSON for each, between two others.
namespace bloomery::manifest {

constexpr std::string_view file_name = "manifest.jsonl";

struct Item {
  std::string name;
  std::string file;  // in the backup's folder
  std::uint64_t bytes = 0;
  std::string expires_at;  // as the API writes it; empty for never

  // Why the backup lacks this filter, which then has no file. With no name, it may lack any.
  std::string missing;
};

// Safe as a path and unique on any file system, whatever the filter's name.
[[nodiscard]] std::string file_for(std::uint64_t number, std::string_view name);

// A backup that lacks nothing keeps version 1, which every release reads.
[[nodiscard]] std::string first_line(bool lacks_nothing);
[[nodiscard]] std::string line_for(const Item& item);
[[nodiscard]] std::string last_line(std::uint64_t filters);

// Stops at the first error, which may be `visit`'s. Gives the number of items.
Result<std::uint64_t> read(std::istream& in, const std::function<Result<void>(const Item&)>& visit);

}  // namespace bloomery::manifest
