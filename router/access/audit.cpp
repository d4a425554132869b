#include "router/access/audit.hpp"

#include <spdlog/spdlog.h>

#include <array>

#include "common/base/quote.hpp"

namespace bloomery {

AuditLine::AuditLine(const Access& who, std::string_view action) {
  if (const std::string& token = who.grant().name; !token.empty())
    text_ = fmt::format("audit token={} action={}", quote(token), action);
}

AuditLine& AuditLine::add(std::string_view field, std::string_view value) {
  constexpr std::size_t longest_value = 4096;
  if (is_kept()) text_ += fmt::format(" {}={}", field, quote(value.substr(0, longest_value)));
  return *this;
}

void AuditLine::write(AuditOutcome outcome) const {
  constexpr std::array words{"ok", "refused", "unknown"};
  if (is_kept()) spdlog::info("{} outcome={}", text_, words.at(static_cast<std::size_t>(outcome)));
}

}  // namespace bloomery
