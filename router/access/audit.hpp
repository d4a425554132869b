#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "router/access/access.hpp"

namespace bloomery {

enum class AuditOutcome : std::uint8_t {
  ok,
  refused,
  unknown,  // it may have taken effect
};

// One line of the audit log: who did what. A server without tokens writes none.
class AuditLine {
 public:
  AuditLine() = default;  // is never written
  AuditLine(const Access& who, std::string_view action);

  // `field` is a literal, or a parameter that the route knows.
  AuditLine& add(std::string_view field, std::string_view value);

  [[nodiscard]] bool is_kept() const { return !text_.empty(); }

  void write(AuditOutcome outcome) const;

  template <class T>
  void write(const Result<T>& result) const {
    if (result) return write(AuditOutcome::ok);
    write(failed_with(result, ErrorCode::unavailable) ? AuditOutcome::unknown : AuditOutcome::refused);
  }

  // A callback that writes the line, and then calls `done`.
  template <class Callback>
  [[nodiscard]] auto before(Callback done) const {
    return [line = *this, done = std::move(done)](auto result) {
      line.write(result);
      done(std::move(result));
    };
  }

 private:
  std::string text_;
};

}  // namespace bloomery
