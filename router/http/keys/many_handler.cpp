#include "router/http/keys/many_handler.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <utility>

#include "router/http/json/settings.hpp"
#include "router/http/keys/answers.hpp"
#include "router/http/keys/key_reader.hpp"
#include "router/service/catalog/names.hpp"
#include "router/service/keys/many_filters.hpp"

namespace bloomery::api {
namespace {

// One body's requests, from when they are read until they are answered. One that is wrong in itself gets its
// error, and stops no other.
class ManyRequests {
 public:
  explicit ManyRequests(const KeyOperationInfo& operation) : operation_(operation) {}

  [[nodiscard]] ParsedRequests& parsed() { return parsed_; }

  // Gives those that are to be run.
  [[nodiscard]] std::span<const FilterKeys> vet(KeyEncoding encoding, std::size_t body_bytes,
                                                const Access& access) {
    const auto too_long = [](std::string_view key) { return key.size() > limits::key_bytes; };
    const bool as_they_are =
        encoding == KeyEncoding::none &&
        (body_bytes <= limits::key_bytes || std::ranges::none_of(parsed_.all.keys, too_long));
    const bool sees_all = access.sees_all();
    valid_.reserve(parsed_.requests.size());
    for (std::uint32_t at = 0; at < parsed_.requests.size(); ++at) {
      const ParsedRequests::Request& request = parsed_.requests[at];
      FilterKeys keys{request.filter, KeyViews{parsed_.all.keys}.subspan(request.first_key, request.keys)};
      Result<void> vetted = check_name(request.filter);
      if (vetted && !sees_all) vetted = access.allow_name(request.filter);
      if (vetted && !as_they_are) vetted = decode(request, encoding, keys.keys);
      if (vetted && !request.create.empty()) vetted = read_settings(request.create, keys.create);
      if (vetted) {
        valid_.push_back(keys);
      } else {
        refused_.emplace(at, std::move(vetted.error()));
      }
    }
    return valid_;
  }

  [[nodiscard]] http::Response render(const ManyResults& results) const {
    constexpr std::size_t answer_bytes = 6;
    constexpr std::size_t result_bytes = 16;
    http::Response response{.body = R"({"results":[)"};
    std::string& body = response.body;
    body.reserve(results.answers.size() * answer_bytes + (parsed_.requests.size() + 4) * result_bytes);
    std::span answers{results.answers};
    auto refusal = refused_.begin();
    auto failure = results.failures.begin();
    for (std::uint32_t at = 0, run = 0; at < parsed_.requests.size(); ++at) {
      const ParsedRequests::Request& request = parsed_.requests[at];
      if (at > 0) body += ',';
      if (refusal != refused_.end() && refusal->first == at) {
        body += http::error_response((refusal++)->second).body;
        continue;
      }
      const auto own = std::exchange(answers, answers.subspan(request.keys)).first(request.keys);
      if (const std::uint32_t place = run++; failure == results.failures.end() || failure->first != place) {
        body += '{';
      } else {
        const auto& [error, has_answers] = (failure++)->second;
        body += http::error_response(error).body;
        if (!has_answers) continue;
        body.back() = ',';
      }
      end_with_answers(body, operation_.answer_field, own, request.single);
    }
    body += "]}";
    return response;
  }

 private:
  Result<void> decode(const ParsedRequests::Request& request, KeyEncoding encoding, KeyViews& keys) {
    ParsedKeys& own = decoded_.emplace_back();
    own.single = request.single;
    own.keys.assign(keys.begin(), keys.end());
    return decode_within_limit(encoding, own).map([&] { keys = own.keys; });
  }

  Result<void> read_settings(std::string_view text, const Settings*& settings) {
    if (!operation_.traits.is_write())
      return fail(ErrorCode::invalid_request, "only an add takes the field create; leave it out");
    auto known = settings_.find(text);
    if (known == settings_.end()) known = settings_.emplace(text, parse_settings(text)).first;
    if (!known->second) return fail(known->second.error());
    settings = &*known->second;
    return {};
  }

  const KeyOperationInfo& operation_;
  ParsedRequests parsed_;
  std::deque<ParsedKeys> decoded_;
  std::map<std::string_view, Result<Settings>> settings_;  // by their text
  std::vector<FilterKeys> valid_;
  std::map<std::uint32_t, Error> refused_;  // by their place in the body
};

}  // namespace

Started ManyHandler::start(const KeyOperationInfo& operation, Call& call) {
  const auto encoding = parse_key_encoding(call.arguments.parameter("encoding"));
  if (!encoding) return fail(encoding.error());
  const std::string_view body = call.request.body;
  const auto many = std::make_shared<ManyRequests>(operation);
  if (auto read = json_.read(body, many->parsed()); !read) return read;
  if (operation.traits.is_write()) {
    const std::string write = fmt::format("{} many {}", operation.name, static_cast<int>(*encoding));
    if (auto named = call.read_retry_id(write, body); !named) return named;
  }
  run_on_many(call.router, operation, many->vet(*encoding, body.size(), call.context.access), call.context,
              [this, &operation, many, reply = std::move(call.reply)](const ManyResults& results) {
                const auto [yes, no] = tally(results.answers);
                meters_.count(operation, yes, no);
                reply(many->render(results));
              });
  return {};
}

}  // namespace bloomery::api
