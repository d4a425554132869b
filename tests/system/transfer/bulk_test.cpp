// Many small filters go out and in together, and each fares as it would alone.

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "tests/cli/relay.hpp"
#include "tests/cli/shell.hpp"
#include "tests/support/files.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;

class ManyFilters : public testing::Test {
 protected:
  static constexpr int users = 110;

  // Each holds its number as a key.
  ManyFilters() {
    for (int user = 0; user < users; ++user) {
      const std::string body = fmt::format(
          R"({{"key":"{}","create":{{"type":"rolling","window_seconds":86400,"capacity":100}}}})", user);
      EXPECT_EQ(http_.post(fmt::format("/v1/filters/seen:{}/add", user), body).status, 200);
    }
  }

  static int users_with_their_key(const Daemon& server) {
    HttpClient http = server.client();
    int found = 0;
    for (int user = 0; user < users; ++user) {
      const HttpReply reply = http.get(fmt::format("/v1/filters/seen:{0}/check?key={0}", user));
      EXPECT_THAT(reply.body, testing::Not(HasSubstr("false"))) << user;
      found += reply.status == 200 ? 1 : 0;
    }
    return found;
  }

  static nlohmann::json described(const Daemon& server, const std::string& name) {
    nlohmann::json filter = nlohmann::json::parse(server.client().get("/v1/filters/" + name).body);
    nlohmann::json kept;
    for (const char* field : {"expires_at", "idle_seconds", "created_at", "last_add_at", "count", "seed"})
      kept[field] = filter.at(field);
    return kept;
  }

  [[nodiscard]] std::string restore_with(const std::string& flags) const {
    return fmt::format("bloomery restore b --url {} {}", target_.url(), flags);
  }

  Serve serve_;
  Serve target_;
  HttpClient http_ = serve_.client();
  Shell shell_{serve_.url()};
};

TEST_F(ManyFilters, ShareAFileAndComeBackWithTheirTimesAlsoAfterACrash) {
  shell_.run(
      "bloomery add wide k --create --partitions 3; bloomery expire wide 1h; bloomery expire seen:7 1h");
  for (const char* name : {"wide", "seen:7"})
    ASSERT_EQ(http_.request("PATCH", fmt::format("/v1/filters/{}", name), R"({"idle_seconds":900})").status,
              200);
  EXPECT_THAT(shell_.run("bloomery backup b 2>&1; ls b"),
              testing::EndsWith("\n000001-wide.bloomery\nmanifest.jsonl\nsmall-filters.pack\n"));
  EXPECT_THAT(shell_.run(restore_with("")), HasSubstr("Filters restored: 111 of 111."));
  EXPECT_THAT(shell_.expect_failure(restore_with(""), 3, ""), HasSubstr("and 101 more"));
  shell_.run("bloomery add seen:7 newer --url " + target_.url());
  shell_.run(restore_with("--overwrite"));
  target_.kill();
  target_.restart();
  EXPECT_EQ(users_with_their_key(target_), users);
  for (const char* name : {"wide", "seen:7", "seen:8"})
    EXPECT_EQ(described(target_, name), described(serve_, name)) << name;
}

TEST_F(ManyFilters, AreChosenByPrefixByNameAndByAListAsPeopleSaveIt) {
  EXPECT_THAT(shell_.run("bloomery backup some --prefix seen:10"), HasSubstr("Filters: 11."));
  EXPECT_THAT(shell_.run("bloomery backup two --only seen:1 --only seen:10"), HasSubstr("Filters: 2."));
  shell_.expect_failure("bloomery backup none --only seen:", 4, "no filter \"seen:\"");
  write_file(shell_.folder() / "erased", "\xef\xbb\xbfseen:1\r\n\r\nseen:2 \r\n \r\nseen:x");
  const std::string matches = "Excluded: 2 of the 3 names listed. These match no filter: \"seen:x\".";
  EXPECT_THAT(shell_.run("bloomery backup rest --exclude-from erased"),
              testing::AllOf(HasSubstr("Filters: 108."), HasSubstr(matches)));

  shell_.run("bloomery backup b; iconv -t UTF-16 <<<seen:1 >wide");
  shell_.expect_failure(restore_with("--exclude-from wide"), 1, "is UTF-16");
  shell_.expect_failure(restore_with("--only seen:5 --only seen:x"), 4, "no filter \"seen:x\"");
  shell_.run(restore_with("--only seen:5"));
  EXPECT_EQ(users_with_their_key(target_), 1);
  shell_.run(restore_with("--prefix seen:10"));
  EXPECT_EQ(users_with_their_key(target_), 12);
  EXPECT_THAT(shell_.run(restore_with("--exclude-from erased --overwrite")), HasSubstr(matches));
  EXPECT_EQ(users_with_their_key(target_), users - 2);
}

