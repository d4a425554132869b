#include "cli/client/key_pipeline.hpp"

#include <algorithm>
#include <cstdio>

#include "cli/client/spill.hpp"
#include "cli/client/target_filter.hpp"

namespace bloomery {
namespace {

std::uint64_t count_settled(std::span<const KeyAnswer> answers) {
  return static_cast<std::uint64_t>(
      std::ranges::count_if(answers, [](KeyAnswer answer) { return answer.has_value(); }));
}

}  // namespace

AnswerSink::AnswerSink(const KeyCommand& command, const KeySource& source) : command_(command) {
  if (command.only_count) progress_.emplace("loading", source.size());
}

Result<void> AnswerSink::take(const KeyBlock& block, std::span<const KeyAnswer> answers,
                              std::uint64_t bytes_read) {
  yes_ += static_cast<std::uint64_t>(std::ranges::count(answers, KeyAnswer{1}));
  settled_ += count_settled(answers);
  if (progress_) {
    progress_->advance_to(bytes_read, settled_);
    return {};
  }
  answered_at_ = boot_clock().now();
  lines_.clear();
  for (std::size_t index = 0; index < answers.size(); ++index) {
    if (const KeyAnswer answer = answers[index]) append(block.keys[index], *answer);
  }
  return command_.operation.writes ? print_or_spill(lines_) : write_out(stdout, lines_);
}

Result<Outcome> AnswerSink::outcome(const Result<void>& ending) const {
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

void AnswerSink::append(std::string_view key, std::uint32_t answer) {
  const KeyVerb& verb = command_.operation;
  const bool yes = answer > 0;
  if (command_.only && *command_.only != yes) return;
  if (command_.json) {
    lines_ += '{';
    if (command_.many) {
      lines_ += R"("filter":)";
      append_json_string(lines_, key.substr(0, key.find('\t')));
      lines_ += ',';
      key.remove_prefix(key.find('\t') + 1);
    }
    lines_ += R"("key":)";
    append_json_string(lines_, key);
    if (verb.gives_numbers()) {
      lines_ += fmt::format(",\"{}\":{}}}\n", verb.route, answer);
    } else {
      lines_.append(",\"").append(verb.field).append(yes ? "\":true}\n" : "\":false}\n");
    }
    return;
  }
  if (verb.gives_numbers()) {
    lines_.append(std::to_string(answer)) += '\t';
  } else if (!command_.only) {
    lines_.append(yes ? verb.field : verb.no) += '\t';
  }
  lines_.append(key) += '\n';
}

Pipeline::Pipeline(const KeyCommand& command, Caller first, AnswerSink& sink)
    : command_(command), sink_(sink) {
  if (command.hashes) hasher_.describe(first);
  idle_.push_back(std::move(first));
  while (idle_.size() < command.connections) idle_.push_back(idle_.front().sibling());
}

void Pipeline::send(KeyBlock block, std::uint64_t bytes_read, std::span<const std::string_view> decoded) {
  if (command_.operation.writes && !command_.only_count) held_signals_.emplace();
  Request& request = in_flight_.emplace_back(Request{std::move(idle_.front()), std::move(block), bytes_read});
  idle_.pop_front();
  auto batch = hasher_.hash(decoded, request.caller);
  if (!batch) return send_keys(request);
  request.hashed = true;
  request.caller.begin_hashed(fmt::format("{}/{}", filter_path(command_.name), command_.operation.route),
                              batch->filter_id, std::move(batch->hashes));
}

void Pipeline::send_keys(Request& request, const std::string& resume) {
  std::string target = keys_target(command_, command_.operation.route);
  if (!resume.empty()) target.append(command_.encoding ? "&resume=" : "?resume=").append(resume);
  request.hashed = false;
  request.caller.begin(command_.operation.writes ? Caller::Effect::writes : Caller::Effect::reads, "POST",
                       std::move(target), keys_body(request.block.keys));
}

// Hashes are refused during a rebuild and after it, and by a router of the first release that shares an
// address with newer ones. The keys then go in their place, provided that none can count twice.
Result<std::string> Pipeline::finish(Request& request) {
  Result<std::string> reply = request.caller.finish();
  if (reply || !request.hashed) return reply;
  const bool unread = reply.error().code == ErrorCode::invalid_request && !request.caller.was_unavailable();
  std::string resume;
  if (reply.error().code == ErrorCode::precondition_failed)
    resume = Json::parse(request.caller.refusals().back()).value("resume", "");
  if (!unread && resume.empty()) return reply;
  hasher_.pause();
  send_keys(request, resume);
  return request.caller.finish();
}

Result<void> Pipeline::receive_oldest() {
  Request request = std::move(in_flight_.front());
  in_flight_.pop_front();
  Result<void> received = receive(request);
  idle_.push_back(std::move(request.caller));
  if (received && held_signals_) held_signals_->release();
  return received;
}

Result<void> Pipeline::receive(Request& request) {
  const std::size_t count = request.block.keys.size();
  Result<std::string> reply = finish(request);
  if (reply) {
    const auto answers = request.hashed ? answers_in_bits(*reply, count)
                                        : answers_in(*std::move(reply), command_.operation.field, count);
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

Error Pipeline::explained(const Error& error, const KeyBlock& block,
                          std::span<const KeyAnswer> answers) const {
  // Under these a key was refused, or its filter is gone.
  if (!command_.streams || error.code == ErrorCode::filter_full ||
      error.code == ErrorCode::filter_not_found || error.code == ErrorCode::precondition_failed)
    return explain_lost_pin(command_, error);
  std::string lines;
  for (std::size_t index = 0; index < answers.size(); ++index) {
    if (!answers[index]) lines.append(block.keys[index]) += '\n';
  }
  if (lines.empty()) return error;
  return make_error(error.code, "{}. The lines that may have been added, and were not printed, are {}",
                    error.message, spill(lines));
}

Result<void> stream_keys(KeySource& source, Pipeline& pipeline, const std::function<Result<void>()>& tend) {
  Result<void> input;
  for (;;) {
    const bool more = input && !source.ended();
    if (!more && pipeline.empty()) return input;
    if (Result<void> tended = tend ? tend() : Result<void>{}; !tended) return tended;
    if (!pipeline.empty() && (!more || pipeline.full() || source.would_wait())) {
      if (Result<void> received = pipeline.receive_oldest(); !received) return received;
    } else if (tend && source.would_wait(100ms)) {
      continue;
    } else if (Result<KeyBlock> block = source.next(); !block) {
      input = fail(block.error());
    } else if (!block->keys.empty()) {
      const std::span decoded{source.decoded(*block)};
      pipeline.send(*std::move(block), source.bytes_read(), decoded);
    }
  }
}

}  // namespace bloomery
