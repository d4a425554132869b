#include <algorithm>
#include <bloomery/filter.hpp>
#include <cerrno>
#include <cstdio>
#include <deque>
#include <fstream>
#include <span>
#include <system_error>

#include "cli/client/caller.hpp"
#include "cli/client/clients.hpp"
#include "cli/client/key_source.hpp"
#include "cli/client/keys/key_json.hpp"
#include "cli/client/outcome.hpp"
#include "cli/client/progress.hpp"
#include "cli/client/signals.hpp"
#include "cli/client/spill.hpp"

namespace bloomery {
namespace {

std::uint64_t count_settled(std::span<const KeyAnswer> answers) {
  return static_cast<std::uint64_t>(
      std::ranges::count_if(answers, [](KeyAnswer answer) { return answer.has_value(); }));
}

// Takes the answers, in the order of the keys. `load` only counts them.
class AnswerSink {
 public:
  AnswerSink(const KeyCommand& command, const KeySource& source) : command_(command) {
    if (command.only_count) progress_.emplace("loading", source.size());
  }

  Result<void> take(const KeyBlock& block, std::span<const KeyAnswer> answers, std::uint64_t bytes_read) {
    yes_ += static_cast<std::uint64_t>(std::ranges::count(answers, KeyAnswer{1}));
    settled_ += count_settled(answers);
    if (progress_) {
      progress_->advance_to(bytes_read, settled_);
      return {};
    }
    std::string lines;
    for (std::size_t index = 0; index < answers.size(); ++index) {
      if (const KeyAnswer answer = answers[index]) append(lines, block.keys[index], *answer);
    }
    return command_.operation.writes ? print_or_spill(lines) : write_out(stdout, lines);
  }

  [[nodiscard]] Result<Outcome> outcome(const Result<void>& ending) const {
    if (!ending && progress_ && settled_ > 0)
      return fail(
          ending.error().code,
          "{}. Some keys were loaded, in no fixed order; once this is mended, load the whole list again",
          ending.error().message);
    if (!ending) return fail(ending.error());
    if (!progress_) return Outcome{};
    return Outcome{{{"name", command_.name}, {"keys", settled_}, {"added", yes_}},
                   fmt::format("Loaded {}. Keys: {}. New: {}.", quote(command_.name), settled_, yes_)};
  }

 private:
  void append(std::string& lines, std::string_view key, std::uint32_t answer) const {
    const KeyVerb& verb = command_.operation;
    const bool yes = answer > 0;
    if (command_.only && *command_.only != yes) return;
    if (command_.json) {
      lines += R"({"key":)";
      append_json_string(lines, key);
      if (verb.gives_numbers()) {
        lines += fmt::format(",\"{}\":{}}}\n", verb.route, answer);
      } else {
        lines.append(",\"").append(verb.field).append(yes ? "\":true}\n" : "\":false}\n");
      }
      return;
    }
    if (verb.gives_numbers()) {
      lines.append(std::to_string(answer)) += '\t';
    } else if (!command_.only) {
      lines.append(yes ? verb.field : verb.no) += '\t';
    }
    lines.append(key) += '\n';
  }

  const KeyCommand& command_;
  std::optional<Progress> progress_;
  std::uint64_t settled_ = 0;
  std::uint64_t yes_ = 0;
};

// The blocks that are with the router, each on a connection of its own.
class Pipeline {
 public:
  Pipeline(const KeyCommand& command, Caller first, AnswerSink& sink) : command_(command), sink_(sink) {
    idle_.push_back(std::move(first));
    while (idle_.size() < command.connections) idle_.push_back(idle_.front().sibling());
  }

  [[nodiscard]] bool empty() const { return in_flight_.empty(); }
  [[nodiscard]] bool full() const { return idle_.empty(); }

