#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <deque>
#include <future>

#include "common/net/transfers.hpp"
#include "tests/router/resp/resp_client.hpp"

// The real server, with io_uring, without it, and where it is forbidden.
namespace bloomery::test {
namespace {

// As Docker's default profile does. It holds for the calling thread, and for what that starts.
bool forbid_system_call(unsigned number) {
  std::array<sock_filter, 4> steps{{{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
                                    {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, number},
                                    {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EPERM},
                                    {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW}}};
  const sock_fprog program{steps.size(), steps.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

// The requests are sent while the server is frozen, so that one turn of its loop finds them all.
void expect_a_crowd_is_served(RespServe& server) {
  constexpr std::size_t clients = 40;
  std::deque<RespClient> resp;
  std::deque<TcpClient> http;
  while (http.size() < clients) http.emplace_back(server.serve.port());
  for (std::size_t index = 0; index < 2 * clients; ++index) {
    const std::string add = index % 3 == 0 ? fmt::format("BF.ADD f k{}", index) : "PING";
    ASSERT_THAT(resp.emplace_back(server.port.number())(add), testing::AnyOf(":1\r\n", "+PONG\r\n"));
  }
  server.serve.freeze();
  for (std::size_t index = 0; index < resp.size(); ++index)
    ASSERT_TRUE(resp[index].send(fmt::format("BF.EXISTS f k{0}\r\nECHO {0:03}\r\n", index)));
  while (resp.size() > clients) resp.pop_back();  // these leave before their replies
  for (std::size_t index = 0; index < clients; ++index) {
    ASSERT_TRUE(http[index].send(fmt::format("GET /v1/filters/f/check?key=k{} HTTP/1.0\r\n\r\n", index)));
  }
  server.serve.thaw();
  for (std::size_t index = 0; index < clients; ++index) {
    const bool added = index % 3 == 0;
    EXPECT_EQ(resp[index].replies(2), fmt::format(":{:d}\r\n$3\r\n{:03}\r\n", added, index));
    EXPECT_THAT(http[index].receive_until_closed(),
                testing::Optional(testing::HasSubstr(added ? "true" : "false")));
  }
  EXPECT_EQ(server.serve.terminate(), 0);
}

TEST(IoUring, IsUsedWhereTheKernelAllowsIt) {
  if (!Transfers{true}.why_no_io_uring().empty()) GTEST_SKIP() << "this machine has no io_uring";
  RespServe server{{"--threads=1"}};
  expect_a_crowd_is_served(server);
  EXPECT_THAT(server.serve.process().err(), testing::HasSubstr("sockets use io_uring"));
  EXPECT_THAT(server.serve.process().err(), testing::Not(testing::HasSubstr("without io_uring")));
}

TEST(IoUring, CanBeSwitchedOff) {
  RespServe server{{"--threads=1", "--io-uring=off"}};
  expect_a_crowd_is_served(server);
  EXPECT_THAT(server.serve.process().err(), testing::HasSubstr("without io_uring: it is switched off"));
}

TEST(IoUring, WhereItIsForbiddenEpollServes) {
  for (const unsigned call : {SYS_io_uring_setup, SYS_io_uring_enter}) {
    std::async(std::launch::async, [call] {
      ASSERT_TRUE(forbid_system_call(call));
      RespServe server{{"--threads=1"}};
      expect_a_crowd_is_served(server);
      EXPECT_THAT(server.serve.process().err(), testing::HasSubstr("sockets use epoll, without io_uring"));
    }).get();
  }
}

}  // namespace
}  // namespace bloomery::test
