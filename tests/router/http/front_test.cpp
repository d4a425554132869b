#include "router/http/front.hpp"

#include <gtest/gtest.h>

#include <list>
#include <set>

#include "tests/router/http/padded.hpp"
#include "tests/router/service/scripted_cluster.hpp"

namespace bloomery {
namespace {

using filter::Answer;
using Headers = std::vector<http::Header>;

class Front : public testing::Test {
 protected:
  Front() {
    cluster.publish();
    cluster.deliver();
    cluster.log.clear();
  }

  // The status stays 0 until there is a reply.
  const http::Response& send(std::string_view method, std::string_view target, std::string_view body = "",
                             const Headers& headers = {}) {
    http::Response& response = responses_.emplace_back(http::Response{.status = 0});
    http::Request request{method, target, headers, bodies_.emplace_back(body).view()};
    http::Admission admission = front_.admit(request);
    if (admission.refusal) return response = *admission.refusal;
    request.admitted = admission.state;
    front_.handle(request, [&response](http::Response given) { response = std::move(given); });
    cluster.deliver();
    return response;
  }

  void create(const std::string& name) {
    ASSERT_EQ(send("PUT", "/v1/filters/" + name, R"({"capacity":1000,"error_rate":1e-9,"seed":7})").status,
              201);
  }

  // From now on every call of this kind gets `response`, or no reply.
  template <class Op>
  void answer(const std::optional<Response>& response) {
    cluster.network = [this, response](NodeId node, const Call& call) -> std::optional<Reply> {
      if (!std::holds_alternative<Op>(*call.request)) return cluster.serve(node, call);
      if (!response) return std::nullopt;
      return Reply{call.id, cluster.shard_time, *response};
    };
  }

  static std::string header(const http::Response& response, std::string_view name) {
    for (const auto& [one, value] : response.headers) {
      if (one == name) return value;
    }
    return "none";
  }

  test::ScriptedCluster cluster{1};
  const std::string summary =  // of the first filter that is made
      R"({"name":"a\"b/c+d é","id":"0000000000000064","type":"bloom","layout":"ordered","capacity":1000,)"
      R"("error_rate":0.01,"grow":true,"expansion":2,"partitions":1,"seed":7,"hash_bytes":8,"expires_at":null,"idle_seconds":null,"created_at":null,"lost_keys_at":null,"rebuild":null,"filling":false)";
  const std::string first_filter = "/v1/filters/a%22b%2Fc+d%20é";
  const std::string first_settings = R"({"capacity":1000,"seed":7})";

 private:
  api::Front front_{cluster.router};
  std::list<test::Padded> bodies_;
  std::list<http::Response> responses_;
};

TEST_F(Front, ACreateSaysWhetherTheFilterIsNewAndGivesItsTag) {
  const auto& made = send("PUT", first_filter, first_settings);
  EXPECT_EQ(made.status, 201);
  EXPECT_TRUE(made.body.starts_with(summary + R"(,"count":0,"bytes":)")) << made.body;
  EXPECT_EQ(header(made, "ETag"), "\"0000000000000064\"");

  answer<request::Measure>(
      response::Measurement{.partitions = 1, .count = 2, .bytes = 128, .error_rate_sum = 1e-12});
  const auto& again = send("PUT", first_filter, first_settings);
  EXPECT_EQ(again.status, 200);
  EXPECT_EQ(again.body, summary +
                            R"(,"count":2,"bytes":128,"estimated_error_rate":1e-12,)"
                            R"("last_add_at":null,"adds_since_build":true,"lineage":"0000000000000064",)"
                            R"("fill":0.002,"checks":0,"hits":0})");
  EXPECT_EQ(header(again, "ETag"), "\"0000000000000064\"");
}

TEST_F(Front, AListNamesItsNextPage) {
  send("PUT", first_filter, first_settings);
  create("b");
  EXPECT_EQ(send("GET", "/v1/filters?limit=1").body,
            "{\"filters\":[" + summary + R"(}],"next":"a\"b/c+d é"})");

