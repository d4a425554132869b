#include "cli/process/credential_files.hpp"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "tests/support/certificates.hpp"
#include "tests/support/files.hpp"

namespace bloomery::test {
namespace {

using testing::ElementsAre;

class TokenFiles : public testing::Test {
 protected:
  TokenFiles() {
    write_file(security.token_file, "full\n");
    write_file(security.read_token_file, "read\n");
  }

  TempDir folder;
  Security security{.token = Secret{{"full"}},
                    .read_token = Secret{{"read"}},
                    .token_file = folder.path() / "full",
                    .read_token_file = folder.path() / "read"};
};

TEST_F(TokenFiles, OneThatIsBeingWrittenIsNotTaken) {
  CredentialFiles files{security};
  for (const char* text : {"", "n", "new\r\nfu", "new\r\nfull\r\n"}) {
    write_file(security.token_file, text);
    files.poll();
    EXPECT_THAT(security.token.values(), ElementsAre("full"));
    EXPECT_EQ(files.unusable(), 0U);
  }
  files.poll();
  EXPECT_THAT(security.token.values(), ElementsAre("new", "full"));
}

TEST_F(TokenFiles, ABadOneChangesNothingAndHoldsUpNoOther) {
  CredentialFiles files{security};
  for (const char* text : {"", "new\nwith space", "new\nread", "\xFF\xFEx"}) {
    write_file(security.token_file, text);
    files.reload();
    EXPECT_THAT(security.token.values(), ElementsAre("full")) << text;
    EXPECT_EQ(files.unusable(), 1U) << text;
  }
  std::filesystem::remove(security.token_file);
  write_file(security.read_token_file, "other");
  files.reload();
  EXPECT_THAT(security.token.values(), ElementsAre("full"));
  EXPECT_THAT(security.read_token.values(), ElementsAre("other"));

  write_file(security.token_file, "full\n");
  files.reload();
  EXPECT_EQ(files.unusable(), 0U);
}

TEST_F(TokenFiles, MaySwapTheirValues) {
  CredentialFiles files{security};
  write_file(security.token_file, "read");
  write_file(security.read_token_file, "full");
  files.reload();
  EXPECT_THAT(security.token.values(), ElementsAre("read"));
  EXPECT_THAT(security.read_token.values(), ElementsAre("full"));
}

// Opening it would never return.
TEST_F(TokenFiles, APipeIsNotReadAgain) {
  std::filesystem::remove(security.token_file);
  ASSERT_EQ(mkfifo(security.token_file.c_str(), 0600), 0);
  CredentialFiles files{security};
  write_file(security.read_token_file, "other");
  files.reload();
  EXPECT_THAT(security.token.values(), ElementsAre("full"));
  EXPECT_THAT(security.read_token.values(), ElementsAre("other"));
  EXPECT_EQ(files.unusable(), 0U);
}

}  // namespace
}  // namespace bloomery::test
