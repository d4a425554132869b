#include <fmt/format.h>

#include <charconv>
#include <iterator>
#include <optional>

#include "bench/client/protocol.hpp"
#include "common/base/invariant.hpp"
#include "common/base/limits.hpp"

namespace bloomery::bench {
namespace {

using Words = std::vector<std::string>;

constexpr std::size_t line_bytes = 4 * limits::kib;
constexpr std::size_t flag_bytes = 4;

// The numbers of the paper by Fan et al. With RedisBloom's own buckets of 2, a filter refuses keys or adds a
// sub-filter while most of its slots are free, and its adds are slower.
constexpr const char* cuckoo_bucket_size = "4";
constexpr const char* cuckoo_evictions = "500";

void append_bulk(std::string_view text, std::string& out) {
  fmt::format_to(std::back_inserter(out), "${}\r\n{}\r\n", text.size(), text);
}

std::string command(const Words& words) {
  std::string request = fmt::format("*{}\r\n", words.size());
  for (const std::string& word : words) append_bulk(word, request);
  return request;
}

// Takes what RESP2 gives for the commands below: a status, an integer, an error, or an array of 0, 1, errors
// and CF.INSERT's -1.
class RespReader final : public ReplyReader {
 public:
  Result<bool> read(std::string_view piece, Reply& reply) override {
    std::string_view rest = unread_.empty() ? piece : unread_.append(piece);
    for (read_flags(rest, reply); missing_ != 0; read_flags(rest, reply)) {
      const std::size_t end = rest.substr(0, line_bytes).find("\r\n");
      if (end == rest.npos) {
        if (rest.size() >= line_bytes) return fail(ErrorCode::too_large, "a line of the reply is too long");
        unread_ = std::string{rest};
        return false;
      }
      if (!read_line(rest.substr(0, end), reply)) {
        return fail(ErrorCode::incompatible, "the reply is not what a Redis would send");
      }
      rest.remove_prefix(end + 2);
    }
    if (!rest.empty()) return fail(ErrorCode::incompatible, "more came than one reply");
    missing_.reset();
    unread_.clear();
    return true;
  }

 private:
  void read_flags(std::string_view& rest, Reply& reply) {
    const std::size_t most = std::min(missing_.value_or(0), rest.size() / flag_bytes);
    if (most == 0 || rest.front() != ':') return;
    const std::size_t before = reply.answers.size();
    reply.answers.resize(before + most);
    Answer* const answers = reply.answers.data() + before;
    std::size_t count = 0;
    for (const char* flag = rest.data(); count < most; flag += flag_bytes) {
      if (flag[0] != ':' || (flag[1] | 1) != '1' || flag[2] != '\r' || flag[3] != '\n') break;
      answers[count++] = static_cast<Answer>(flag[1] & 1);
    }
    reply.answers.resize(before + count);
    rest.remove_prefix(count * flag_bytes);
    *missing_ -= count;
  }

  bool read_line(std::string_view line, Reply& reply) {
    if (line.size() < 2) return false;
    if (missing_ && line == ":-1") line = "-the cuckoo filter is full";
    if (line.front() == '-') {
      reply.error = line.substr(1);
      reply.existed = reply.error == "ERR item exists";
      if (missing_) reply.answers.push_back(Answer::unsettled);
      missing_ = missing_.value_or(1) - 1;
      return true;
    }
    if (missing_) return false;
    missing_ = 0;
    if (line.front() != '*') return line.front() == '+' || line.front() == ':';
    const auto [end, error] = std::from_chars(line.begin() + 1, line.end(), *missing_);
    return error == std::errc{} && end == line.end() && *missing_ <= limits::request_keys;
  }

  std::optional<std::size_t> missing_;  // elements yet to come, once the first line is read
  std::string unread_;
};

class RespProtocol final : public Protocol {
 public:
  explicit RespProtocol(const Options& options)
      : filter_(options.filter),
        password_(options.token),
        add_{filter_.is_cuckoo() ? Words{"CF.INSERT", filter_.name, "NOCREATE", "ITEMS"}
                                 : Words{"BF.MADD", filter_.name}},
        check_{filter_.is_cuckoo() ? "CF.MEXISTS" : "BF.MEXISTS", filter_.name} {}

  [[nodiscard]] std::string greeting() const override {
    return password_.empty() ? "" : command({"AUTH", password_});
  }

  [[nodiscard]] std::string create(const Endpoint& /*to*/) const override {
    if (filter_.is_cuckoo()) {
      Words words{"CF.RESERVE",    filter_.name,       fmt::to_string(filter_.capacity),
                  "BUCKETSIZE",    cuckoo_bucket_size, "MAXITERATIONS",
                  cuckoo_evictions};
      if (filter_.no_grow) words.insert(words.end(), {"EXPANSION", "0"});
      return command(words);
    }
    Words words{"BF.RESERVE", filter_.name, fmt::to_string(filter_.error_rate),
                fmt::to_string(filter_.capacity)};
    if (filter_.no_grow) words.emplace_back("NONSCALING");
    return command(words);
  }

  [[nodiscard]] std::string drop(const Endpoint& /*to*/, std::string_view /*filter_id*/) const override {
    return command({"DEL", filter_.name});
  }

  bool encode_key(std::string_view key, std::string& keys) const override {
    append_bulk(key, keys);
    return true;
  }

  void write(const Endpoint& /*to*/, Operation operation, std::string_view keys, std::uint64_t count,
             std::string& request) const override {
    INVARIANT(operation != Operation::remove);
    const Words& words = operation == Operation::add ? add_ : check_;
    request.clear();
    fmt::format_to(std::back_inserter(request), "*{}\r\n", words.size() + count);
    for (const std::string& word : words) append_bulk(word, request);
    request.append(keys);
  }

  [[nodiscard]] std::unique_ptr<ReplyReader> reader() const override {
    return std::make_unique<RespReader>();
  }

 private:
  FilterOptions filter_;
  std::string password_;
  Words add_;  // what comes before the keys
  Words check_;
};

}  // namespace

std::unique_ptr<Protocol> resp_protocol(const Options& options) {
  return std::make_unique<RespProtocol>(options);
}

}  // namespace bloomery::bench
