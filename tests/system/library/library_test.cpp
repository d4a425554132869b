#include <gtest/gtest.h>

#include <algorithm>
#include <bloomery/filter.hpp>
#include <sstream>

#include "common/filter/core/filter_kind.hpp"
#include "tests/common/filter/keys.hpp"
#include "tests/support/files.hpp"
#include "tests/support/process.hpp"
#include "tests/support/serve.hpp"
#include "tests/support/temp_dir.hpp"

namespace bloomery::test {
namespace {

using filter::FileFormat;
using filter::Filter;
using filter::Layout;
using filter::Type;

std::string file_of(const Filter& filter, FileFormat format) {
  std::ostringstream out;
  filter.write(out, format);
  return out.str();
}

Filter from_file(const std::string& file, FileFormat format) {
  std::istringstream in{file};
  return Filter::read(in, format);
}

std::string lines_of(std::span<const std::string_view> keys) {
  std::string lines;
  for (const std::string_view key : keys) lines.append(key) += '\n';
  return lines;
}

std::string digits_of(const std::vector<bool>& answers) {
  std::string digits;
  for (const bool answer : answers) digits += answer ? '1' : '0';
  return digits + '\n';
}

std::string run_guava(Args args) {
  args.insert(args.begin(), {"java", "-cp", GUAVA_JAR, GUAVA_TOOL});
  const Process java{args};
  EXPECT_EQ(java.wait(), 0);
  return java.out();
}

TEST(Guava, FilesGoBothWaysWithEveryAnswerTheSame) {
  const TempDir dir;
  const auto at = [&](const char* name) { return (dir.path() / name).string(); };
  // The first is empty, and the others have every length of Murmur3's tail, in bytes above 127 too.
  std::vector<std::string> texts{""};
  for (std::size_t key = 1; key < 60'000; ++key) {
    texts.push_back(std::to_string(key) + std::string(key % 67, '-') + (key % 3 == 0 ? "é€😀" : ""));
  }
  const std::vector<std::string_view> all{texts.begin(), texts.end()};
  const std::span first = std::span{all}.first(20'000);
  write_file(at("first"), lines_of(first));
  const std::span more = std::span{all}.first(28'000);
  write_file(at("more"), lines_of(more));
  write_file(at("all"), lines_of(all));

  const std::string answers =
      run_guava({"create", "30000", "0.01", "add", at("first"), "-", "write", at("theirs"), "-", "check",
                 at("all"), "-", "add", at("more"), "-", "write", at("fuller"), "-"});
  Filter imported = from_file(read_file(at("theirs")), FileFormat::guava);
  EXPECT_TRUE(digits_of(imported.check(all)) == answers);
  EXPECT_GT(std::ranges::count(answers, '1'), 20'000) << "no false positive was compared";
  EXPECT_NEAR(imported.count(), 20'000, 200);
  imported = from_file(file_of(imported, FileFormat::bloomery), FileFormat::bloomery);
  EXPECT_TRUE(file_of(imported, FileFormat::guava) == read_file(at("theirs")));
  imported.add(more);
  EXPECT_TRUE(file_of(imported, FileFormat::guava) == read_file(at("fuller")));

  Filter made{{.capacity = 20'000, .error_rate = 0.02, .type = Type::classic}};
  made.add(first);
  write_file(at("made"), file_of(made, FileFormat::guava));
  write_file(at("added"), file_of(imported, FileFormat::guava));
  EXPECT_TRUE(run_guava({"read", at("made"), "-", "check", at("all"), "-", "read", at("added"), "-", "check",
                         at("more"), "-"}) ==
              digits_of(made.check(all)) + std::string(more.size(), '1') + '\n');
}

TEST(Library, ResolvesALayoutOrNamesThoseThatTheTypeHas) {
  const filter::Options counting = Filter{{.type = Type::counting}}.options();
  EXPECT_EQ(counting.layout, Layout::hashes);
  EXPECT_EQ(counting.grow, true);
  EXPECT_EQ((Filter{{.type = Type::counting, .layout = Layout::counters}}.options().grow), false);

  const auto refusal = [](const filter::Options& options) -> std::string {
    try {
      Filter{options}.add(Keys{0, 1000});
      return "";
    } catch (const filter::FilterError& error) {
      return error.what();
    }
  };
  EXPECT_EQ(refusal({.type = Type::counting, .layout = Layout::guava}),
            "layout must be hashes, fingerprints or counters for a counting filter");
  EXPECT_EQ(refusal({.type = Type::counting, .grow = true, .layout = Layout::fingerprints}),
            "grow must be false for a counting filter with the layout fingerprints");
  EXPECT_EQ(refusal({.capacity = 10, .type = Type::counting, .layout = Layout::fingerprints}),
            "the filter is full, and a counting filter with the layout fingerprints cannot grow; make a "
            "larger one");
}

TEST(Library, ExchangesFilesWithTheServerAndGivesItsAnswers) {
  const Serve server;
  HttpClient http = server.client();
  const Headers text{{"Content-Type", "text/plain"}};
  for (const filter::FilterKind* kind : filter::all_kinds()) {
    if (filter::find_kind(kind->type(), kind->layout()) != kind) continue;
    const std::string path =
        "/v1/filters/" + std::string{kind->name()} + '-' + std::string{name_of(kind->layout())};
    const bool grows = kind->can(filter::Capability::grow);
    Filter made{{.capacity = grows ? 500U : 4000U,
                 .error_rate = 0.05,
                 .type = kind->type(),
                 .partitions = kind->hashing().foreign ? 1 : 3,
                 .seed = 0,
                 .window_seconds = kind->can(filter::Capability::rotate) ? 86'400U : 0U,
                 .layout = kind->layout()}};
    made.add(Keys{0, 2000});
    ASSERT_EQ(http.put(path + "/import", file_of(made, FileFormat::bloomery)).status, 201);
    ASSERT_EQ(http.post(path + "/add", lines_of(Keys{2000, 2000}), text).status, 200);

    const Keys asked{0, 10'000};
    const Filter copy = from_file(http.get(path + "/export").body, FileFormat::bloomery);
    EXPECT_TRUE(copy.options() == made.options()) << path;
    const std::vector<bool> present = copy.check(asked);
    EXPECT_EQ(std::count(present.begin(), present.begin() + 4000, true), 4000);
    std::string expected = R"({"present":[)";
    for (const bool answer : present) expected += answer ? "true," : "false,";
    expected.back() = ']';
    EXPECT_TRUE(http.post(path + "/check", lines_of(asked), text).body.starts_with(expected)) << path;
  }
}

}  // namespace
}  // namespace bloomery::test