  void send(KeyBlock block, std::uint64_t bytes_read) {
    if (command_.operation.writes && !command_.only_count) held_signals_.emplace();
    Request& request =
        in_flight_.emplace_back(Request{std::move(idle_.front()), std::move(block), bytes_read});
    idle_.pop_front();
    std::string target = fmt::format("{}/{}", filter_path(command_.name), command_.operation.route);
    if (command_.encoding) target += "?encoding=" + *command_.encoding;
    request.caller.begin(command_.operation.writes ? Caller::Effect::writes : Caller::Effect::reads, "POST",
                         std::move(target), keys_body(request.block.keys));
  }

  Result<void> receive_oldest() {
    Request request = std::move(in_flight_.front());
    in_flight_.pop_front();
    Result<void> received = receive(request);
    idle_.push_back(std::move(request.caller));
    if (received && held_signals_) held_signals_->release();
    return received;
  }

 private:
  struct Request {
    Caller caller;
    KeyBlock block;
    std::uint64_t bytes_read;
  };

  Result<void> receive(Request& request) {
    const std::size_t count = request.block.keys.size();
    Result<std::string> reply = request.caller.finish();
    if (reply) {
      const auto answers = answers_in(*std::move(reply), command_.operation.field, count);
      if (!answers || count_settled(*answers) < count) return fail(no_router(command_));
      return sink_.take(request.block, *answers, request.bytes_read);
    }
    // A key that was added is never called new again, so its answer must not be lost with the rest.
    std::vector<KeyAnswer> settled(count);
    for (const std::string& refusal : request.caller.refusals()) {
      const auto answers = answers_in(refusal, command_.operation.field, count);
      for (std::size_t index = 0; answers && index < count; ++index) {
        if (!settled[index]) settled[index] = (*answers)[index];
      }
    }
    const Result<void> printed = sink_.take(request.block, settled, request.bytes_read);
    Error error = explained(reply.error(), request.block, settled);
    if (!printed)
      error = make_error(printed.error().code, "{}. Also, {}", error.message, printed.error().message);
    return fail(error);
  }

  [[nodiscard]] Error explained(const Error& error, const KeyBlock& block,
                                std::span<const KeyAnswer> answers) const {
    if (error.code == ErrorCode::precondition_failed)
      return make_error(error.code, "the filter {} was dropped or replaced while this command ran",
                        quote(command_.name));
    // Under these a key was refused, or its filter is gone.
    if (!command_.streams || error.code == ErrorCode::filter_full ||
        error.code == ErrorCode::filter_not_found)
      return error;
    std::string lines;
    for (std::size_t index = 0; index < answers.size(); ++index) {
      if (!answers[index]) lines.append(block.keys[index]) += '\n';
    }
    if (lines.empty()) return error;
    return make_error(error.code, "{}. The lines that may have been added, and were not printed, are {}",
                      error.message, spill(lines));
  }

