#include "router/http/front.hpp"

#include <gtest/gtest.h>

#include <list>
#include <set>

#include "tests/router/http/padded.hpp"

namespace bloomery {
namespace {

using filter::Answer;
using Headers = std::vector<http::Header>;

// Notes what it is asked and leaves the answer to the test, so that every outcome can be had.
struct ScriptedService final : FilterService {
  void create(const FilterTarget& filter, const Settings&, IdempotencyId write,
              Done<Creation> done) override {
    note(filter, write);
    created = done;
  }
  void describe(const FilterTarget& filter, Done<Description> done) override {
    note(filter);
    described = done;
  }
  void list(const std::string& prefix, const std::string& after, std::uint32_t limit,
            Done<FilterPage> done) override {
    note(fmt::format("{}|{}|{}", prefix, after, limit));
    listed = done;
  }
  void drop(const FilterTarget& filter, IdempotencyId write, Done<void> done) override {
    note(filter, write);
    dropped = done;
  }
  void replace(const FilterTarget& filter, const FilterTarget& /*from*/, IdempotencyId write,
               Done<Description> done) override {
    note(filter, write);
    described = done;
  }
  void rename(const FilterTarget& filter, const FilterTarget& /*from*/, IdempotencyId write,
              Done<Description> done) override {
    note(filter, write);
    described = done;
  }
  void find(const std::string& filter, Done<Descriptor> /*done*/) override { note(filter); }
  void count(Done<std::uint64_t> /*done*/) override { note(""); }
  void scan(std::uint64_t /*cursor*/, std::uint32_t /*limit*/, Done<NamePage> /*done*/) override { note(""); }
  void set_expiry(const FilterTarget& filter, const ExpiryChange& /*change*/, IdempotencyId write,
                  Done<bool> /*done*/) override {
    note(filter, write);
  }
  void merge(const FilterTarget& filter, const FilterTarget& /*from*/, IdempotencyId write,
             Done<Description> done) override {
    note(filter, write);
    described = done;
  }
  void remove(const FilterTarget& filter, Keys given, IdempotencyId write,
              std::function<void(Additions)> done) override {
    add(filter, given, write, done);
  }
  void begin_export(const FilterTarget& filter, filter::FileFormat /*format*/,
                    Done<std::shared_ptr<Export>> done) override {
    note(filter);
    done(fail(ErrorCode::filter_not_found, "no such filter"));
  }
  std::shared_ptr<Import> begin_import(const FilterTarget& filter,
                                       const ImportOptions& /*options*/) override {
    note(filter);
    return nullptr;
  }
  void add(const FilterTarget& filter, Keys given, IdempotencyId write,
           std::function<void(Additions)> done) override {
    note(filter, write);
    keys = given;
    added = done;
  }
  void check(const FilterTarget& filter, Keys given, Done<std::vector<Answer>> done) override {
    note(filter);
    keys = given;
    checked = done;
  }
  SharedView view() const override { return std::make_shared<ClusterView>(cluster); }
  bool ready() const override { return is_ready; }

  void note(const FilterTarget& filter, IdempotencyId write = {}) {
    ++calls;
    name = filter.name;
    only_ids = filter.precondition.only_ids;
    id = write;
  }

  int calls = 0;
  std::string name;
  IdempotencyId id;
  Keys keys;
  std::optional<std::vector<FilterId>> only_ids;
  Done<Creation> created;
  Done<Description> described;
  Done<FilterPage> listed;
  Done<void> dropped;
  std::function<void(Additions)> added;
  Done<std::vector<Answer>> checked;
  ClusterView cluster;
  bool is_ready = false;
};

class Front : public testing::Test {
 protected:
  // The status stays 0 until there is a reply.
  const http::Response& send(std::string_view method, std::string_view target, std::string_view body = "",
                             const Headers& headers = {}) {
    http::Response& response = responses_.emplace_back(http::Response{.status = 0});
    front_.handle({method, target, headers, bodies_.emplace_back(body).view()},
                  [&response](http::Response given) { response = std::move(given); });
    return response;
  }

  static std::string header(const http::Response& response, std::string_view name) {
    for (const auto& [one, value] : response.headers) {
      if (one == name) return value;
    }
    return "none";
  }

  ScriptedService service;
  const Description users{
      .descriptor = {.name = "a\"b", .id = 0xabc, .goal = {1000, 0.01, true, 2, 1}, .seed = 7},
      .count = 2,
      .bytes = 128,
      .estimated_error_rate = 1e-12};
  const std::string summary =
      R"({"name":"a\"b","id":"0000000000000abc","type":"bloom","capacity":1000,)"
      R"("error_rate":0.01,"grow":true,"expansion":2,"partitions":1,"seed":7,"expires_at":null,"lost_keys_at":null)";

