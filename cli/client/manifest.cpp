#include "cli/client/manifest.hpp"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <optional>

namespace bloomery::manifest {
namespace {

constexpr std::uint64_t version = 3;
constexpr std::size_t name_hint_bytes = 40;

bool plain(unsigned char byte) {
  return std::isalnum(byte) != 0 || byte == '-' || byte == '_' || byte == '.';
}

// A fraction or a huge number would otherwise be cast.
std::uint64_t count_in(const Line& line, const char* field) {
  return line.at(field).get_ref<const Line::number_unsigned_t&>();
}

Item item_in(const Line& line) {
  Item item{.name = line.at("name"), .missing = line.value("missing", "")};
  if (!item.missing.empty()) return item;
  item.file = line.at("file");
  item.bytes = count_in(line, "bytes");
  item.times = times_in(line);
  if (item.is_packed()) {
    item.offset = count_in(line, "offset");
    item.checksum = line.at("checksum");
  }
  return item;
}

bool is_sound(const Item& item) {
  if (!item.missing.empty()) return true;
  if (item.is_packed()) return item.bytes <= most_packed_bytes;
  return std::ranges::all_of(item.file, plain) && item.file.ends_with(".bloomery");
}

// Settings are flat, and what is nested without bound could not be copied.
bool is_template(const Line& one) {
  return one.is_object() && one.contains("prefix") && one.at("prefix").is_string() &&
         std::all_of(one.begin(), one.end(), [](const Line& value) { return value.is_primitive(); });
}

}  // namespace

Times times_in(const Line& fields) {
  const auto has = [&fields](const char* field) {
    return fields.contains(field) && !fields.at(field).is_null();
  };
  const auto text = [&](const char* field) { return has(field) ? fields.at(field).get<std::string>() : ""; };
  return {text("expires_at"), has("idle_seconds") ? count_in(fields, "idle_seconds") : 0, text("created_at"),
          text("last_add_at")};
}

void put_times(Line& fields, const Times& times) {
  if (!times.expires_at.empty()) fields["expires_at"] = times.expires_at;
  if (times.idle_seconds != 0) fields["idle_seconds"] = times.idle_seconds;
  if (!times.created_at.empty()) fields["created_at"] = times.created_at;
  if (!times.last_add_at.empty()) fields["last_add_at"] = times.last_add_at;
}

std::string file_for(std::uint64_t number, std::string_view name) {
  std::string hint{name.substr(0, name_hint_bytes)};
  std::ranges::replace_if(hint, std::not_fn(plain), '_');
  return fmt::format("{:06}-{}.bloomery", number, hint);
}

std::string first_line(bool lacks_nothing, bool has_pack, const Line& templates) {
  const std::uint64_t unpacked = lacks_nothing ? 1 : 2;
  Line line{{"bloomery_backup", has_pack ? version : unpacked}};
  if (!templates.empty()) line["templates"] = templates;
  return line.dump() + '\n';
}

std::string line_for(const Item& item) {
  if (!item.missing.empty()) {
    return Line{{"name", item.name}, {"missing", item.missing}}.dump(-1, ' ', false,
                                                                     Line::error_handler_t::replace) +
           '\n';
  }
  Line line{{"name", item.name}, {"file", item.file}, {"bytes", item.bytes}};
  if (item.is_packed()) {
    line["offset"] = item.offset;
    line["checksum"] = item.checksum;
  }
  put_times(line, item.times);
  return line.dump() + '\n';
}

std::string last_line(std::uint64_t filters) { return Line{{"filters", filters}}.dump() + '\n'; }

Result<Summary> read(std::istream& in, const std::function<Result<void>(const Item&)>& visit) {
  bool begun = false;
  std::optional<std::uint64_t> listed;
  Summary summary;
  std::uint64_t& items = summary.items;
  std::uint64_t number = 0;
  const auto damaged = [&number] {
    return fail(ErrorCode::invalid_request, "{} is damaged at line {}", file_name, number);
  };
  for (std::string text; std::getline(in, text);) {
    ++number;
    if (text.find_first_not_of(" \t\r") == std::string::npos) continue;
    Item item;
    try {
      Line line = Line::parse(text);
      if (!std::exchange(begun, true)) {
        const std::uint64_t found = count_in(line, "bloomery_backup");
        if (found < 1 || found > version) {
          return fail(ErrorCode::invalid_request,
                      "the backup has version {}, and this Bloomery reads up to version {}", found, version);
        }
        Line& templates = summary.templates;
        if (line.contains("templates")) templates = std::move(line.at("templates"));
        if (!templates.is_array() || !std::all_of(templates.begin(), templates.end(), is_template))
          return damaged();
        continue;
      }
      if (listed) return damaged();
      if (line.contains("filters")) {
        listed = count_in(line, "filters");
        continue;
      }
      item = item_in(line);
      if (!is_sound(item)) return damaged();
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
  return summary;
}

}  // namespace bloomery::manifest
