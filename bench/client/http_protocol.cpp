#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <charconv>
#include <cstring>
#include <nlohmann/json.hpp>
#include <optional>

#include "bench/client/protocol.hpp"
#include "common/base/limits.hpp"
#include "common/base/quote.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/hashed_keys.hpp"
#include "common/net/client/url.hpp"

namespace bloomery::bench {
namespace {

namespace http = boost::beast::http;
using JsonBody = nlohmann::json;

constexpr std::size_t reply_bytes = 16 * limits::mib;
constexpr unsigned status_ok = 200;
constexpr std::array answer_fields{"present", "added", "removed"};

std::uint32_t four_bytes(const char* text) {
  std::uint32_t bytes = 0;
  std::memcpy(&bytes, text, sizeof bytes);
  return bytes;
}

// Whether it is `{"FIELD":[` and `]}` with something or nothing between.
bool is_list_of(std::string_view field, std::string_view body) {
  return body.starts_with(R"({")") && body.substr(2).starts_with(field) &&
         body.substr(2 + field.size()).starts_with(R"(":[)") && body.ends_with("]}");
}

// Takes only `{"added":[true,false]}` and its twins, without spaces. Answers are random, so nothing here
// branches on one.
bool read_compact_answers(std::string_view body, std::vector<Answer>& answers) {
  if (std::ranges::none_of(answer_fields, [body](const char* field) { return is_list_of(field, body); })) {
    return false;
  }
  const std::uint32_t true_word = four_bytes("true");
  const std::uint32_t false_word = four_bytes("alse");
  const char* next = body.data() + body.find('[') + 1;
  const char* const bracket = body.data() + body.size() - 2;
  answers.resize(body.size() / 5);
  Answer* answer = answers.data();
  std::uint32_t wrong = 0;
  while (bracket - next >= 4) {
    const std::uint32_t is_false = *next == 'f' ? 1 : 0;
    wrong |= four_bytes(next + is_false) ^ true_word ^ (is_false * (true_word ^ false_word));
    next += is_false + 5;
    wrong |= static_cast<std::uint32_t>(next[-1] != ',') & static_cast<std::uint32_t>(next != bracket + 1);
    *answer++ = static_cast<Answer>(1 - is_false);
  }
  const bool is_compact = wrong == 0 && next == bracket + 1;
  answers.resize(is_compact ? static_cast<std::size_t>(answer - answers.data()) : 0);
  return is_compact;
}

// Takes only `{"counts":[2,0]}`, without spaces. A key with a count is present.
bool read_compact_counts(std::string_view body, std::vector<Answer>& answers) {
  if (!is_list_of("counts", body)) return false;
  const char* const bracket = body.data() + body.size() - 2;
  for (const char* next = body.data() + body.find('[') + 1;;) {
    std::uint64_t count = 0;
    const auto [end, error] = std::from_chars(next, bracket, count);
    if (error != std::errc{} || (end != bracket && *end != ',')) break;
    answers.push_back(count > 0 ? Answer::yes : Answer::no);
    if (end == bracket) return true;
    next = end + 1;
  }
  answers.clear();
  return false;
}

void read_bits(std::string_view body, Reply& reply) {
  reply.is_padded = true;
  reply.answers.resize(body.size() * 8);
  Answer* answer = reply.answers.data();
  for (const char byte : body) {
#pragma GCC unroll 8
    for (int bit = 0; bit < 8; ++bit) *answer++ = static_cast<Answer>((byte >> bit) & 1);
  }
}

std::uint64_t number_at(const JsonBody& json, const char* field) {
  return json.contains(field) && json[field].is_number_unsigned() ? json[field].get<std::uint64_t>() : 0;
}

std::string text_at(const JsonBody& json, const char* path) {
  const JsonBody::json_pointer pointer{path};
  return json.contains(pointer) && json[pointer].is_string() ? json[pointer].get<std::string>() : "";
}

HashSettings hash_settings_in(const JsonBody& json) {
  const std::uint64_t bytes = number_at(json, "hash_bytes");
  for (const filter::FilterKind* kind : filter::all_kinds()) {
    const filter::Hashing& hashing = kind->hashing();
    if ((bytes == filter::wire_hash_bytes(hashing, 1) || bytes == filter::wire_hash_bytes(hashing, 2)) &&
        text_at(json, "/type") == kind->name() && text_at(json, "/layout") == name_of(kind->layout()))
      return {&hashing, number_at(json, "seed"), bytes};
  }
  return {};
}

void read_any_body(unsigned status, std::string_view body, Reply& reply) {
  const JsonBody json = JsonBody::parse(body, nullptr, false);
  for (const char* field : answer_fields) {
    if (!json.contains(field) || !json[field].is_array()) continue;
    for (const JsonBody& answer : json[field]) {
      reply.answers.push_back(!answer.is_boolean() ? Answer::unsettled : answer ? Answer::yes : Answer::no);
    }
  }
  if (json.contains("counts") && json["counts"].is_array()) {
    for (const JsonBody& count : json["counts"]) {
      reply.answers.push_back(!count.is_number_unsigned() ? Answer::unsettled
                              : count > 0                 ? Answer::yes
                                                          : Answer::no);
    }
  }
  const std::string code = text_at(json, "/error/code");
  reply.filter_id = text_at(json, "/id");
  reply.hashing = hash_settings_in(json);
  reply.existed = (status == status_ok && !reply.filter_id.empty()) || code == "filter_exists";
  if (status / 100 != 2) {
    reply.error = fmt::format("HTTP {}", status);
    if (!code.empty()) reply.error += fmt::format(" {}: {}", code, text_at(json, "/error/message"));
  }
}

class HttpReader final : public ReplyReader {
 public:
  Result<bool> read(std::string_view piece, Reply& reply) override {
    if (!parser_) {
      parser_.emplace();
      parser_->body_limit(reply_bytes);
    }
    std::string_view rest = unread_.empty() ? piece : unread_.append(piece);
    boost::beast::error_code error;
    while (!rest.empty() && !error && !parser_->is_done()) {
      rest.remove_prefix(parser_->put(boost::asio::buffer(rest.data(), rest.size()), error));
    }
    if (error && error != http::error::need_more) {
      return fail(ErrorCode::incompatible, "the reply is not HTTP: {}", error.message());
    }
    if (!parser_->is_done()) {
      if (rest.size() > reply_bytes) return fail(ErrorCode::too_large, "the reply is too long");
      unread_ = std::string{rest};
      return false;
    }
    if (!rest.empty()) return fail(ErrorCode::incompatible, "more came than one reply");

    const auto& response = parser_->get();
    reply.closes = !parser_->keep_alive();
    const std::string_view body = response.body();
    if (response.result_int() == status_ok &&
        response[http::field::content_type] == "application/octet-stream") {
      read_bits(body, reply);
    } else if (response.result_int() != status_ok ||
               !(read_compact_answers(body, reply.answers) || read_compact_counts(body, reply.answers))) {
      read_any_body(response.result_int(), body, reply);
    }
    parser_.reset();
    unread_.clear();
    return true;
  }