 private:
  HttpFront front_{service};
  std::list<test::Padded> bodies_;
  std::list<http::Response> responses_;
};

TEST_F(Front, ACreateSaysWhetherTheFilterIsNewAndGivesItsTag) {
  for (const bool is_new : {true, false}) {
    const auto& reply = send("PUT", "/v1/filters/a%2Fb+c%20é");
    EXPECT_EQ(service.name, "a/b+c é");
    service.created(Creation{users, is_new});
    EXPECT_EQ(reply.status, is_new ? 201 : 200);
    EXPECT_EQ(reply.body, summary + R"(,"count":2,"bytes":128,"estimated_error_rate":1e-12})");
    EXPECT_EQ(header(reply, "ETag"), "\"0000000000000abc\"");
  }
}

TEST_F(Front, AListNamesItsNextPage) {
  const auto& first = send("GET", "/v1/filters?prefix=&after=&limit=");
  EXPECT_EQ(service.name, "||100");
  service.listed(FilterPage{{users.descriptor}, true});
  EXPECT_EQ(first.body, "{\"filters\":[" + summary + R"(}],"next":"a\"b"})");

  const auto& last = send("GET", "http://localhost:7600/v1/filters?prefix=a+b&after=%26&limit=1e3");
  EXPECT_EQ(service.name, "a b|&|1000");
  service.listed(FilterPage{});
  EXPECT_EQ(last.body, R"({"filters":[],"next":null})");
}

TEST_F(Front, ATagThatCannotBeReadNeverMakesADropUnconditional) {
  using Ids = std::vector<FilterId>;
  const auto ids_for = [&](std::string_view tags) {
    send("DELETE", "/v1/filters/f", "", {{"if-match", tags}});
    return service.only_ids;
  };
  EXPECT_EQ(ids_for(R"("0000000000000abc" , 0000000000000ABD)"), (Ids{0xabc, 0xabd}));
  EXPECT_EQ(ids_for("*"), std::nullopt);
  for (const auto* tags : {"", "junk", R"(W/"0000000000000abc")", R"("abc")"})
    EXPECT_EQ(ids_for(tags), Ids{});

  const auto& reply = send("DELETE", "/v1/filters/f");
  EXPECT_EQ(service.only_ids, std::nullopt);
  service.dropped({});
  EXPECT_EQ(reply.status, 204);
}

TEST_F(Front, KeysStayValidWhileOtherRequestsComeAndGo) {
  const auto& slow = send("POST", "/v1/filters/f/add", R"({"keys":["a\tb","c"]})");
  const auto slow_keys = service.keys;
  const auto finish_slow = service.added;
  for (int other = 0; other < 3; ++other) {
    const auto& quick = send("POST", "/v1/filters/f/check", R"({"key":"x\ny"})");
    service.checked(std::vector{Answer::no});
    EXPECT_EQ(quick.body, R"({"present":false})");
  }
  EXPECT_EQ(std::vector(slow_keys.begin(), slow_keys.end()), (std::vector<std::string_view>{"a\tb", "c"}));
  finish_slow({{Answer::yes, Answer::no}});
  EXPECT_EQ(slow.body, R"({"added":[true,false]})");
}

TEST_F(Front, OnlyTextPlainMeansLines) {
  send("POST", "/v1/filters/f/check", "a\nb\n", {{"content-type", "Text/Plain ; charset=UTF-8"}});
  EXPECT_EQ(service.keys.size(), 2);
  send("POST", "/v1/filters/f/check", R"({"key":"a"})",
       {{"Content-Type", "application/x-www-form-urlencoded"}});
  EXPECT_EQ(service.keys.size(), 1);
}

TEST_F(Front, AKeyInTheQueryIsDecodedOnce) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"key=a+b%2B%2520", "a b+%20"}, {"key=", ""},        {"key", ""},
      {"&key=é[]=?&", "é[]=?"},       {"key=%ff", "\xff"}, {"encoding=HEX&key=6162", "ab"}};
  for (const auto& [query, key] : cases) {
    const auto& reply = send("GET", "/v1/filters/f/check?" + query);
    ASSERT_EQ(reply.status, 0) << reply.body;
    EXPECT_EQ(service.keys[0], key);
    service.checked(std::vector{Answer::yes});
    EXPECT_EQ(reply.body, R"({"present":true})");
  }
}

