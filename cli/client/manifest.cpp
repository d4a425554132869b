#include "cli/client/manifest.hpp"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <optional>

namespace bloomery::manifest {
namespace {

using Line = nlohmann::ordered_json;

constexpr std::uint64_t version = 2;
constexpr std::size_t name_hint_bytes = 40;

bool plain(unsigned char byte) {
  return std::isalnum(byte) != 0 || byte == '-' || byte == '_' || byte == '.';
}

// A fraction or a huge number would otherwise be cast.
std::uint64_t count_in(const Line& line, const char* field) {
  return line.at(field).get_ref<const Line::number_unsigned_t&>();
}

}  // namespace

std::string file_for(std::uint64_t number, std::string_view name) {
  std::string hint{name.substr(0, name_hint_bytes)};
  std::ranges::replace_if(hint, std::not_fn(plain), '_');
  return fmt::format("{:06}-{}.bloomery", number, hint);
}

std::string first_line(bool lacks_nothing) {
  return Line{{"bloomery_backup", lacks_nothing ? 1 : version}}.dump() + '\n';
}

std::string line_for(const Item& item) {
  if (!item.missing.empty()) {
    return Line{{"name", item.name}, {"missing", item.missing}}.dump(-1, ' ', false,
                                                                     Line::error_handler_t::replace) +
           '\n';
  }
  Line line{{"name", item.name}, {"file", item.file}, {"bytes", item.bytes}};
  if (!item.expires_at.empty()) line["expires_at"] = item.expires_at;
  return line.dump() + '\n';
}

std::string last_line(std::uint64_t filters) { return Line{{"filters", filters}}.dump() + '\n'; }

Result<std::uint64_t> read(std::istream& in, const std::function<Result<void>(const Item&)>& visit) {
  bool begun = false;
  std::optional<std::uint64_t> listed;
  std::uint64_t items = 0;
  std::uint64_t number = 0;
  const auto damaged = [&number] {
    return fail(ErrorCode::invalid_request, "{} is damaged at line {}", file_name, number);
  };
  for (std::string text; std::getline(in, text);) {
    ++number;
    if (text.find_first_not_of(" \t\r") == std::string::npos) continue;
    Item item;
    try {
      const Line line = Line::parse(text);
      if (!std::exchange(begun, true)) {
        const std::uint64_t found = count_in(line, "bloomery_backup");
        if (found >= 1 && found <= version) continue;
        return fail(ErrorCode::invalid_request,
                    "the backup has version {}, and this Bloomery reads up to version {}", found, version);
      }
      if (listed) return damaged();
      if (line.contains("filters")) {
        listed = count_in(line, "filters");
        continue;
      }
      item = {.name = line.at("name"), .missing = line.value("missing", "")};
      if (item.missing.empty()) {
        item = {item.name, line.at("file"), count_in(line, "bytes"), line.value("expires_at", "")};
        if (!std::ranges::all_of(item.file, plain) || !item.file.ends_with(".bloomery")) return damaged();
      }
    } catch (const Line::exception&) {
      return damaged();
    }
    if (const Result<void> visited = visit(item); !visited) return fail(visited.error());
    ++items;
  }
  if (listed != items) {
    return fail(ErrorCode::invalid_request, "{} is incomplete: its last line does not count its {} filters",
                file_name, items);
  }
  return items;
}

}  // namespace bloomery::manifest
