#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "bench/client/options.hpp"
#include "common/base/error.hpp"
#include "common/filter/core/answer.hpp"
#include "common/filter/core/hash.hpp"

namespace bloomery::bench {

using filter::Answer;

enum class Operation : std::uint8_t { add, remove, check };

// What a client needs to know of a filter to send it hashes.
struct HashSettings {
  const filter::Hashing* function = nullptr;  // null if the server takes none, or the type is unknown here
  std::uint64_t seed = 0;
  std::size_t bytes = 0;  // for each key
};

struct Reply {
  std::string error;            // empty if the request succeeded
  std::vector<Answer> answers;  // beside an error, those of a write that partly succeeded
  std::string filter_id;        // of a description, where the protocol has ids
  HashSettings hashing;         // likewise
  bool is_padded = false;       // the answers came as bits, so up to seven at the end may belong to no key
  bool existed = false;         // a create found its name in use
  bool closes = false;          // the server takes no more requests on this connection

  // Keeps the memory.
  void clear() {
    error.clear();
    answers.clear();
    filter_id.clear();
    hashing = {};
    is_padded = existed = closes = false;
  }
};

// Reads the replies of one connection, one after another, in pieces of any size.
class ReplyReader {
 public:
  virtual ~ReplyReader() = default;

  // True once `reply` is whole; it must be clear before the first piece. After a failure, the connection and
  // this reader are of no more use.
  virtual Result<bool> read(std::string_view piece, Reply& reply) = 0;
};

// Sends the request that it is given for an endpoint, and waits for the reply.
using Ask = std::function<Reply(const std::function<std::string(const Endpoint&)>&)>;

// The bytes of requests about one filter. Any thread may use its const part.
class Protocol {
 public:
  virtual ~Protocol() = default;

  // The first request of each connection, if there is one.
  [[nodiscard]] virtual std::string greeting() const { return {}; }
  [[nodiscard]] virtual std::string create(const Endpoint& to) const = 0;
  [[nodiscard]] virtual std::string drop(const Endpoint& to, std::string_view filter_id) const = 0;

  // Called once the filter exists, and before any write().
  virtual Result<void> prepare(const Ask& /*ask*/) { return {}; }

  // Appends the key as write() takes it. False if the protocol cannot carry it.
  virtual bool encode_key(std::string_view key, std::string& keys) const = 0;

  // Replaces `request`. `keys` is what encode_key made of `count` keys, at least one.
  virtual void write(const Endpoint& to, Operation operation, std::string_view keys, std::uint64_t count,
                     std::string& request) const = 0;

  [[nodiscard]] virtual std::unique_ptr<ReplyReader> reader() const = 0;
};

std::unique_ptr<Protocol> http_protocol(const Options& options);
std::unique_ptr<Protocol> resp_protocol(const Options& options);

}  // namespace bloomery::bench
