#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "tests/support/serve.hpp"

namespace bloomery::test {

// In a folder of its own, with `bloomery` on the PATH and aimed at one server.
class Shell {
 public:
  explicit Shell(std::string url) : url_(std::move(url)) {}

  [[nodiscard]] Args line(const std::string& script) const {
    const std::string start = R"(cd "$0"; PATH=$1:$PATH; )";
    return {"bash",
            "-euo",
            "pipefail",
            "-c",
            start + script,
            folder_.path(),
            std::filesystem::path{bloomery_binary}.parent_path()};
  }
  [[nodiscard]] Args environment() const { return {"BLOOMERY_URL=" + url_}; }

  [[nodiscard]] Process start(const std::string& script) const {
    return Process{line(script), environment()};
  }

  // Its stdout.
  std::string run(const std::string& script) const {
    const Process process = start(script);
    EXPECT_EQ(process.wait(), 0) << script;
    return process.out();
  }

  std::string expect_failure(const std::string& script, int code, const std::string& cause) const {
    const Process process = start(script);
    EXPECT_EQ(process.wait(), code) << script;
    EXPECT_THAT(process.err(), testing::HasSubstr(cause)) << script;
    return process.out();
  }

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path(); }

 private:
  std::string url_;
  TempDir folder_;
};

}  // namespace bloomery::test
