#include "common/net/secret.hpp"

#include <gmock/gmock.h>

#include <fstream>
#include <iterator>

#include "common/net/handshake.hpp"
#include "tests/support/certificates.hpp"

namespace bloomery::test {
namespace {

using namespace std::string_literals;
using Side = Handshake::Side;
using testing::HasSubstr;
using testing::Not;

template <class T>
std::string cause_of(const Result<T>& result) {
  return result ? "it was accepted" : result.error().message;
}

using Values = std::vector<std::string>;

Values values_in(const std::string& lines) { return parse_secrets(lines).value_or(Values{}); }

Handshake dialler(const std::string& secret, const std::string& binding = "") {
  return {Side::dialler, 0xc1, 7, values_in(secret), binding};
}

Handshake listener(const std::string& secret, const std::string& binding = "") {
  return {Side::listener, 0xc1, 7, values_in(secret), binding};
}

struct Exchange {
  std::vector<std::string> frames;
  Handshake::Step dialler;
  Handshake::Step listener;
  Values dialler_proved;
  Values listener_proved;
};

Exchange shake_hands(Handshake caller, Handshake called, ProtocolVersion version = oldest_version) {
  Exchange exchange;
  for (std::string next = caller.open(version); !next.empty(); next = exchange.dialler.reply) {
    exchange.listener = called.on_frame(next);
    exchange.dialler = caller.on_frame(exchange.listener.reply);
    exchange.frames.insert(exchange.frames.end(), {next, exchange.listener.reply});
  }
  exchange.dialler_proved = caller.secrets();
  exchange.listener_proved = called.secrets();
  return exchange;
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
  EXPECT_THAT(cause_of(parse_secret("hush\nhush2")),
              AllOf(HasSubstr("several lines"), Not(HasSubstr("hush"))));
  EXPECT_THAT(cause_of(read(std::string(5000, 'x'))), HasSubstr("longer than"));
  EXPECT_THAT(cause_of(read_secret_file(folder.path())), HasSubstr("directory"));
  EXPECT_THAT(cause_of(read_secret_file(folder.path() / "none")), HasSubstr("No such file"));
}

TEST(Secret, EachLineIsAValueAndAClientSendsTheFirst) {
  for (const char* text : {"new\nold", "\xEF\xBB\xBFnew\r\n\r\n old \r\n", "new\n\xEF\xBB\xBFold\nnew\n"})
    EXPECT_EQ(values_in(text), (Values{"new", "old"})) << text;
  const TempDir folder;
  std::ofstream{folder.path() / "secret"} << "\nnew\nold\n";
  EXPECT_EQ(read_secret_file(folder.path() / "secret").value_or(""), "new");

  std::string many;
  for (std::size_t line = 0; line <= secret_values; ++line) many += std::to_string(line) + "\n";
  EXPECT_THAT(cause_of(parse_secrets(many)), HasSubstr("over 16 lines"));
  EXPECT_THAT(cause_of(parse_secrets("good\nb\x1b")), HasSubstr("control character"));
}

TEST(Secret, MatchesOnlyItself) {
  EXPECT_TRUE(matches_secret("abc", "abc"));
  for (const char* offered : {"", "ab", "abcc", "abcabc", "Abc", "abd"}) {
    EXPECT_FALSE(matches_secret(offered, "abc")) << offered;
  }
  EXPECT_FALSE(matches_secret("", ""));
}

TEST(Handshake, BothProveTheSecretAndNeitherSendsIt) {
  const Exchange exchange = shake_hands(dialler("s3cret"), listener("s3cret"));
  EXPECT_TRUE(exchange.dialler.accepted && exchange.listener.accepted);
  EXPECT_THAT(exchange.frames, Each(Not(HasSubstr("s3cret"))));
}

TEST(Handshake, AMismatchIsNamedOnBothSidesAndTheListenerProvesNothing) {
  for (const auto& [ours, theirs, cause] :
       {std::tuple{"a", "b", "differs"}, {"a", "", "this node has none"}, {"", "b", "the caller has none"}}) {
    const Exchange exchange = shake_hands(dialler(ours), listener(theirs));
    EXPECT_THAT(exchange.dialler.failure, HasSubstr(cause));
    EXPECT_THAT(exchange.listener.failure, HasSubstr(cause));
    for (std::size_t reply = 1; reply < exchange.frames.size(); reply += 2) {
      EXPECT_EQ(decode_hello(exchange.frames[reply]).value().proof, "");
    }
  }
}

TEST(Handshake, OneValueThatBothHaveIsEnough) {
  for (const auto& [ours, theirs, shared] :
       {std::tuple{"new\nold", "old", "old"}, {"old", "new\nold", "old"}, {"a\nb\nc", "d\nc\nb", "b\nc"}}) {
    const Exchange exchange = shake_hands(dialler(ours), listener(theirs), 2);
    EXPECT_TRUE(exchange.dialler.accepted && exchange.listener.accepted) << ours;
    EXPECT_THAT(exchange.dialler_proved, testing::UnorderedElementsAreArray(values_in(shared)));
    EXPECT_THAT(exchange.listener_proved, testing::UnorderedElementsAreArray(values_in(shared)));
  }
  EXPECT_THAT(shake_hands(dialler("a\nb"), listener("c\nd"), 2).listener.failure, HasSubstr("differs"));
}

TEST(Handshake, TheMostValuesFitInAHello) {
  std::string most;
  for (std::size_t line = 0; line < secret_values; ++line) most += std::to_string(line) + "\n";
  const Exchange exchange = shake_hands(dialler(most), listener(most), 2);
  EXPECT_TRUE(exchange.dialler.accepted);
  EXPECT_THAT(exchange.frames, testing::Each(testing::SizeIs(testing::Le(hello_bytes))));
}

TEST(Handshake, InVersionOneEachSideSendsOneProof) {
  const Exchange exchange = shake_hands(dialler("old\nnew"), listener("new\nold"), 1);
  EXPECT_TRUE(exchange.dialler.accepted && exchange.listener.accepted);
  for (const std::size_t frame : {2U, 3U})
    EXPECT_EQ(decode_hello(exchange.frames.at(frame)).value().proof.size(), 32U);
}

TEST(Handshake, AProofHoldsForOneConnectionAndOneDirection) {
  const std::vector<std::string> old = shake_hands(dialler("s"), listener("s")).frames;
  Handshake called = listener("s");
  EXPECT_FALSE(called.on_frame(old.at(0)).accepted);
  EXPECT_THAT(called.on_frame(old.at(2)).failure, HasSubstr("differs"));

  Handshake caller = dialler("s");
  static_cast<void>(caller.open());
  const std::string own_proof = caller.on_frame(old.at(1)).reply;
  EXPECT_THAT(Handshake{caller}.on_frame(old.at(3)).failure, HasSubstr("could not prove"));
  EXPECT_THAT(caller.on_frame(own_proof).failure, HasSubstr("could not prove"));

  EXPECT_FALSE(shake_hands(dialler("s", "one TLS session"), listener("s", "another")).listener.accepted);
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