 private:
  std::optional<http::response_parser<http::string_body>> parser_;
  std::string unread_;
};

class HttpProtocol : public Protocol {
 public:
  explicit HttpProtocol(const Options& options)
      : filter_(options.filter),
        path_(filter_path(filter_.name)),
        credentials_(options.token.empty() ? "" : fmt::format("Authorization: Bearer {}\r\n", options.token)),
        is_text_(options.body == Body::text),
        asks_counts_(options.workload.counts) {}

  [[nodiscard]] std::string create(const Endpoint& to) const override {
    JsonBody settings{{"capacity", filter_.capacity}, {"error_rate", filter_.error_rate}};
    if (!filter_.type.empty()) settings["type"] = filter_.type;
    if (!filter_.layout.empty()) settings["layout"] = filter_.layout;
    if (filter_.no_grow) settings["grow"] = false;
    if (filter_.partitions) settings["partitions"] = *filter_.partitions;
    const std::string body = settings.dump();
    return head(to, "PUT", "", "Content-Type: application/json\r\n", body.size()) + body;
  }

  [[nodiscard]] std::string drop(const Endpoint& to, std::string_view filter_id) const override {
    return head(to, "DELETE", "", fmt::format("If-Match: {}\r\n", quote(filter_id)), 0);
  }

