#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <iterator>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "tests/support/cluster.hpp"
#include "tests/support/serve.hpp"

namespace bloomery::test {

inline std::string encoded(const Args& words) {
  std::string bytes = fmt::format("*{}\r\n", words.size());
  for (const std::string& word : words) bytes += fmt::format("${}\r\n{}\r\n", word.size(), word);
  return bytes;
}

inline Args split(const std::string& line) {
  std::istringstream text{line};
  return {std::istream_iterator<std::string>{text}, {}};
}

inline std::string repeated(std::string_view text, std::size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

// Gives replies as the bytes that they came in.
class RespClient : public TcpClient {
 public:
  using TcpClient::TcpClient;

  // Empty if the connection ends first.
  std::string reply() {
    std::string all;
    for (long missing = 1; missing > 0; --missing) {
      std::size_t end = 0;
      while ((end = unread_.find("\r\n", at_)) == unread_.npos) {
        if (!fill()) return "";
      }
      const char kind = unread_[at_];
      const long count = std::strtol(unread_.c_str() + at_ + 1, nullptr, 10);
      if (kind == '*' || kind == '%') missing += kind == '*' ? count : 2 * count;
      const std::size_t size = end + 2 - at_ + ((kind == '$' || kind == '=') && count >= 0 ? count + 2 : 0);
      while (unread_.size() - at_ < size) {
        if (!fill()) return "";
      }
      all.append(unread_, at_, size);
      at_ += size;
    }
    return all;
  }

  std::string replies(std::size_t count) {
    std::string all;
    while (count-- > 0) all += reply();
    return all;
  }

  std::string call(const Args& words) { return send(encoded(words)) ? reply() : ""; }
  std::string operator()(const std::string& line) { return call(split(line)); }

  // Of all filters, by SCAN.
  Args names(const std::string& options = "") {
    Args found;
    std::string cursor = "0";
    do {
      const Args lines = split((*this)("SCAN " + cursor + " " + options));
      cursor = lines.at(2);
      for (std::size_t line = 5; line < lines.size(); line += 2) found.push_back(lines[line]);
    } while (cursor != "0");
    return found;
  }

 private:
  bool fill() {
    unread_.erase(0, std::exchange(at_, 0));
    const std::optional<std::string> more = receive();
    unread_ += more.value_or("");
    return more && !more->empty();
  }

  std::string unread_;
  std::size_t at_ = 0;
};

// A reply is given without its last line end.
inline void expect_replies(RespClient& client,
                           std::initializer_list<std::pair<const char*, const char*>> exchanges) {
  for (const auto& [command, reply] : exchanges)
    EXPECT_EQ(client(command), std::string{reply} + "\r\n") << command;
}

inline Args with_resp(const FreePort& port, Args args = {}) {
  args.push_back("--resp-listen=" + port.address());
  return args;
}

struct RespServe {
  explicit RespServe(Args args = {}) : serve(with_resp(port, std::move(args))) {}

  [[nodiscard]] RespClient client() const { return RespClient{port.number()}; }

  FreePort port;
  Serve serve;
};

struct RespCluster {
  explicit RespCluster(Args router_args = {})
      : cluster({.shards = 4, .router_args = with_resp(port, std::move(router_args))}) {}

  [[nodiscard]] RespClient client() const { return RespClient{port.number()}; }

  FreePort port;
  Cluster cluster;
};

// The value of the one series that is spelt so; 0 if there is none.
inline double metric(const Daemon& daemon, const std::string& series) {
  const std::string text = daemon.client().get("/metrics").body;
  const std::string start = "\nbloomery_" + series + " ";
  const std::size_t at = text.find(start);
  return at == text.npos ? 0 : std::stod(text.substr(at + start.size()));
}

}  // namespace bloomery::test