TEST_F(ManyFilters, BringTheTemplatesOfTheirPrefixAndLeaveThoseThatExist) {
  for (const char* prefix : {"seen:", "other:"})
    ASSERT_EQ(
        http_.put(fmt::format("/v1/templates/{}", prefix), R"({"type":"set","idle_seconds":60})").status,
        201);
  EXPECT_THAT(shell_.run("bloomery backup b"), HasSubstr("Templates: 2."));
  EXPECT_THAT(shell_.run(restore_with("--prefix seen")), HasSubstr("Templates restored: 1."));
  HttpClient target = target_.client();
  EXPECT_EQ(target.get("/v1/templates/seen:").body, http_.get("/v1/templates/seen:").body);
  ASSERT_EQ(target.put("/v1/templates/other:", "{}").status, 201);
  EXPECT_THAT(shell_.expect_failure(restore_with("--prefix other"), 3, ""), HasSubstr("other settings"));
  shell_.run(restore_with("--prefix other --overwrite"));
  EXPECT_EQ(target.get("/v1/templates").body, http_.get("/v1/templates").body);
}

TEST_F(ManyFilters, ThatAreDamagedCutOffOrMixedUpAreNamedAndTheOthersRestored) {
  shell_.run(R"(bloomery backup b
                sed -i 's/"seen:5"/"x"/; s/"seen:6"/"seen:5"/; s/"x"/"seen:6"/' b/manifest.jsonl)");
  const std::filesystem::path pack = shell_.folder() / "b" / "small-filters.pack";
  const std::string bytes = read_file(pack);
  EXPECT_THAT(shell_.expect_failure(restore_with(""), 1, "fail their checksum"),
              HasSubstr("Failed: \"seen:6\", \"seen:5\"."));
  EXPECT_EQ(users_with_their_key(target_), users - 2);
  write_file(pack, bytes.substr(0, bytes.size() - 1));
  shell_.expect_failure(restore_with("--overwrite"), 1, "small-filters.pack is cut short");
}

TEST_F(ManyFilters, ThatAreRenamedOrMadeBetweenTwoListsAreSavedOnce) {
  const auto meddle = [&, done = false](std::string_view bytes) mutable {
    if (bytes.starts_with("GET /v1/filters?limit=1000") && !std::exchange(done, true)) {
      shell_.run("bloomery replace a --from seen:9");
      for (int made = 0; made < 10; ++made)
        http_.put(fmt::format("/v1/filters/new:{}", made), R"({"capacity":10})");
    }
    return true;
  };
  const Relay relay{serve_.port(), {.request = meddle}};
  EXPECT_EQ(shell_.run("bloomery backup b --url " + relay.url() + " >&2; ls b | wc -l"), "2\n");
  EXPECT_THAT(shell_.run(restore_with("")), HasSubstr("Filters restored: 120 of 120."));
  EXPECT_EQ(users_with_their_key(target_), users - 1);
  EXPECT_THAT(target_.client().get("/v1/filters/a/check?key=9").body, HasSubstr("true"));
}

TEST(BulkRoutes, GiveTheFilesOfSingleExportsAndAnswerForEachImport) {
  const Serve serve;
  HttpClient http = serve.client();
  const std::vector<std::string> types{"bloom", "classic", "counting", "set"};
  for (const std::string& type : types) {
    const std::string body =
        fmt::format(R"({{"keys":["a","b"],"create":{{"type":"{}","capacity":100}}}})", type);
    ASSERT_EQ(http.post("/v1/filters/" + type + "/add", body).status, 200);
  }
  const std::string stream = http.get("/v1/export").body;
  EXPECT_THAT(stream, testing::EndsWith("{\"next\":null}\n"));
  EXPECT_THAT(http.get("/v1/export?limit=1&prefix=c").body, testing::EndsWith("{\"next\":\"classic\"}\n"));
  ASSERT_THAT(http.post("/v1/import?overwrite=true", stream).body, testing::Not(HasSubstr("error")));
  for (const std::string& type : types)
    EXPECT_NE(stream.find(http.get("/v1/filters/" + type + "/export").body), std::string::npos) << type;

  const std::string file = http.get("/v1/filters/set/export").body;
  const auto record = [](const std::string& name, const std::string& bytes, const std::string& more = "") {
    return fmt::format("{{\"name\":\"{}\",\"bytes\":{}{}}}\r\n{}", name, bytes.size(), more, bytes);
  };
  const std::string body = record("cut", file.substr(0, file.size() - 1)) + record("set", file) +
                           record("typo", file, R"(,"expiry":1)") + record("..", file) + record("new", file);
  const nlohmann::json reply = nlohmann::json::parse(http.post("/v1/import", body).body);
  std::string codes;
  for (const nlohmann::json& result : reply.at("results"))
    codes += (result.contains("error") ? result.at("error").at("code").get<std::string>() : "made") + " ";
  EXPECT_EQ(codes, "invalid_request filter_exists invalid_request invalid_request made ");
  EXPECT_EQ(http.get("/v1/filters/cut").status, 404);
  EXPECT_EQ(http.post("/v1/import", record("other", file).substr(0, 60)).status, 400);
  EXPECT_EQ(http.post("/v1/import", "users\n").status, 400);
}

}  // namespace
}  // namespace bloomery::test
