#pragma once

#include <string>
#include <string_view>

#include "common/net/http/message.hpp"

namespace bloomery::test {

// A body as the server hands it over. What follows it would close any JSON that was left open.
class Padded {
 public:
  explicit Padded(std::string_view body) : bytes_(body) {
    while (bytes_.size() < body.size() + http::body_padding) bytes_ += "}]\",";
  }

  [[nodiscard]] std::string_view view() const { return {bytes_.data(), bytes_.size() - http::body_padding}; }

 private:
  std::string bytes_;
};

}  // namespace bloomery::test