  const KeyCommand& command_;
  AnswerSink& sink_;
  std::deque<Caller> idle_;
  std::deque<Request> in_flight_;
  std::optional<HeldSignals> held_signals_;  // a write's answers can be had only once
};

// Never waits for input while an answer is due.
Result<void> stream_keys(KeySource& source, Pipeline& pipeline) {
  Result<void> input;
  for (;;) {
    const bool more = input && !source.ended();
    if (!more && pipeline.empty()) return input;
    if (!pipeline.empty() && (!more || pipeline.full() || source.would_wait())) {
      if (Result<void> received = pipeline.receive_oldest(); !received) return received;
    } else if (Result<KeyBlock> block = source.next(); !block) {
      input = fail(block.error());
    } else if (!block->keys.empty()) {
      pipeline.send(*std::move(block), source.bytes_read());
    }
  }
}

Result<void> pin_described(Caller& caller, const Result<std::string>& description) {
  return description.map([&](const std::string& body) { caller.pin(Json::parse(body).at("id")); });
}

// Pins the caller to the filter, so that no keys go to one that takes its name. Fails now, and not at the
// first line of a slow pipe, if the router or the filter is not there.
Result<void> prepare_filter(const KeyCommand& command, Caller& caller) {
  const std::string path = filter_path(command.name);
  if (!command.create) return command.keys.empty() ? pin_described(caller, caller.get(path)) : Result<void>{};
  TypedSettings preferred = command.settings;
  if (command.prefers_set) preferred["type"] = std::string{"set"};
  Result<std::string> created = caller.write("PUT", path, settings_body(preferred));
  // A router of the first release knows no sets, and a cluster has none until its nodes are upgraded.
  if (command.prefers_set &&
      (failed_with(created, ErrorCode::invalid_request) || failed_with(created, ErrorCode::incompatible)))
    created = caller.write("PUT", path, settings_body(command.settings));
  if (created || created.error().code != ErrorCode::filter_exists) return pin_described(caller, created);

  // Its settings differ. An add takes it if it is no weaker than they ask.
  const Result<std::string> found = caller.get(path);
  if (Result<void> pinned = pin_described(caller, found); !pinned) return pinned;
  const std::string settings =
      settings_body(Json::parse(*found).at("type") == "bloom" ? command.settings : preferred);
  const Result<std::string> taken =
      caller.write("POST", path + "/add", fmt::format(R"({{"keys":[],"create":{}}})", settings));
  if (taken) return {};
  if (taken.error().code != ErrorCode::filter_exists) return fail(taken.error());
  return fail(ErrorCode::filter_exists, "{}. To use it as it is, leave out --create and the settings",
              taken.error().message);
}

Result<Outcome> ask_router(const KeyCommand& command, KeySource& source) {
  Caller caller{command};
  // Whoever reads the lines of `dedup` wants those before a bad one.
  const bool all_or_none = command.operation.writes && !command.streams;
  Result<void> ready = all_or_none ? source.look_ahead() : Result<void>{};
  if (ready) ready = prepare_filter(command, caller);
  if (!ready) return fail(ready.error());
  if (command.follow) caller.pin("");
  AnswerSink sink{command, source};
  Pipeline pipeline{command, std::move(caller), sink};
  return sink.outcome(stream_keys(source, pipeline));
}

Result<filter::Filter> read_export(const KeyCommand& command) {
  const std::string path = command.export_file.string();
  std::ifstream in{path, std::ios::binary};
  if (!in)
    return fail(ErrorCode::invalid_request, "cannot read {}: {}", quote(path),
                std::generic_category().message(errno));
  try {
    return filter::Filter::read(in, command.guava ? filter::FileFormat::guava : filter::FileFormat::bloomery);
  } catch (const filter::FilterError& error) {
    return fail(ErrorCode::invalid_request, "--file {}: {}", quote(path), error.what());
  } catch (const std::bad_alloc&) {
    return fail(ErrorCode::out_of_memory, "--file {}: the filter does not fit in memory", quote(path));
  }
}

Result<std::vector<KeyAnswer>> answers_of(const filter::Filter& copy, const KeyCommand& command,
                                          std::span<const std::string_view> keys) {
  const auto widen = [](const auto& given) { return std::vector<KeyAnswer>(given.begin(), given.end()); };
  try {
    return command.operation.gives_numbers() ? widen(copy.count(keys)) : widen(copy.check(keys));
  } catch (const filter::FilterError& error) {
    return fail(ErrorCode::incompatible, "--file {}: {}", quote(command.export_file.string()), error.what());
  }
}

Result<Outcome> ask_file(const KeyCommand& command, KeySource& source) {
  const Result<filter::Filter> copy = read_export(command);
  if (!copy) return fail(copy.error());
  AnswerSink sink{command, source};
  Result<void> going;
  while (going && !source.ended()) {
    going = source.next().and_then([&](const KeyBlock& block) {
      return answers_of(*copy, command, source.decoded(block)).and_then([&](const auto& answers) {
        return sink.take(block, answers, source.bytes_read());
      });
    });
  }
  return sink.outcome(going);
}

}  // namespace

int run(const KeyCommand& command) {
  return report_outcome(command, stdout, [&] {
    KeySource source{command};
    return source.open().and_then([&] {
      return command.export_file.empty() ? ask_router(command, source) : ask_file(command, source);
    });
  });
}

}  // namespace bloomery