  // A lone shard is asked for one more than a page.
  const auto asked = [&] {
    const auto& page = std::get<request::List>(*cluster.log.back().call.request);
    return fmt::format("{}|{}|{}", page.prefix, page.after, page.limit - 1);
  };
  send("GET", "/v1/filters?prefix=&after=&limit=");
  EXPECT_EQ(asked(), "|\x02|100");  // after the hidden names
  const auto& last = send("GET", "http://localhost:7600/v1/filters?prefix=a+b&after=%26&limit=1e3");
  EXPECT_EQ(asked(), "a b|&|1000");
  EXPECT_EQ(last.body, R"({"filters":[],"next":null})");
}

TEST_F(Front, ATagThatCannotBeReadNeverMakesADropUnconditional) {
  const auto drop = [&](std::string_view tags) {
    return send("DELETE", "/v1/filters/f", "", {{"if-match", tags}}).status;
  };
  create("f");
  for (const auto* tags : {"", "junk", R"(W/"0000000000000064")", R"("64")"})
    EXPECT_EQ(drop(tags), 412) << tags;
  EXPECT_EQ(drop(R"("0000000000000064" , 0000000000000ABD)"), 204);
  create("f");
  EXPECT_EQ(drop(R"("0000000000000abc" , 0000000000000065)"), 204);
  create("f");
  EXPECT_EQ(drop("*"), 204);
  create("f");
  EXPECT_EQ(send("DELETE", "/v1/filters/f").status, 204);
}

TEST_F(Front, KeysStayValidWhileOtherRequestsComeAndGo) {
  create("slow");
  create("quick");
  cluster.router.descriptors().forget("slow");
  answer<request::Lookup>(std::nullopt);
  const auto& slow = send("POST", "/v1/filters/slow/add", R"({"keys":["a\tb","c","c"]})");
  for (int other = 0; other < 3; ++other) {
    EXPECT_EQ(send("POST", "/v1/filters/quick/check", R"({"key":"x\ny"})").body, R"({"present":false})");
  }
  ASSERT_EQ(slow.status, 0);
  answer<request::Digest>(std::nullopt);
  cluster.run_for(5s);
  EXPECT_EQ(slow.body, R"({"added":[true,true,false]})");
  EXPECT_EQ(send("GET", "/v1/filters/slow/check?key=a%09b").body, R"({"present":true})");
}

TEST_F(Front, OnlyTextPlainMeansLines) {
  create("f");
  EXPECT_EQ(
      send("POST", "/v1/filters/f/check", "a\nb\n", {{"content-type", "Text/Plain ; charset=UTF-8"}}).body,
      R"({"present":[false,false]})");
  EXPECT_EQ(send("POST", "/v1/filters/f/check", R"({"key":"a"})",
                 {{"Content-Type", "application/x-www-form-urlencoded"}})
                .body,
            R"({"present":false})");
}

TEST_F(Front, AKeyInTheQueryIsDecodedOnce) {
  const std::vector<std::pair<std::string, std::string_view>> cases{
      {"key=a+b%2B%2520", "a b+%20"}, {"key=", ""},        {"key", ""},
      {"&key=é[]=?&", "é[]=?"},       {"key=%ff", "\xff"}, {"encoding=HEX&key=6162", "ab"}};
  for (const auto& [query, key] : cases) {
    create("f");
    test::write_keys<request::Add>(cluster.router, "f", {&key, 1}, {}, [](const KeyResult& /*added*/) {});
    cluster.deliver();
    EXPECT_EQ(send("GET", "/v1/filters/f/check?" + query).body, R"({"present":true})") << query;
    send("DELETE", "/v1/filters/f");
  }
}

TEST_F(Front, AnAddThatPartlyFailsSaysWhichKeysItTook) {
  create("f");
  answer<request::Add>(
      response::Answers{{Answer::yes, Answer::unsettled}, Error{ErrorCode::filter_full, "full"}});
  const auto& some = send("POST", "/v1/filters/f/add", R"({"keys":[1,2]})");
  EXPECT_EQ(some.status, 409);
  EXPECT_EQ(some.body, R"({"error":{"code":"filter_full","message":"full"},"added":[true,null]})");

  answer<request::Add>(Error{ErrorCode::unavailable, "gone"});
  EXPECT_EQ(send("POST", "/v1/filters/f/add", R"({"key":1})").body,
            R"({"error":{"code":"unavailable","message":"gone"},"added":null})");
  EXPECT_EQ(send("POST", "/v1/filters/g/add", R"({"key":1})").body,
            R"({"error":{"code":"filter_not_found","message":"there is no filter \"g\""}})");
}

