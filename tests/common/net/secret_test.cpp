#include "common/net/secret.hpp"

#include <gmock/gmock.h>

#include <fstream>
#include <iterator>

#include "common/net/greeting.hpp"
#include "tests/support/certificates.hpp"

namespace bloomery::test {
namespace {

using namespace std::string_literals;
using Side = Greeting::Side;
using testing::HasSubstr;
using testing::Not;

template <class T>
std::string cause_of(const Result<T>& result) {
  return result ? "it was accepted" : result.error().message;
}

Greeting dialler(const std::string& secret, const std::string& binding = "") {
  return {Side::dialler, 0xc1, 7, secret, binding};
}

Greeting listener(const std::string& secret, const std::string& binding = "") {
  return {Side::listener, 0xc1, 7, secret, binding};
}

struct Meeting {
  std::vector<std::string> frames;
  Greeting::Step dialler;
  Greeting::Step listener;
};

Meeting meet(Greeting caller, Greeting called) {
  Meeting meeting;
  for (std::string next = caller.open(); !next.empty(); next = meeting.dialler.reply) {
    meeting.listener = called.on_frame(next);
    meeting.dialler = caller.on_frame(meeting.listener.reply);
    meeting.frames.insert(meeting.frames.end(), {next, meeting.listener.reply});
  }
  return meeting;
}

TEST(Secret, AFileIsReadAsEditorsSaveIt) {
  const TempDir folder;
  const auto read = [&](const std::string& text) {
    std::ofstream{folder.path() / "secret"} << text;
    return read_secret_file(folder.path() / "secret");
  };
  for (const char* text : {"s3 x", "s3 x\n", "s3 x\r\n", "\xEF\xBB\xBFs3 x\r\n\r\n", "\n s3 x "}) {
    EXPECT_EQ(read(text).value_or(""), "s3 x") << text;
  }
  EXPECT_THAT(cause_of(read("\r\n")), HasSubstr("empty"));
  EXPECT_THAT(cause_of(read("\xFF\xFEs\0"s)), HasSubstr("UTF-16"));
  EXPECT_THAT(cause_of(read("hush\nhush")), AllOf(HasSubstr("several lines"), Not(HasSubstr("hush"))));
  EXPECT_THAT(cause_of(read(std::string(5000, 'x'))), HasSubstr("longer than"));
  EXPECT_THAT(cause_of(read_secret_file(folder.path())), HasSubstr("directory"));
  EXPECT_THAT(cause_of(read_secret_file(folder.path() / "none")), HasSubstr("No such file"));
}

TEST(Secret, MatchesOnlyItself) {
  EXPECT_TRUE(matches_secret("abc", "abc"));
  for (const char* offered : {"", "ab", "abcc", "abcabc", "Abc", "abd"}) {
    EXPECT_FALSE(matches_secret(offered, "abc")) << offered;
  }
  EXPECT_FALSE(matches_secret("", ""));
}

TEST(Greeting, BothProveTheSecretAndNeitherSendsIt) {
  const Meeting meeting = meet(dialler("s3cret"), listener("s3cret"));
  EXPECT_TRUE(meeting.dialler.welcome && meeting.listener.welcome);
  EXPECT_THAT(meeting.frames, Each(Not(HasSubstr("s3cret"))));
}

TEST(Greeting, AMismatchIsNamedOnBothSidesAndTheListenerProvesNothing) {
  for (const auto& [ours, theirs, cause] :
       {std::tuple{"a", "b", "differs"}, {"a", "", "this node has none"}, {"", "b", "the caller has none"}}) {
    const Meeting meeting = meet(dialler(ours), listener(theirs));
    EXPECT_THAT(meeting.dialler.failure, HasSubstr(cause));
    EXPECT_THAT(meeting.listener.failure, HasSubstr(cause));
    for (std::size_t reply = 1; reply < meeting.frames.size(); reply += 2) {
      EXPECT_EQ(decode_hello(meeting.frames[reply]).value().proof, "");
    }
  }
}

TEST(Greeting, AProofHoldsForOneConnectionAndOneDirection) {
  const std::vector<std::string> old = meet(dialler("s"), listener("s")).frames;
  Greeting called = listener("s");
  EXPECT_FALSE(called.on_frame(old.at(0)).welcome);
  EXPECT_THAT(called.on_frame(old.at(2)).failure, HasSubstr("differs"));

  Greeting caller = dialler("s");
  static_cast<void>(caller.open());
  const std::string own_proof = caller.on_frame(old.at(1)).reply;
  EXPECT_THAT(Greeting{caller}.on_frame(old.at(3)).failure, HasSubstr("could not prove"));
  EXPECT_THAT(caller.on_frame(own_proof).failure, HasSubstr("could not prove"));

  EXPECT_FALSE(meet(dialler("s", "one TLS session"), listener("s", "another")).listener.welcome);
}

TEST(TlsFiles, AMistakeIsNamed) {
  const TlsIdentity good = authority().issue();
  EXPECT_THAT(cause_of(TlsContext::server({"/nonexistent.pem", good.key})), HasSubstr("No such file"));
  EXPECT_THAT(cause_of(TlsContext::server({good.key, good.cert})), HasSubstr("no certificate"));
  EXPECT_THAT(cause_of(TlsContext::server({good.cert, good.cert})), HasSubstr("no private key"));
  EXPECT_THAT(cause_of(TlsContext::server({good.cert, authority().issue().key})),
              HasSubstr("not the key of"));
  EXPECT_THAT(cause_of(TlsContext::server(authority().issue("DNS:a", -1))), HasSubstr("expired"));
  EXPECT_THAT(cause_of(TlsContext::client(good.key)), HasSubstr("no certificate"));
}

TEST(TlsFiles, MayBeOneFileSavedOnWindows) {
  const TlsIdentity good = authority().issue();
  const TempDir folder;
  const std::filesystem::path both = folder.path() / "both.pem";
  std::string text = "\xEF\xBB\xBF";
  for (const auto& part : {good.cert, authority().file(), good.key}) {
    std::ifstream lines{part};
    for (std::string line; std::getline(lines, line);) text += line + "\r\n";
  }
  std::ofstream{both} << text;
  EXPECT_EQ(cause_of(TlsContext::server({both, both})), "it was accepted");
}

}  // namespace
}  // namespace bloomery::test
