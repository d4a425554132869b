#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "tests/support/cluster.hpp"

// What clients and an operator do to real processes.
namespace bloomery::test {

// Routers outwait a busy machine, so an error that a client sees is a fault. Nodes log their snapshots.
[[nodiscard]] ClusterShape patient(int nodes = 3, int routers = 2);

// Makes the filter `keys` on every shard, so large that it gives no false "present" in a test.
void create_keys(const Daemon& front);
inline constexpr std::string_view add_path = "/v1/filters/keys/add";
inline constexpr std::string_view check_path = "/v1/filters/keys/check";

// A body with the keys PREFIX-FIRST and the `count - 1` after it.
[[nodiscard]] std::string keys(std::string_view prefix, std::size_t first, std::size_t count);

// How many keys a reply says `true` for.
[[nodiscard]] std::size_t trues(const HttpReply& reply);

struct Printed {
  int code = -1;
  std::string text;  // stderr, then stdout
};

// Runs `bloomery cluster ARGS` against the first router that is up.
Printed operate(Cluster& cluster, const Args& args);

// Until `cluster status` has a match for a POSIX extended regular expression.
void wait_for_status(Cluster& cluster, const std::string& pattern);

// Waits for health, then has the replicas compared.
void expect_whole(Cluster& cluster);

// One client for each router. Each adds new keys without end, and checks acknowledged ones and others
// that nobody adds through the next router. The test fails on any error, on a new key that is not told
// `true`, on an "absent" for an acknowledged key, and on a "present" for one of the others, which the
// filter's rate all but rules out.
class Workload {
 public:
  explicit Workload(Cluster& cluster);

  // Stops, and checks every acknowledged key.
  ~Workload();
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  // Until each client has been answered by every shard for requests sent after this call.
  void wait_for_progress() const;

  // As a load balancer would, once their present requests are answered.
  void move_clients(const Daemon& one_router, const Daemon& other_router);

 private:
  struct Client {
    std::string prefix;
    HttpClient adder;
    HttpClient checker;
    std::atomic<std::size_t> acknowledged = 0;  // keys, numbered from 0
    std::atomic<bool> failed = false;
    Duration longest_pause{};
    std::mutex round;
    std::jthread thread;
  };

  static void run(const std::stop_token& stop, Client& client);

  std::deque<Client> clients_;
};

}  // namespace bloomery::test
