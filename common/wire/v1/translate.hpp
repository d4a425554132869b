#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Version 1 had no tags. This folder turns its bytes into today's and back, by a table of its layouts, and
// knows no struct. It is frozen: what is added to a struct is never added here.
namespace bloomery::v1 {

enum class Layout : std::uint8_t {
  hello,
  frame,
  identity,
  number,
  journal_progress,
  journal_writes,
  log_run,
  log_meta,
  listing,
  header,
  summary,
  catalog_replies,
  partition_replies,
};

// Empty unless `bytes` is exactly one such value. Takes any bytes.
[[nodiscard]] std::optional<std::string> upgrade(Layout layout, std::string_view bytes);

// Leaves out the fields that version 1 lacks. Empty if that would change what a call asks or a log entry
// does, or if it lacks an alternative.
[[nodiscard]] std::optional<std::string> downgrade(Layout layout, std::string_view bytes);

}  // namespace bloomery::v1