TEST_F(Front, AnAddThatPartlyFailsSaysWhichKeysItTook) {
  const auto& some = send("POST", "/v1/filters/f/add", R"({"keys":[1,2]})");
  service.added({{Answer::yes, Answer::unsettled}, Error{ErrorCode::filter_full, "full"}});
  EXPECT_EQ(some.status, 409);
  EXPECT_EQ(some.body, R"({"error":{"code":"filter_full","message":"full"},"added":[true,null]})");

  const auto& one = send("POST", "/v1/filters/f/add", R"({"key":1})");
  service.added({{Answer::unsettled}, Error{ErrorCode::unavailable, "gone"}});
  EXPECT_EQ(one.body, R"({"error":{"code":"unavailable","message":"gone"},"added":null})");

  const auto& none = send("POST", "/v1/filters/f/add", R"({"key":1})");
  service.added({{}, Error{ErrorCode::filter_not_found, "no"}});
  EXPECT_EQ(none.body, R"({"error":{"code":"filter_not_found","message":"no"}})");
}

TEST_F(Front, AFailedCheckHasItsStatusAndNoAnswer) {
  const std::vector<unsigned> statuses{400, 401, 403, 404, 404, 405, 409, 409,
                                       409, 412, 413, 429, 503, 507, 507};
  for (std::size_t code = 0; code < statuses.size(); ++code) {
    const auto& reply = send("POST", "/v1/filters/f/check", R"({"key":1})");
    service.checked(fail(Error{static_cast<ErrorCode>(code), "\"a\"\n\xff"}));
    EXPECT_EQ(reply.status, statuses[code]);
    EXPECT_TRUE(reply.body.ends_with(R"("message":"\"a\"\n�"}})")) << reply.body;
    EXPECT_EQ(header(reply, "Retry-After"), reply.status == 429 || reply.status == 503 ? "1" : "none");
  }
}

TEST_F(Front, OnlyTheSameWriteWithTheSameKeyHasTheSameId) {
  const auto id_of = [&](std::string_view method, std::string_view target, std::string_view body,
                         std::string_view key) {
    EXPECT_EQ(send(method, target, body, {{"Idempotency-Key", key}}).status, 0);
    return service.id.value();
  };
  const std::set ids{id_of("POST", "/v1/filters/f/add", R"({"key":"61"})", "k"),
                     id_of("POST", "/v1/filters/f/add", R"({"key":"61"})", "other"),
                     id_of("POST", "/v1/filters/f/add", R"({"key":"62"})", "k"),
                     id_of("POST", "/v1/filters/g/add", R"({"key":"61"})", "k"),
                     id_of("POST", "/v1/filters/f/add?encoding=hex", R"({"key":"61"})", "k"),
                     id_of("PUT", "/v1/filters/f", "", "k"),
                     id_of("DELETE", "/v1/filters/f", "", "k")};
  EXPECT_EQ(ids.size(), 7);
  EXPECT_TRUE(ids.contains(id_of("POST", "/v1/filters/%66/add", R"({"key":"61"})", "k")));
  send("POST", "/v1/filters/f/add", R"({"key":"61"})");
  EXPECT_FALSE(service.id);
}

TEST_F(Front, ABadRequestIsToldWhyAndNeverReachesTheService) {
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
  EXPECT_EQ(header(send("POST", "/v1/filters/f"), "Allow"), "GET, HEAD, PUT, DELETE");
  EXPECT_EQ(service.calls, 0);
}

TEST_F(Front, ItIsAliveBeforeItIsReady) {
  EXPECT_EQ(send("GET", "/healthz?probe=1").status, 200);
  EXPECT_EQ(send("GET", "/readyz").status, 503);
  service.is_ready = true;
  EXPECT_EQ(send("GET", "/readyz").status, 200);
}

TEST_F(Front, TheClusterIsShownByNodeNames) {
  EXPECT_EQ(
      send("GET", "/v1/cluster").body,
      R"({"healthy":false,"problems":[],"version":null,"upgrade":[],"etcd":null,"nodes":[],"shards":[]})");
  service.cluster = {.id = 1,
                     .shards = 1,
                     .replicas = 2,
                     .members = {{.id = 1, .name = "one", .address = "h:1", .zone = "z", .version = 1}},
                     .alive = {1},
                     .records = {{.version = 1, .epoch = 3, .leader = 1, .in_sync = {1, 2}}},
                     .target = {{1}},
                     .version = 1};
  const std::string body = send("GET", "/v1/cluster").body;
  EXPECT_EQ(body.substr(body.find(R"("version")")),
            R"("version":1,"upgrade":["one"],"etcd":null,"nodes":[{"id":"0000000000000001","name":"one",)"
            R"("address":"h:1","zone":"z","state":"unreachable","drained":false,"version":1,"age_ms":null}],)"
            R"("shards":[{"id":0,"epoch":3,"leader":"one","in_sync":["one","0000000000000002"],)"
            R"("available":false,"age_ms":null}]})");
}

}  // namespace
}  // namespace bloomery