TEST_F(Front, AFailedCheckHasItsStatusAndNoAnswer) {
  create("f");
  const std::vector<unsigned> statuses{400, 401, 403, 404, 404, 405, 409, 409,
                                       409, 412, 413, 429, 503, 507, 507};
  for (std::size_t code = 0; code < statuses.size(); ++code) {
    answer<request::Check>(Error{static_cast<ErrorCode>(code), "\"a\"\n\xff"});
    const auto& reply = send("POST", "/v1/filters/f/check", R"({"key":1})");
    EXPECT_EQ(reply.status, statuses[code]);
    EXPECT_TRUE(reply.body.ends_with(R"("message":"\"a\"\n�"}})")) << reply.body;
    EXPECT_EQ(header(reply, "Retry-After"), reply.status == 429 || reply.status == 503 ? "1" : "none");
  }
}

TEST_F(Front, ARemoveWhoseFirstReplyIsOutOfReachIsNotRiskedAgain) {
  ASSERT_EQ(send("PUT", "/v1/filters/f", R"({"type":"counting"})").status, 201);
  // As during a replace: the partition refuses the generation that the router knows, and the name has the
  // next.
  cluster.network = [this](NodeId node, const Call& call) -> Reply {
    if (std::holds_alternative<request::Remove>(*call.request)) return {call.id, {}, response::NoPartition{}};
    Reply reply = cluster.serve(node, call);
    if (auto* found = std::get_if<response::Filters>(&reply.response)) ++found->descriptors.at(0).generation;
    return reply;
  };
  const auto& reply = send("POST", "/v1/filters/f/remove", R"({"key":1})");
  EXPECT_NE(reply.body.find("the outcome of the remove is unknown"), std::string::npos) << reply.body;
  EXPECT_EQ(cluster.sent<request::Remove>().size(), 1);
}

TEST_F(Front, OnlyTheSameWriteWithTheSameKeyHasTheSameId) {
  create("f");
  create("g");
  const auto id_of = [&](std::string_view method, std::string_view target, std::string_view body,
                         std::string_view key) {
    cluster.log.clear();
    send(method, target, body, {{"Idempotency-Key", key}});
    const auto kept = [](const auto& sent) { return sent.call.ticket.kept; };
    EXPECT_EQ(std::ranges::count_if(cluster.log, kept), 1) << target;
    return cluster.log
        .at(static_cast<std::size_t>(std::ranges::find_if(cluster.log, kept) - cluster.log.begin()))
        .call.ticket.id;
  };
  const RequestId first = id_of("POST", "/v1/filters/f/add", R"({"key":"61"})", "k");
  EXPECT_EQ(id_of("POST", "/v1/filters/%66/add", R"({"key":"61"})", "k"), first);
  send("POST", "/v1/filters/f/add", R"({"key":"61"})");
  EXPECT_FALSE(cluster.log.back().call.ticket.kept);

  const std::set ids{first,
                     id_of("POST", "/v1/filters/f/add", R"({"key":"61"})", "other"),
                     id_of("POST", "/v1/filters/f/add", R"({"key":"62"})", "k"),
                     id_of("POST", "/v1/filters/g/add", R"({"key":"61"})", "k"),
                     id_of("POST", "/v1/filters/f/add?encoding=hex", R"({"key":"61"})", "k"),
                     id_of("POST", "/v1/filters/h/add", R"({"key":"61","create":{}})", "k"),
                     id_of("PUT", "/v1/filters/i", "", "k"),
                     id_of("DELETE", "/v1/filters/i", "", "k")};
  EXPECT_EQ(ids.size(), 8);
}

