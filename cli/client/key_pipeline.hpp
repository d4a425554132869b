#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "cli/client/caller.hpp"
#include "cli/client/key_hasher.hpp"
#include "cli/client/key_source.hpp"
#include "cli/client/keys/key_json.hpp"
#include "cli/client/outcome.hpp"
#include "cli/client/progress.hpp"
#include "cli/client/signals.hpp"

namespace bloomery {

// Takes the answers, in the order of the keys. `load` and `rebuild` only count them.
class AnswerSink {
 public:
  AnswerSink(const KeyCommand& command, const KeySource& source);

  Result<void> take(const KeyBlock& block, std::span<const KeyAnswer> answers, std::uint64_t bytes_read);
  [[nodiscard]] Result<Outcome> outcome(const Result<void>& ending) const;

  [[nodiscard]] std::uint64_t settled() const { return settled_; }
  [[nodiscard]] const std::string& latest_lines() const { return lines_; }
  [[nodiscard]] Instant latest_answers_at() const { return answered_at_; }

 private:
  void append(std::string_view key, std::uint32_t answer);

  const KeyCommand& command_;
  std::optional<Progress> progress_;
  std::string lines_;
  Instant answered_at_;
  std::uint64_t settled_ = 0;
  std::uint64_t yes_ = 0;
};

// The blocks that are with the router, each on a connection of its own.
class Pipeline {
 public:
  Pipeline(const KeyCommand& command, Caller first, AnswerSink& sink);

  [[nodiscard]] bool empty() const { return in_flight_.empty(); }
  [[nodiscard]] bool full() const { return idle_.empty(); }

  // A command that hashes needs the bytes that the block's keys stand for.
  void send(KeyBlock block, std::uint64_t bytes_read, std::span<const std::string_view> decoded = {});
  Result<void> receive_oldest();

 private:
  struct Request {
    Caller caller;
    KeyBlock block;
    std::uint64_t bytes_read;
    bool hashed = false;
  };

  void send_keys(Request& request, const std::string& resume = {});
  Result<std::string> finish(Request& request);
  Result<void> receive(Request& request);
  [[nodiscard]] Error explained(const Error& error, const KeyBlock& block,
                                std::span<const KeyAnswer> answers) const;

  const KeyCommand& command_;
  AnswerSink& sink_;
  KeyHasher hasher_{command_.name};
  std::deque<Caller> idle_;
  std::deque<Request> in_flight_;
  std::optional<HeldSignals> held_signals_;  // a write's answers can be had only once
};

// Never waits for input while an answer is due. Calls `tend` between its steps, and several times a second
// while the source is silent; an error from it ends the stream.
Result<void> stream_keys(KeySource& source, Pipeline& pipeline,
                         const std::function<Result<void>()>& tend = {});

}  // namespace bloomery
