// The routes of a rebuild, against the real program.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/serve.hpp"
#include "tests/support/wait.hpp"

namespace bloomery::test {
namespace {

class RebuildRoutes : public testing::Test {
 protected:
  using Fields = nlohmann::json;

  HttpReply post(const std::string& path, std::string_view body = "", const Headers& headers = {}) {
    return http.post("/v1/filters/" + path, body, headers);
  }
  void create(const std::string& name, std::string_view settings) {
    ASSERT_EQ(http.put("/v1/filters/" + name, settings).status, 201);
  }
  Fields described(const std::string& name) { return Fields::parse(http.get("/v1/filters/" + name).body); }

  // Gives its path.
  std::string begin(const std::string& name, std::string_view settings = "", const Headers& headers = {}) {
    const HttpReply reply = post(name + "/rebuilds", settings, headers);
    EXPECT_EQ(reply.status, 201) << reply.body;
    return name + "/rebuilds/" + Fields::parse(reply.body).value("id", "");
  }

  // Each character is a key, and gets a 1 or a 0. An error gives its status and code.
  std::string ask(const std::string& path, std::string_view keys) {
    Fields list = Fields::array();
    for (const char key : keys) list.push_back(std::string{key});
    const HttpReply reply = post(path, Fields{{"keys", list}}.dump());
    if (reply.status != 200) return outcome(reply);
    const Fields fields = Fields::parse(reply.body);
    std::string answers;
    for (const Fields& answer : fields.front()) answers += answer == true ? '1' : '0';
    return answers;
  }

  static std::string outcome(const HttpReply& reply) {
    if (reply.status < 300) return std::to_string(reply.status);
    return fmt::format("{} {}", reply.status, Fields::parse(reply.body)["error"].value("code", ""));
  }

  // Hidden ones too.
  bool holds_filters(int count) {
    return wait_until([&] {
      return testing::Value(http.get("/metrics").body,
                            testing::HasSubstr(fmt::format("\nbloomery_filters {}\n", count)));
    });
  }