  bool encode_key(std::string_view key, std::string& keys) const override {
    if (!simdjson::validate_utf8(key)) return false;
    if (is_text_) {
      keys.append(key).append(key.ends_with('\r') ? "\r\n" : "\n");
    } else {
      keys.append(JsonBody(key).dump()).append(",");
    }
    return true;
  }

  void write(const Endpoint& to, Operation operation, std::string_view keys, std::uint64_t /*count*/,
             std::string& request) const override {
    // The empty line keeps a first key that starts with a byte-order mark whole.
    const std::string_view before = is_text_ ? "\n" : R"({"keys":[)";
    const std::string_view after = is_text_ ? "" : "]}";
    if (!is_text_) keys.remove_suffix(1);
    request.clear();
    request.append(head(to, "POST", action_of(operation),
                        is_text_ ? "Content-Type: text/plain\r\n" : "Content-Type: application/json\r\n",
                        before.size() + keys.size() + after.size()));
    request.append(before).append(keys).append(after);
  }

  [[nodiscard]] std::unique_ptr<ReplyReader> reader() const override {
    return std::make_unique<HttpReader>();
  }

 protected:
  [[nodiscard]] std::string_view action_of(Operation operation) const {
    if (operation == Operation::check) return asks_counts_ ? "/count" : "/check";
    return operation == Operation::add ? "/add" : "/remove";
  }

  [[nodiscard]] std::string head(const Endpoint& to, std::string_view method, std::string_view action,
                                 std::string_view fields, std::size_t body_bytes) const {
    return fmt::format("{} {}{} HTTP/1.1\r\nHost: {}\r\n{}{}Content-Length: {}\r\n\r\n", method, path_,
                       action, to_string(to.address), credentials_, fields, body_bytes);
  }

 private:
  FilterOptions filter_;
  std::string path_;
  std::string credentials_;
  bool is_text_;
  bool asks_counts_;
};

// The keys are hashed as they are sent, since the seed is not known when they are encoded. Until then each
// follows its length.
class HashesProtocol final : public HttpProtocol {
 public:
  using HttpProtocol::HttpProtocol;

  Result<void> prepare(const Ask& ask) override {
    const Reply filter = ask([this](const Endpoint& to) { return head(to, "GET", "", "", 0); });
    if (!filter.error.empty())
      return fail(ErrorCode::unavailable, "cannot describe the filter: {}", filter.error);
    hashing_ = filter.hashing;
    if (hashing_.function == nullptr)
      return fail(ErrorCode::incompatible, "the server takes no hashes for this filter; leave out --body");
    fields_ = fmt::format("Content-Type: application/vnd.bloomery.hashes\r\nIf-Match: {}\r\n",
                          quote(filter.filter_id));
    return {};
  }

  bool encode_key(std::string_view key, std::string& keys) const override {
    const auto length = static_cast<std::uint32_t>(key.size());
    keys.append(reinterpret_cast<const char*>(&length), sizeof length).append(key);
    return true;
  }

  void write(const Endpoint& to, Operation operation, std::string_view keys, std::uint64_t count,
             std::string& request) const override {
    thread_local std::vector<std::string_view> views;
    views.resize(count);
    for (std::string_view& view : views) {
      view = {keys.data() + sizeof(std::uint32_t), four_bytes(keys.data())};
      keys.remove_prefix(sizeof(std::uint32_t) + view.size());
    }
    const std::string hashes =
        filter::hash_for_wire(*hashing_.function, views, hashing_.seed, hashing_.bytes);
    request.clear();
    request.append(head(to, "POST", action_of(operation), fields_, hashes.size())).append(hashes);
  }

 private:
  HashSettings hashing_;
  std::string fields_;
};

}  // namespace

std::unique_ptr<Protocol> http_protocol(const Options& options) {
  if (options.body == Body::hashes) return std::make_unique<HashesProtocol>(options);
  return std::make_unique<HttpProtocol>(options);
}

}  // namespace bloomery::bench
