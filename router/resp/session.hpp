#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "router/resp/batch.hpp"
#include "router/resp/call.hpp"
#include "router/resp/front.hpp"
#include "router/resp/parser.hpp"

namespace bloomery::resp {

// One client's conversation, with no socket inside: bytes in, commands run in order, replies out.
class Session {
 public:
  // `paused` is called once for each run(), possibly before that returns. The session must last until then.
  Session(Front& front, http::Budget& budget, std::function<void()> paused);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // `input` begins with what was unread(), and must stay as it is while the session has work.
  void feed(std::string_view input);

  // Goes on until it needs input, has ended, or has written enough to be worth sending.
  void run();

  [[nodiscard]] bool has_work() const { return !starved_ && !has_ended(); }
  [[nodiscard]] std::string_view unread() const { return unread_; }

  // Replies are appended. They may be taken away at any time.
  [[nodiscard]] std::string& output() { return call_.out.bytes; }

  // No further command begins. The second form is for a session that is paused, and tells the client why.
  void end() { call_.client.leaving = true; }
  void end(const Error& cause);
  [[nodiscard]] bool has_ended() const { return call_.client.leaving; }

  [[nodiscard]] bool is_signed_in() const { return !call_.client.access.is_nobody(); }
  [[nodiscard]] std::uint64_t token_id() const { return call_.client.access.id(); }
  // Whether its last command was a PING or the like.
  [[nodiscard]] bool only_watches() const {
    return command_ != nullptr && command_->needs == Rights::any && command_->queued;
  }
  [[nodiscard]] bool holds_transaction() const { return call_.client.transaction.holds_memory(); }

  // The room that it keeps for the next commands, which trim() frees. Only while it has no work.
  [[nodiscard]] std::size_t spare_bytes() const;
  void trim();

 private:
  void advance();
  [[nodiscard]] bool begin_next();
  [[nodiscard]] bool confirm_token();
  [[nodiscard]] bool peek();
  [[nodiscard]] Parsed<bool> join_batch(const Command& command);
  void conclude();

  Front& front_;
  std::function<void()> paused_;
  Call call_;
  Batch batch_{call_};
  http::MemoryReservation work_;  // of the batch
  Parser parser_;
  std::string_view unread_;
  std::optional<Error> unreadable_;   // reported after the replies that are due
  std::size_t enough_output_ = 0;     // for this run; earlier replies may still be waiting for the client
  std::optional<Error> token_doubt_;  // why it could not be confirmed, for all of this input
  bool token_found_ = false;          // for the next command, which has waited for that
  bool starved_ = true;
  bool advancing_ = false;

  // The next command, once it has been read.
  bool peeked_ = false;
  std::vector<std::string_view> words_;
  std::string_view bytes_;
  std::size_t longest_ = 0;

  // What is under way: the batch, unless that is empty.
  std::optional<Instant> began_at_;
  const Command* command_ = nullptr;
};

}  // namespace bloomery::resp
