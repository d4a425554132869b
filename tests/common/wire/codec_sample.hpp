#pragma once

#include "common/base/time.hpp"
#include "common/wire/codec.hpp"

namespace bloomery::test {

struct Nothing {};

enum class Colour : std::uint8_t { red, green };

// Has one of everything that the codec knows.
struct Sample {
  std::uint16_t number = 0;
  bool flag = false;
  Colour colour{};
  Duration time{};
  std::vector<std::uint32_t> numbers;
  std::vector<std::string> texts;
  std::map<std::uint8_t, std::string> table;
  std::optional<std::int8_t> maybe;
  std::vector<std::variant<Nothing, std::string>> choices;
  std::shared_ptr<const std::string> shared;
};

}  // namespace bloomery::test