  Serve serve;
  HttpClient http = serve.client();
};

TEST_F(RebuildRoutes, AddsGoToBothThroughARestartAndTheCommitKeepsOnlyThoseAndTheLoaded) {
  create("f", R"({"layout":"scattered","partitions":3,"error_rate":1e-6,"ttl_seconds":5000})");
  ASSERT_EQ(ask("f/add", "ab"), "11");
  const Fields before = described("f");
  const std::string rebuild = begin("f", R"({"layout":"Ordered"})");
  EXPECT_EQ(ask("f/add", "bc"), "01");
  serve.restart();
  EXPECT_EQ(ask("f/add", "d"), "1");
  EXPECT_EQ(ask(rebuild + "/add", "ce"), "01");
  EXPECT_EQ(ask("f/check", "abcde"), "11110");
  EXPECT_EQ(Fields::parse(http.get("/v1/filters").body)["filters"].size(), 1);
  EXPECT_EQ("f/rebuilds/" + described("f").value("rebuild", ""), rebuild);
  EXPECT_EQ(outcome(post("f/rebuilds")), "409 rebuilding");

  ASSERT_EQ(outcome(post(rebuild + "/commit")), "200");
  EXPECT_EQ(ask("f/check", "abcde"), "01111");
  const Fields after = described("f");
  EXPECT_EQ(after["layout"], "ordered");
  EXPECT_NE(after["seed"], before["seed"]);
  for (const char* kept : {"error_rate", "capacity", "expires_at", "rebuild", "lineage"})
    EXPECT_EQ(after[kept], before[kept]);
  EXPECT_EQ(ask(rebuild + "/add", "f"), "404 not_found");
  EXPECT_TRUE(holds_filters(1));
}

TEST_F(RebuildRoutes, AFirstBuildNeverSaysAbsentOrNew) {
  create("other", "");
  const std::string build = begin("f", R"({"type":"counting"})");
  EXPECT_EQ(ask("f/add", "a"), "0");
  EXPECT_EQ(ask(build + "/add", "b"), "1");
  for (const char* read : {"f/check", "f/count", "f/remove"}) EXPECT_EQ(ask(read, "z"), "409 filling");
  EXPECT_EQ(outcome(http.get("/v1/filters/f/export")), "409 filling");
  for (const char* move : {"other/replace", "other/merge"})
    EXPECT_EQ(outcome(post(move, R"({"from":"f"})")), "409 filling");
  ASSERT_EQ(outcome(post(build + "/commit")), "200");
  EXPECT_EQ(ask("f/check", "abz"), "110");
  EXPECT_EQ(ask("f/add", "az"), "01");
}

TEST_F(RebuildRoutes, OneThatIsAbandonedLeavesWhatWasThereAndWhatWasAcknowledged) {
  create("old", "");
  ASSERT_EQ(ask("old/add", "a"), "1");
  const std::vector<std::string> rebuilds{begin("old"), begin("unused"), begin("used")};
  ASSERT_EQ(ask("used/add", "a"), "0");
  for (const std::string& rebuild : rebuilds) {
    ASSERT_EQ(ask(rebuild + "/add", "b"), "1");
    EXPECT_EQ(outcome(http.del("/v1/filters/" + rebuild)), "204");
    EXPECT_EQ(outcome(post(rebuild + "/commit")), "404 not_found");
  }
  EXPECT_EQ(ask("unused/check", "a"), "404 filter_not_found");
  EXPECT_EQ(ask("used/check", "a"), "409 filling");
  EXPECT_EQ(ask("old/add", "abc"), "011");
  EXPECT_TRUE(holds_filters(2));

  const std::string again = begin("used");
  EXPECT_EQ(ask("used/add", "c"), "0");
  ASSERT_EQ(ask(again + "/add", "a"), "1");
  ASSERT_EQ(outcome(post(again + "/commit")), "200");
  EXPECT_EQ(ask("used/check", "abc"), "101");
}

TEST_F(RebuildRoutes, ASuccessorThatIsFullEndsItAndNotTheAdds) {
  create("f", "");
  const std::string rebuild = begin("f", R"({"type":"set","capacity":2,"grow":false})");
  EXPECT_EQ(ask("f/add", "abcd"), "1111");
  EXPECT_THAT(post(rebuild + "/commit").body,
              testing::HasSubstr("has ended, as its new filter refused an add"));
  EXPECT_EQ(ask("f/check", "abcd"), "1111");
  EXPECT_TRUE(holds_filters(1));
}

TEST_F(RebuildRoutes, NeitherACommitNorAReplaceHalvesAFilterUnasked) {
  for (const char* name : {"f", "small"}) create(name, R"({"type":"set"})");
  ASSERT_EQ(ask("f/add", "abcde"), "11111");
  ASSERT_EQ(ask("small/add", "a"), "1");
  const std::string rebuild = begin("f");
  ASSERT_EQ(ask(rebuild + "/add", "ab"), "11");
  EXPECT_EQ(outcome(post(rebuild + "/commit")), "409 would_shrink");
  ASSERT_EQ(ask(rebuild + "/add", "c"), "1");
  EXPECT_EQ(outcome(post(rebuild + "/commit", R"({"allow_shrink":false,"keep_as":null})")), "200");

  EXPECT_EQ(outcome(post("f/replace", R"({"from":"small"})")), "409 would_shrink");
  EXPECT_EQ(ask("f/check", "abcde"), "11100");
  EXPECT_EQ(outcome(post("f/replace", R"({"from":"small","allow_shrink":true})")), "200");
  EXPECT_EQ(outcome(post(begin("f") + "/commit", R"({"allow_shrink":true})")), "200");
  EXPECT_EQ(ask("f/check", "a"), "0");
}

TEST_F(RebuildRoutes, TheOldFilterIsKeptOnlyUnderAFreeName) {
  create("f", R"({"partitions":4,"ttl_seconds":5000})");
  create("taken", "");
  ASSERT_EQ(ask("f/add", "a"), "1");
  const Fields old = described("f");
  const Headers key{{"Idempotency-Key", "one"}};
  const std::string rebuild = begin("f");
  EXPECT_EQ(outcome(post(rebuild + "/commit", R"({"keep_as":"taken","allow_shrink":true})", key)),
            "409 filter_exists");
  ASSERT_EQ(ask("f/add", "b"), "1");
  ASSERT_EQ(outcome(post(rebuild + "/commit", R"({"keep_as":"before"})", key)), "200");
  ASSERT_EQ(ask("f/add", "c"), "1");
  serve.restart();
  EXPECT_EQ(ask("f/check", "abc") + ask("before/check", "abc") + ask("taken/check", "a"), "0111100");
  for (const char* same : {"id", "expires_at", "rebuild"}) EXPECT_EQ(described("before")[same], old[same]);
}

TEST_F(RebuildRoutes, ARepeatWithItsKeyGetsTheFirstReply) {
  const Headers key{{"Idempotency-Key", "one"}};
  for (const Headers& headers : {key, Headers{{"Idempotency-Key", "two"}}}) {
    const std::string rebuild = begin("f", "", headers);
    EXPECT_EQ(begin("f", "", headers), rebuild);
    const HttpReply first = post(rebuild + "/commit", "", key);
    ASSERT_EQ(first.status, 200) << first.body;
    EXPECT_EQ(post(rebuild + "/commit", "", key).body, first.body);
    EXPECT_EQ(outcome(post(rebuild + "/commit")), "404 not_found");
    EXPECT_EQ(begin("f", "", headers), rebuild);
    EXPECT_EQ(described("f")["rebuild"], nullptr);
  }
  EXPECT_TRUE(holds_filters(1));
}

TEST_F(RebuildRoutes, AnAddThatIsRepeatedAfterTheCommitGetsItsFirstAnswersAndCountsOnce) {
  const auto add = [this](const char* key) {
    return post("f/add", R"({"keys":["a","b"]})", {{"Idempotency-Key", key}}).body;
  };
  const std::string build = begin("f", R"({"type":"counting"})");
  EXPECT_EQ(add("first"), R"({"added":[false,false]})");
  ASSERT_EQ(outcome(post(build + "/commit")), "200");
  EXPECT_EQ(add("first"), R"({"added":[false,false]})");

  ASSERT_EQ(ask("f/remove", "b"), "1");
  const std::string rebuild = begin("f");
  EXPECT_EQ(add("second"), R"({"added":[false,true]})");
  ASSERT_EQ(outcome(post(rebuild + "/commit")), "200");
  EXPECT_EQ(add("second"), R"({"added":[false,true]})");
  EXPECT_EQ(post("f/count", R"({"keys":["a","b"]})").body, R"({"counts":[1,1]})");
}

TEST_F(RebuildRoutes, ADescriptionTellsOfKeysThatNoBuildLoaded) {
  const auto build = [this](std::string_view live_keys) {
    const std::string rebuild = begin("f");
    ask(rebuild + "/add", "ab");
    ask("f/add", live_keys);
    return Fields::parse(post(rebuild + "/commit").body)["adds_since_build"];
  };
  EXPECT_EQ(build(""), false);
  EXPECT_EQ(build("a"), true);
  EXPECT_EQ(build(""), false);
  EXPECT_EQ(ask("f/add", "a"), "0");
  EXPECT_EQ(described("f")["adds_since_build"], true);

  EXPECT_EQ(build(""), false);
  create("g", R"({"like":"f"})");
  EXPECT_EQ(outcome(post("f/merge", R"({"from":"g"})")), "200");
  EXPECT_EQ(described("f")["adds_since_build"], true);
  begin("f");
  EXPECT_EQ(outcome(post("f/merge", R"({"from":"g"})")), "409 rebuilding");
}

TEST_F(RebuildRoutes, SettingsThatAreLeftOutStayWhereTheyFitTheType) {
  create("f", R"({"type":"rolling","window_seconds":60,"capacity":500,"error_rate":0.001,"expansion":4})");
  const auto rebuilt = [this](std::string_view changes) {
    const Fields now = Fields::parse(post(begin("f", changes) + "/commit").body);
    return fmt::format("{} {} {} {} {}", now.value("type", ""), now["capacity"].dump(),
                       now["error_rate"].dump(), now["expansion"].dump(), now.value("window_seconds", 0));
  };
  EXPECT_EQ(rebuilt(R"({"capacity":900})"), "rolling 900 0.001 4 60");
  EXPECT_EQ(rebuilt(R"({"type":"counting","layout":"counters"})"), "counting 900 0.001 2 0");
  EXPECT_EQ(rebuilt(R"({"layout":"hashes"})"), "counting 900 0.001 2 0");
  EXPECT_EQ(described("f")["grow"], true);
  EXPECT_EQ(rebuilt(R"({"type":"classic"})"), "classic 900 0.001 2 0");
  EXPECT_EQ(rebuilt(R"({"type":"bloom"})"), "bloom 900 0.001 2 0");
}

TEST_F(RebuildRoutes, BadInputChangesNothing) {
  create("f", "");
  for (const char* settings :
       {R"({"capacity":0})", R"({"ttl_seconds":5})", R"({"type":"rolling"})", "[1]", "{"})
    EXPECT_EQ(outcome(post("f/rebuilds", settings)), "400 invalid_request") << settings;
  const std::string rebuild = begin("f");
  for (const char* options :
       {R"({"keep_as":"f"})", R"({"keep_as":""})", R"({"allow_shrink":1})", R"({"x":1})"})
    EXPECT_EQ(outcome(post(rebuild + "/commit", options)), "400 invalid_request") << options;
  for (const std::string& other : {std::string{"f/rebuilds/x"}, "g" + rebuild.substr(1)}) {
    EXPECT_EQ(ask(other + "/add", "a"), "404 not_found");
    EXPECT_EQ(outcome(post(other + "/commit")), "404 not_found");
    EXPECT_EQ(outcome(http.del("/v1/filters/" + other)), "404 not_found");
  }
  EXPECT_EQ(outcome(post(rebuild + "/commit")), "200");
}

}  // namespace
}  // namespace bloomery::test
