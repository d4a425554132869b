// `bloomery add-many` and `check-many`.

#include "tests/cli/shell.hpp"

namespace bloomery::test {
namespace {

TEST(ManyCommands, AnswerEachLineInOrderAndNameTheFiltersThatFail) {
  const Serve serve;
  const Shell shell{serve.url()};
  EXPECT_EQ(shell.run(R"(printf 'a\tx\nb\tx\ty\na\tx\n' | bloomery add-many --create --capacity 100)"),
            "added\ta\tx\nadded\tb\tx\ty\nseen\ta\tx\n");
  EXPECT_EQ(shell.run(R"(printf 'b\tx\ty\n' | bloomery check-many --json)"),
            "{\"filter\":\"b\",\"key\":\"x\\u0009y\",\"present\":true}\n");
  EXPECT_EQ(shell.expect_failure(R"(printf 'a\tx\nnone\tx\nb\tx\n' | bloomery check-many --only absent)", 4,
                                 "there is no filter \"none\""),
            "b\tx\n");
  EXPECT_EQ(shell.expect_failure(R"(printf 'a\tx\na x\n' | bloomery check-many)", 1, "line 2 has no tab"),
            "present\ta\tx\n");
  EXPECT_EQ(
      shell.run(
          R"(seq 6000 | sed 's/.*/a\tx\nb\tx/' >lines; bloomery check-many --only absent <lines | wc -l)"),
      "6000\n");
}

}  // namespace
}  // namespace bloomery::test
