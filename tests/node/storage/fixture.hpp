#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "tests/support/files.hpp"

namespace bloomery::test {

constexpr const char* fixture_advice = "if the format was meant to change, see Fixtures in docs/formats.md";

inline std::string released_fixture(const std::string& name) {
  return read_file(std::filesystem::path{BLOOMERY_FIXTURES} / name);
}

// What the file held when the newest format was fixed, unless its fixtures are being written anew.
inline std::string newest_fixture(const std::string& name, const std::string& written_today) {
  if (std::getenv("BLOOMERY_WRITE_FIXTURES") != nullptr) {
    write_file(std::filesystem::path{BLOOMERY_FIXTURES} / name, written_today);
  }
  return released_fixture(name);
}

}  // namespace bloomery::test
