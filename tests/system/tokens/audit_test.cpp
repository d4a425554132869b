#include <sstream>

#include "router/http/front.hpp"
#include "tests/system/tokens/shared_server.hpp"

namespace bloomery::test {
namespace {

class Audit : public SharedServer {
 protected:
  // Those since the last call. Each is written before its request is answered.
  Args new_lines() {
    const std::string log = server_.serve.process().err();
    std::istringstream text{log.substr(std::exchange(read_, log.size()))};
    Args lines;
    for (std::string line; std::getline(text, line);) {
      if (const std::size_t at = line.find(" info audit "); at != line.npos)
        lines.push_back(line.substr(at + 12));
    }
    return lines;
  }

  std::size_t read_ = 0;
};

TEST_F(Audit, EachChangeAndExportHasOneLineWithItsToken) {
  const std::string secret = token("app", R"({"can":["check","write","export"]})");
  EXPECT_THAT(new_lines(),
              testing::ElementsAre(testing::StartsWith(
                  R"(token="--token" action=create-token name="app" settings="{\"can\":[\"check\",)")));
  const Args wanted{R"(token="app" action=create name="a" outcome=ok)",
                    R"(token="app" action=create name="b\"outcome=ok" outcome=ok)",
                    R"(token="app" action=export name="a" outcome=ok)",
                    R"(token="app" action=replace name="c" from="a" outcome=ok)",
                    R"(token="app" action=drop name="c" outcome=ok)",
                    R"(token="app" action=drop name="c" outcome=refused)"};
  HttpClient client = http(secret);
  client.put("/v1/filters/a", "");
  for (int time = 0; time < 2; ++time)
    client.post("/v1/filters/b%22outcome=ok/add", R"({"keys":["k"],"create":{}})");
  client.get("/v1/filters/a/check?key=k");
  client.get("/v1/filters/a/export");
  client.post("/v1/filters/c/replace", R"({"from":"a"})");
  for (int time = 0; time < 2; ++time) client.del("/v1/filters/c");
  EXPECT_EQ(new_lines(), wanted);

  client.del("/v1/filters?prefix=b");
  EXPECT_EQ(new_lines(), Args{R"(token="app" action=drop prefix="b" outcome=ok)"});

  RespClient redis = resp(secret);
  for (const char* command :
       {"BF.RESERVE a 0.01 100", "BF.ADD b\"outcome=ok k", "BF.ADD b\"outcome=ok k", "BF.EXISTS a k",
        "BF.SCANDUMP a 0", "BF.SCANDUMP a 1", "RENAME a c", "DEL c", "DEL c"})
    redis(command);
  EXPECT_EQ(new_lines(), wanted);

  resp(admin_token)("FLUSHALL");
  http().post("/v1/cluster/nodes/n1/drain", "");
  http().del("/v1/tokens/app");
  EXPECT_EQ(new_lines(), (Args{R"(token="--token" action=drop prefix="" outcome=ok)",
                               R"(token="--token" action=drain-node name="n1" outcome=refused)",
                               R"(token="--token" action=revoke-token name="app" outcome=ok)"}));
}

TEST(AuditTable, NoRouteThatChangesOrExportsIsLeftOut) {
  for (const api::Route& route : api::routes()) {
    const bool works_on_keys = route.start == nullptr;
    const bool has_line_for_each_filter = route.path == "/v1/import";
    const bool matters = route.method != "GET" || route.needs == Rights::exports;
    EXPECT_EQ(!route.action.empty(), matters && !works_on_keys && !has_line_for_each_filter) << route.path;
  }
}

}  // namespace
}  // namespace bloomery::test
