#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <xxhash.h>

#include <array>
#include <atomic>
#include <bloomery/filter_file.hpp>
#include <sstream>
#include <thread>

#include "common/filter/library/loaded_file.hpp"
#include "tests/common/filter/timed_file.hpp"
#include "tests/support/files.hpp"
#include "tests/support/temp_dir.hpp"
#include "tests/support/wait.hpp"

namespace bloomery::filter {
namespace {

std::string file_with(const std::vector<std::string_view>& keys, const Options& options = {.seed = 1}) {
  Filter filter{options};
  filter.add(keys);
  std::ostringstream out;
  filter.write(out);
  return out.str();
}

std::string xxh3_of(std::string_view bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

class Reopening : public testing::Test {
 protected:
  void replace_with(std::string_view bytes) const {
    test::write_file(folder.path() / "next", bytes);
    std::filesystem::rename(folder.path() / "next", path);
  }

  test::TempDir folder;
  std::filesystem::path path = folder.path() / "file";
};

TEST_F(Reopening, TakesAnotherVersionAndLeavesASnapshotAsItWas) {
  replace_with(file_with({"a"}));
  FilterFile file{path};
  const std::shared_ptr<const Filter> first = file.snapshot();
  EXPECT_FALSE(file.reopen());
  EXPECT_EQ(file.snapshot(), first);
  replace_with(file_with({"a"}));
  EXPECT_FALSE(file.reopen());

  // In place, and with the same size.
  test::write_file(path, file_with({"b"}));
  EXPECT_TRUE(file.reopen());
  EXPECT_TRUE(file.check("b") && !file.check("a"));
  EXPECT_TRUE(first->check("a") && !first->check("b"));
}

TEST_F(Reopening, ABadFileLeavesTheOldOneInUse) {
  const std::string good = file_with({"a"});
  replace_with(good);
  FilterFile file{path};
  const auto expect_refusal = [&](FilterError::Code code) {
    for (int attempt = 0; attempt < 2; ++attempt) {
      EXPECT_THAT([&] { file.reopen(); },
                  testing::Throws<FilterError>(testing::AllOf(
                      testing::Property(&FilterError::code, code),
                      testing::Property(&FilterError::what, testing::HasSubstr(path.string())))));
    }
    EXPECT_TRUE(file.check("a"));
    EXPECT_EQ(file.version(), xxh3_of(good));
  };
  const std::string next = file_with({"b"});
  std::string flipped = next;
  flipped[next.size() / 2] ^= 1;
  for (const std::string& bad :
       {std::string{}, std::string{"<html>"}, next.substr(0, next.size() - 1), flipped}) {
    replace_with(bad);
    expect_refusal(FilterError::Code::bad_file);
  }
  std::filesystem::remove(path);
  expect_refusal(FilterError::Code::stream_failed);
  EXPECT_THROW(FilterFile{path}, FilterError);
  EXPECT_THROW(FilterFile{folder.path()}, FilterError);
  replace_with(next);
  EXPECT_TRUE(file.reopen());
}

TEST_F(Reopening, ThreadsGoOnCheckingAndGetOneVersionForABatch) {
  const std::array files{file_with({"always", "even"}, {.type = Type::set}),
                         file_with({"always", "odd"}, {.type = Type::set})};
  replace_with(files[0]);
  FilterFile file{path};
  std::atomic<int> checks = 0;
  std::vector<std::jthread> readers(4);
  for (std::jthread& reader : readers) {
    reader = std::jthread{[&](const std::stop_token& stop) {
      constexpr std::array<std::string_view, 2> keys{"even", "odd"};
      for (; !stop.stop_requested(); ++checks) {
        ASSERT_TRUE(file.check("always"));
        const std::vector<bool> found = file.check(keys);
        ASSERT_NE(found[0], found[1]);
        std::this_thread::yield();
      }
    }};
  }
  for (std::size_t turn = 1; turn <= 40; ++turn) {
    const int before = checks;
    replace_with(files.at(turn % 2));
    ASSERT_TRUE(file.reopen());
    std::jthread{[&] { EXPECT_EQ(file.check("odd"), turn % 2 == 1); }}.join();
    ASSERT_TRUE(test::wait_until([&] { return checks > before; }));
  }
}

TEST_F(Reopening, ARollingFilesVersionHasNoTimeAndItAgesWhenItIsReopened) {
  const std::string untimed = file_with({"a"}, {.type = Type::rolling, .window_seconds = 5});
  replace_with(with_time(untimed, file_time_now() - 5s, 1s));
  FilterFile file{path};
  EXPECT_EQ(file.version(), xxh3_of(untimed));
  EXPECT_TRUE(test::wait_until([&] { return !file.reopen() && !file.check("a"); }));
}

TEST(FileVersion, IsTheHashOfTheBytesAlsoInFilesOfTheFirstRelease) {
  for (const auto* name : {"v1-bloom", "v1-counting", "v1-rolling", "v1-classic", "v2-split"}) {
    const std::filesystem::path path = std::filesystem::path{KEPT_EXPORTS} / name;
    const FilterFile file{path};
    EXPECT_EQ(file.version(), xxh3_of(test::read_file(path))) << name;
    EXPECT_TRUE(file.check("k299")) << name;
  }
}

}  // namespace
}  // namespace bloomery::filter
