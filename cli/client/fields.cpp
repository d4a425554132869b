#include "cli/client/fields.hpp"

#include "cli/client/progress.hpp"

namespace bloomery {

std::string unquoted(const Json& value) {
  return value.is_string() ? value.get<std::string>() : json_line(value);
}

Outcome fields_of(const std::string& body) {
  const Json object = Json::parse(body);
  std::string text;
  for (const auto& [name, value] : object.items()) {
    std::string shown = value.is_null() ? "-" : unquoted(value);
    if (value.is_number_float()) shown = fmt::format("{:.4g}", value.get<double>());
    if (name.ends_with("bytes")) shown += fmt::format(" ({})", size_text(value));
    text += fmt::format("{}{:22}{}", text.empty() ? "" : "\n", name, shown);
  }
  return {object, text};
}

}  // namespace bloomery
