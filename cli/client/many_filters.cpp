#include "cli/client/many_filters.hpp"

#include <algorithm>
#include <set>

#include "cli/client/clients.hpp"
#include "cli/client/key_pipeline.hpp"
#include "common/base/limits.hpp"

namespace bloomery {
namespace {

class ManyRun {
 public:
  ManyRun(const KeyCommand& command, KeySource& source)
      : command_(command), source_(source), caller_(command), sink_(command, source) {}

  Result<Outcome> run() {
    Result<void> going;
    while (going && !source_.ended())
      going = source_.next().and_then([this](const KeyBlock& block) { return ask_all(block); });
    if (going && first_error_) {
      going = fail(*first_error_, "{} of the filters failed, and some of their lines have no answer",
                   failed_.size());
    }
    return sink_.outcome(going);
  }

 private:
  // Lines of one filter that stand together.
  struct Request {
    std::string_view filter;
    std::vector<std::string_view> keys;
  };

  Result<void> ask_all(const KeyBlock& block) {
    std::vector<Request> requests;
    KeyBlock lines;
    for (const std::string_view line : block.keys) {
      const std::size_t tab = line.find('\t');
      if (tab == line.npos) {
        return ask(requests, lines).and_then([&]() -> Result<void> {
          return fail(ErrorCode::invalid_request,
                      "{}, line {} has no tab; write a filter's name, a tab and a key", source_.name(),
                      block.line_of(line));
        });
      }
      if (requests.empty() || requests.back().filter != line.substr(0, tab)) {
        if (requests.size() == limits::request_filters) {
          if (Result<void> asked = ask(std::exchange(requests, {}), std::exchange(lines, {})); !asked)
            return asked;
        }
        requests.push_back({line.substr(0, tab)});
      }
      requests.back().keys.push_back(line.substr(tab + 1));
      lines.keys.push_back(line);
    }
    return ask(requests, lines);
  }

  [[nodiscard]] std::string body_of(const std::vector<Request>& requests) const {
    const std::string create = command_.create ? R"("create":)" + settings_body(command_.settings) + "," : "";
    std::string body = R"({"requests":[)";
    for (const Request& request : requests) {
      body += R"({"filter":)";
      append_json_string(body, request.filter);
      body.append(",").append(create).append(keys_body(request.keys), 1) += ',';
    }
    body.back() = ']';
    return body + '}';
  }

  static std::optional<Error> error_of(const Json& result) {
    if (!result.contains("error")) return std::nullopt;
    return Error{code_named(result.at("error").at("code").get<std::string>()),
                 result.at("error").at("message")};
  }

  // A repeat asks for every filter again, and may fail for one that has succeeded before. Gives an error that
  // is worth another attempt, if one is left.
  static std::optional<Error> take_attempt(const std::string& body, Json& results) {
    Json latest = std::move(Json::parse(body).at("results"));
    std::optional<Error> passing;
    for (std::size_t at = 0; at < latest.size(); ++at) {
      if (at < results.size() && !error_of(results[at])) continue;
      results[at] = std::move(latest[at]);
      if (auto error = error_of(results[at]); error && error->code == ErrorCode::unavailable)
        passing = std::move(error);
    }
    return passing;
  }

  Result<void> ask(const std::vector<Request>& requests, const KeyBlock& lines) {
    if (requests.empty()) return {};
    const KeyVerb& verb = command_.operation;
    // A write's answers can be had only once.
    std::optional<HeldSignals> held_signals;
    if (verb.writes) held_signals.emplace();
    caller_.begin(verb.writes ? Caller::Effect::writes : Caller::Effect::reads, "POST",
                  fmt::format("/v1/{}", verb.route), body_of(requests));
    Json results;
    const Result<std::string> reply =
        caller_.finish([&results](const std::string& body) { return take_attempt(body, results); });
    if (!reply && results.is_null()) return fail(reply.error());
    if (results.size() != requests.size()) return fail(no_router(command_));

    std::vector<KeyAnswer> answers;
    for (std::size_t at = 0; at < requests.size(); ++at) {
      const std::size_t end = answers.size() + requests[at].keys.size();
      for (const Json& answer : results[at].value(verb.field, Json::array()))
        answers.push_back(answer.is_null() ? KeyAnswer{} : KeyAnswer{answer.get<bool>() ? 1 : 0});
      answers.resize(end);
      if (const std::optional<Error> error = error_of(results[at])) report(requests[at].filter, *error);
    }
    return sink_.take(lines, answers, source_.bytes_read()).map([&] {
      if (held_signals) held_signals->release();
    });
  }

  void report(std::string_view filter, const Error& error) {
    if (!first_error_) first_error_ = error.code;
    if (failed_.emplace(filter).second) fmt::print(stderr, "{}: {}\n", quote(filter), error.message);
  }

  const KeyCommand& command_;
  KeySource& source_;
  Caller caller_;
  AnswerSink sink_;
  std::set<std::string> failed_;
  std::optional<ErrorCode> first_error_;
};

}  // namespace

Result<Outcome> ask_many_filters(const KeyCommand& command, KeySource& source) {
  return ManyRun{command, source}.run();
}

}  // namespace bloomery
