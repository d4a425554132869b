#include "tests/system/faults/workload.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "common/base/quote.hpp"
#include "tests/support/serve.hpp"

namespace bloomery::test {
namespace {

constexpr std::size_t batch_keys = 100;
constexpr Duration think_time = 20ms;

bool all_are(bool wanted, HttpClient& http, std::string_view path, const std::string& prefix,
             std::size_t first, std::size_t count) {
  const HttpReply reply = http.post(path, keys(prefix, first, count));
  if (reply.status == 200 && trues(reply) == (wanted ? count : 0)) return true;
  ADD_FAILURE() << fmt::format("{} of {} keys from {}-{}: {} with {} true: {:.400}", path, count, prefix,
                               first, reply.status, trues(reply), reply.body);
  return false;
}

}  // namespace

ClusterShape patient(int nodes, int routers) {
  return {.nodes = nodes,
          .routers = routers,
          .shards = 8,
          .node_args = {"--threads=2", "--log-level=debug"},
          .router_args = {"--threads=1", "--request-timeout=50s"}};
}

void create_keys(const Daemon& front) {
  const HttpReply reply =
      front.client().put("/v1/filters/keys", R"({"capacity":5e5,"error_rate":1e-9,"partitions":8,"seed":1})");
  if (reply.status / 100 != 2) throw std::runtime_error{"cannot create the filter: " + reply.body};
}

std::string keys(std::string_view prefix, std::size_t first, std::size_t count) {
  std::string body = R"({"keys":[)";
  for (std::size_t key = first; key < first + count; ++key) {
    body.append(key == first ? "\"" : ",\"").append(prefix).append("-").append(std::to_string(key)) += '"';
  }
  return body + "]}";
}

std::size_t trues(const HttpReply& reply) {
  std::size_t count = 0;
  for (auto at = reply.body.find("true"); at != std::string::npos; at = reply.body.find("true", at + 1))
    ++count;
  return count;
}

Printed operate(Cluster& cluster, const Args& args) {
  Args line{bloomery_binary, "cluster"};
  line.insert(line.end(), args.begin(), args.end());
  line.push_back("--url=" + std::ranges::find_if(cluster.routers(), &Daemon::is_up)->url());
  const Process process{std::move(line)};
  const int code = process.wait().value_or(-1);
  return {code, process.err() + process.out()};
}

void wait_for_status(Cluster& cluster, const std::string& pattern) {
  std::string text;
  const auto shown = [&] {
    text = operate(cluster, {"status"}).text;
    if (testing::Value(text, testing::ContainsRegex(pattern))) return true;
    std::this_thread::sleep_for(100ms);
    return false;
  };
  if (!wait_until(shown))
    throw std::runtime_error{fmt::format("no {} in the status:\n{}", quote(pattern), text)};
}

void expect_whole(Cluster& cluster) {
  cluster.wait_until_healthy();
  const Printed verified = operate(cluster, {"verify"});
  EXPECT_EQ(verified.code, 0);
  EXPECT_THAT(verified.text, testing::HasSubstr("Consistent. Shards: 8."));
}

Workload::Workload(Cluster& cluster) {
  static int made = 0;
  create_keys(cluster.router());
  const std::size_t routers = cluster.routers().size();
  for (std::size_t index = 0; index < routers; ++index) {
    Client& client = clients_.emplace_back(fmt::format("client{}", made++), cluster.router(index).client(),
                                           cluster.router((index + 1) % routers).client());
    client.thread = std::jthread{run, std::ref(client)};
  }
  wait_for_progress();
}

Workload::~Workload() {
  for (Client& client : clients_) client.thread.request_stop();
  for (Client& client : clients_) {
    client.thread.join();
    if (!client.failed) all_are(true, client.checker, check_path, client.prefix, 0, client.acknowledged);
    fmt::print("{}: {} keys; longest round {} ms\n", client.prefix, client.acknowledged.load(),
               client.longest_pause / 1ms);
  }
}

void Workload::wait_for_progress() const {
  for (const Client& client : clients_) {
    const std::size_t goal = client.acknowledged + 3 * batch_keys;
    if (!wait_until([&] { return client.failed || client.acknowledged >= goal; }) || client.failed) {
      throw std::runtime_error{client.prefix + " makes no progress"};
    }
  }
}

void Workload::move_clients(const Daemon& one_router, const Daemon& other_router) {
  std::pair routers{&one_router, &other_router};
  for (Client& client : clients_) {
    const std::scoped_lock lock{client.round};
    client.adder.move_to(routers.first->port());
    client.checker.move_to(routers.second->port());
    std::swap(routers.first, routers.second);
  }
}

void Workload::run(const std::stop_token& stop, Client& client) {
  for (std::size_t first = 0; !stop.stop_requested() && !client.failed; first += batch_keys) {
    std::unique_lock round{client.round};
    const Instant started = boot_clock().now();
    client.failed = !all_are(true, client.adder, add_path, client.prefix, first, batch_keys) ||
                    !all_are(true, client.checker, check_path, client.prefix, first, batch_keys) ||
                    !all_are(true, client.checker, check_path, client.prefix, first / 2, batch_keys) ||
                    !all_are(false, client.checker, check_path, "never-" + client.prefix, first, batch_keys);
    client.acknowledged += batch_keys;
    client.longest_pause = std::max(client.longest_pause, boot_clock().now() - started);
    round.unlock();
    std::this_thread::sleep_for(think_time);
  }
}

}  // namespace bloomery::test
