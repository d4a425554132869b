#pragma once

#include <arpa/inet.h>
#include <fmt/format.h>
#include <fnmatch.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "cli/migrate/redis/reply_reader.hpp"
#include "common/wire/codec.hpp"
#include "tests/support/files.hpp"
#include "tests/support/tcp.hpp"

namespace bloomery::test {

struct StoredKey {
  std::string type = "MBbloom--";
  std::string header;
  std::string bits;
  std::int64_t pttl = -1;
};

inline StoredKey dump(const std::string& file, std::int64_t pttl = -1) {
  const std::string bytes = read_file(DUMPS + file);
  const std::size_t header =
      20 + 53 * std::size_t{codec::from_raw<std::uint32_t>(bytes.substr(8, 4)).value()};
  return {.header = bytes.substr(0, header), .bits = bytes.substr(header), .pttl = pttl};
}

// Answers the commands of `bloomery migrate` as a Redis with RedisBloom does, and refuses every other.
class ScriptedSource {
 public:
  using Words = std::vector<std::string>;

  struct State {
    std::array<std::map<std::string, StoredKey>, 4> databases;
    std::map<std::string, StoredKey>& keys = databases[0];
    Words login;  // what must follow AUTH
    std::size_t chunk_bytes = 16 << 20;
    std::string cluster_slots;  // a reply; empty if it is no cluster
    std::string own_slots;      // as in CLUSTER NODES

    // Sees each command first. What it returns is the reply, unless that is empty.
    std::function<std::string(State&, const Words&)> script;
  };

  ScriptedSource() {
    const int on = 1;
    const sockaddr_in address{AF_INET, htons(port_.number()), {htonl(INADDR_LOOPBACK)}, {}};
    setsockopt(listener_.descriptor(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(listener_.descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        listen(listener_.descriptor(), 4) != 0) {
      throw std::runtime_error{"cannot listen"};
    }
    thread_ = std::jthread{[this](const std::stop_token& stop) {
      std::list<std::jthread> sessions;
      while (await(listener_, stop)) {
        const int client = accept4(listener_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC);
        sessions.emplace_back([this, client, stop] { serve(Socket{client, false}, stop); });
      }
    }};
  }

  void change(const std::function<void(State&)>& how) {
    const std::lock_guard lock{mutex_};
    how(state_);
  }
  void set(const std::string& name, const StoredKey& key) {
    change([&](State& state) { state.keys[name] = key; });
  }

  [[nodiscard]] std::string address() const { return port_.address(); }
  [[nodiscard]] std::uint16_t port() const { return port_.number(); }

  static std::string bulk(std::string_view text) { return fmt::format("${}\r\n{}\r\n", text.size(), text); }

 private:
  struct Session {
    bool logged_in = false;
    std::size_t database = 0;
  };

  static bool await(const Socket& socket, const std::stop_token& stop) {
    for (pollfd interest{.fd = socket.descriptor(), .events = POLLIN}; !stop.stop_requested();) {
      if (poll(&interest, 1, 10) > 0) return true;
    }
    return false;
  }

  void serve(const Socket& client, const std::stop_token& stop) {
    migrate::ReplyReader reader;
    Session session;
    for (std::array<char, 4096> space{}; await(client, stop);) {
      const ssize_t size = recv(client.descriptor(), space.data(), space.size(), 0);
      if (size <= 0) return;
      std::string_view bytes{space.data(), static_cast<std::size_t>(size)};
      std::string replies;
      while (const auto command = reader.read(std::exchange(bytes, {}), SIZE_MAX).value()) {
        Words words;
        for (const migrate::Reply& word : command->items) words.push_back(word.text);
        replies += answer(session, words);
      }
      send(client.descriptor(), replies.data(), replies.size(), MSG_NOSIGNAL);
    }
  }

  std::string answer(Session& session, const Words& words) {
    const std::lock_guard lock{mutex_};
    if (std::string reply = state_.script ? state_.script(state_, words) : ""; !reply.empty()) return reply;
    const std::string& verb = words[0];
    if (verb == "AUTH") {
      session.logged_in = Words(words.begin() + 1, words.end()) == state_.login;
      return session.logged_in ? "+OK\r\n" : "-ERR unknown command, with args: " + words.back() + "\r\n";
    }
    if (!state_.login.empty() && !session.logged_in) return "-NOAUTH Authentication required.\r\n";
    if (verb == "CLUSTER") {
      if (state_.cluster_slots.empty()) return "-ERR This instance has cluster support disabled\r\n";
      if (words[1] == "SLOTS") return state_.cluster_slots;
      return bulk(
          "b 127.0.0.1:1@2 master - 0 7 2 connected 5\n"
          "a 127.0.0.1:3@4 myself,master - 0 0 1 connected " +
          state_.own_slots + "\n");
    }
    if (verb == "SELECT") {
      if (std::stoul(words[1]) >= state_.databases.size()) return "-ERR DB index is out of range\r\n";
      session.database = std::stoul(words[1]);
      return "+OK\r\n";
    }
    const std::map<std::string, StoredKey>& keys = state_.databases.at(session.database);
    if (verb == "DBSIZE") return fmt::format(":{}\r\n", keys.size());
    if (verb == "SCAN") return scan(keys, std::stoul(words[1]), words[3]);
    const auto key = keys.find(words.at(1));
    const bool found = key != keys.end();
    if (verb == "TYPE") return fmt::format("+{}\r\n", found ? key->second.type : "none");
    if (verb == "PTTL") return fmt::format(":{}\r\n", found ? key->second.pttl : -2);
    if (verb != "BF.SCANDUMP") return "-ERR unknown command\r\n";
    return found ? scandump(key->second, std::stoul(words[2])) : "-ERR not found\r\n";
  }

  static std::string scan(const std::map<std::string, StoredKey>& keys, std::size_t cursor,
                          const std::string& glob) {
    constexpr std::size_t page = 300;
    Words names;
    std::size_t at = 0;
    for (const auto& [name, key] : keys) {
      if (at++ - cursor < page && fnmatch(glob.c_str(), name.c_str(), 0) == 0) names.push_back(bulk(name));
    }
    return fmt::format("*2\r\n{}*{}\r\n{}", bulk(std::to_string(cursor + page < at ? cursor + page : 0)),
                       names.size(), fmt::join(names, ""));
  }

  [[nodiscard]] std::string scandump(const StoredKey& key, std::size_t iterator) const {
    if (iterator == 0) return "*2\r\n:1\r\n" + bulk(key.header);
    std::size_t end = 0;
    for (std::size_t record = 20; record < key.header.size() && end < iterator; record += 53)
      end += codec::from_raw<std::uint64_t>(key.header.substr(record, 8)).value();
    if (end < iterator) return "*2\r\n:0\r\n$0\r\n\r\n";
    const std::string chunk = key.bits.substr(iterator - 1, std::min(state_.chunk_bytes, end - iterator + 1));
    return fmt::format("*2\r\n:{}\r\n{}", iterator + chunk.size(), bulk(chunk));
  }

  std::mutex mutex_;
  State state_;
  FreePort port_;
  Socket listener_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), false};
  std::jthread thread_;
};

}  // namespace bloomery::test