TEST_F(Front, ABadRequestIsToldWhyAndNeverReachesAShard) {
  struct Case {
    std::string method, target;
    unsigned status;
    std::string cause;
    Headers headers;
  };
  const std::vector<Case> cases{
      {"PUT", "/v1/filters/", 400, "has 0 bytes"},
      {"PUT", "/v1/filters/" + std::string(257, 'n'), 400, "has 257 bytes"},
      {"PUT", "/v1/filters/%2E%2E", 400, "is '..'"},
      {"PUT", "/v1/filters/a%0D%0Ab", 400, "has a control"},
      {"PUT", "/v1/filters/a%C2%85", 400, "has a control"},
      {"PUT", "/v1/filters/caf%E9", 400, "is not UTF-8"},
      {"PUT", "/v1/filters/100%", 400, "%25"},
      {"PUT", "/v1/filters/f?capacity=5", 400, "unknown query parameter 'capacity'"},
      {"PUT", "/v1/filters/a/b", 404, "%2F"},
      {"POST", "/v1/filters/f/shrink", 404, "unknown route"},
      {"POST", "/v1/filters/f/add?encodng=hex", 400, "'encodng'"},
      {"POST", "/v1/filters/f/add?encoding=", 400, "hex or base64"},
      {"POST", "/v1/filters/f/add", 400, "Idempotency-Key", {{"Idempotency-Key", ""}}},
      {"POST", "/v1/filters/f/add", 400, "uncompressed", {{"Content-Encoding", "gzip"}}},
      {"GET", "/v1/filters/f/check", 400, "no key"},
      {"GET", "/v1/filters/f/check?key=a&key=b", 400, "twice"},
      {"GET", "/v1/filters/f/check?key=%4", 400, "%25"},
      {"GET", "/v1/filters/f/check?key=" + std::string(65537, 'k'), 413, "65536"},
      {"GET", "/v1/filters?limit=1001", 400, "from 1 to 1000"},
      {"GET", "/v1/plan?capacity=many", 400, "capacity is the text 'many'"},
      {"GET", "/v1/plan?error_rate=nan", 400, "from 1e-9 to 0.5"},
      {"GET", "/v1/plan?capacity=0.01&error_rate=1000", 400, "swapped"},
      {"GET", "/v1/filters/f/add", 405, "use POST"},
  };
  for (const Case& one : cases) {
    const auto& reply = send(one.method, one.target, R"({"key":"a"})", one.headers);
    EXPECT_EQ(reply.status, one.status) << one.target.substr(0, 60);
    EXPECT_NE(reply.body.find(one.cause), std::string::npos) << reply.body;
  }
  EXPECT_EQ(header(send("POST", "/v1/filters/f"), "Allow"), "GET, HEAD, PUT, PATCH, DELETE");
  EXPECT_TRUE(cluster.log.empty());
}

TEST_F(Front, ItIsAliveAlsoWhenItIsNotReady) {
  EXPECT_EQ(send("GET", "/readyz").status, 200);
  cluster.router.begin_shutdown();
  EXPECT_EQ(send("GET", "/healthz?probe=1").status, 200);
  EXPECT_EQ(send("GET", "/readyz").status, 503);
}

TEST_F(Front, TheClusterIsShownByNodeNames) {
  cluster.publish({});
  EXPECT_EQ(
      send("GET", "/v1/cluster").body,
      R"({"healthy":false,"problems":[],"notes":[],"version":null,"upgrade":[],"etcd":null,"nodes":[],"shards":[]})");
  cluster.publish({.id = 1,
                   .shards = 1,
                   .replicas = 2,
                   .members = {{.id = 1, .name = "one", .address = "h:1", .zone = "z", .version = 1}},
                   .alive = {1},
                   .records = {{.version = 1, .epoch = 3, .leader = 1, .in_sync = {1, 2}}},
                   .target = {{1}},
                   .version = 1});
  const std::string body = send("GET", "/v1/cluster").body;
  EXPECT_EQ(body.substr(body.find(R"("version")")),
            R"("version":1,"upgrade":["one"],"etcd":null,"nodes":[{"id":"0000000000000001","name":"one",)"
            R"("address":"h:1","zone":"z","state":"unreachable","drained":false,"absent":false,"slow":false,)"
            R"("version":1,"age_ms":null}],)"
            R"("shards":[{"id":0,"epoch":3,"leader":"one","in_sync":["one","0000000000000002"],)"
            R"("available":false,"age_ms":null}]})");
}

}  // namespace
}  // namespace bloomery
