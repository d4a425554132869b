#pragma once

#include <cstdint>
#include <functional>
#include <istream>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "common/base/error.hpp"

// A backup's list of filters, described in docs/formats.md: a line of JSON for each, between two others.
namespace bloomery::manifest {

constexpr std::string_view file_name = "manifest.jsonl";

constexpr std::string_view pack_name = "small-filters.pack";
constexpr std::uint64_t most_packed_bytes = std::uint64_t{4} << 20U;  // of one file in the pack

using Line = nlohmann::ordered_json;

// What a filter has that its export file lacks, as the API writes it. Each is empty or 0 for none.
struct Times {
  std::string expires_at;
  std::uint64_t idle_seconds = 0;
  std::string created_at;
  std::string last_add_at;
};

// From and into an object with the API's fields. The first throws if one has the wrong type.
[[nodiscard]] Times times_in(const Line& fields);
void put_times(Line& fields, const Times& times);

struct Item {
  std::string name;
  std::string file;  // in the backup's folder
  std::uint64_t bytes = 0;
  std::uint64_t offset = 0;  // these two only in the pack
  std::string checksum;
  Times times;

  // Why the backup lacks this filter, which then has no file. With no name, it may lack any.
  std::string missing;

  [[nodiscard]] bool is_packed() const { return file == pack_name; }
};

// Safe as a path and unique on any file system, whatever the filter's name.
[[nodiscard]] std::string file_for(std::uint64_t number, std::string_view name);

// It has the oldest version that can hold the backup, so that older releases restore what they can read.
[[nodiscard]] std::string first_line(bool lacks_nothing, bool has_pack, const Line& templates);
[[nodiscard]] std::string line_for(const Item& item);
[[nodiscard]] std::string last_line(std::uint64_t filters);

struct Summary {
  std::uint64_t items = 0;
  Line templates = Line::array();  // objects, each with a `prefix`
};

// Stops at the first error, which may be `visit`'s.
Result<Summary> read(std::istream& in, const std::function<Result<void>(const Item&)>& visit);

}  // namespace bloomery::manifest
