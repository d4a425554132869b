#include "router/resp/session.hpp"

#include <atomic>
#include <bit>
#include <utility>

#include "common/base/limits.hpp"

namespace bloomery::resp {
namespace {

// After either, other clients get their turn.
constexpr std::size_t reply_bytes_per_run = 256 * limits::kib;
constexpr int steps_per_turn = 1024;

// Anyone could otherwise fill the server's memory.
constexpr std::size_t unauthenticated_bytes = 16 * limits::kib;

std::int64_t next_client_id() {
  static std::atomic<std::int64_t> last = 0;
  return ++last;
}

}  // namespace

Session::Session(Front& front, http::Budget& budget, std::function<void()> paused)
    : front_(front),
      paused_(std::move(paused)),
      call_{.router = front.router(),
            .authenticator = front.authenticator(),
            .client = {.id = next_client_id(),
                       .access = front.authenticator().known("").value_or(Access{}),
                       .transaction = Transaction{budget}},
            .resume = [this] { advance(); }},
      work_(budget) {}

void Session::feed(std::string_view input) {
  unread_ = input;
  starved_ = false;
  token_doubt_.reset();
}

void Session::run() {
  enough_output_ = output().size() + reply_bytes_per_run;
  advance();
}

void Session::end(const Error& cause) {
  cause.code == ErrorCode::unauthorized ? call_.out.error("NOAUTH " + cause.message) : call_.out.error(cause);
  front_.count_command(nullptr, call_.out.take_outcome(), {});
  end();
}

// A loop, since the router may call back at once, and a long pipeline must not deepen the stack.
void Session::advance() {
  if (std::exchange(advancing_, true)) return;
  bool going = true;
  for (int steps = 0; going && call_.awaited == 0; ++steps) {
    if (call_.afterwards) {
      std::exchange(call_.afterwards, nullptr)();
      continue;
    }
    conclude();
    going = !has_ended() && output().size() < enough_output_ && steps < steps_per_turn && begin_next();
  }
  advancing_ = false;
  if (!going) paused_();
}

bool Session::begin_next() {
  Transaction& transaction = call_.client.transaction;
  if (peek() && !confirm_token()) return true;
  Parsed<void> allowed;
  while (peek()) {
    command_ = find_command(words_[0]);
    allowed = admit(command_, words_, longest_, call_.client.access);
    if (allowed && token_doubt_ && command_->needs != Rights::none)
      allowed = Refusal{"TRYAGAIN " + token_doubt_->message};
    if (!allowed || transaction.is_open()) break;
    const Parsed<bool> joined = join_batch(*command_);
    if (!joined) allowed = Refusal{joined.error()};
    if (!joined.value_or(false)) break;
    peeked_ = false;
  }
  if (batch_.empty() && !peeked_) {
    starved_ = true;
    transaction.release();
    if (unreadable_) end(*unreadable_);
    return false;
  }

  began_at_ = boot_clock().now();
  if (!batch_.empty()) {
    // The input's buffer grows by doubling.
    const Result<void> taken =
        work_.take(KeyRequests::bytes_for(batch_.keys()), std::bit_ceil(bytes_.size()));
    taken ? batch_.send() : batch_.refuse(taken.error());
    return true;
  }
  peeked_ = false;
  if (!allowed) {
    // The client takes it to have ended, and would get QUEUED for answers.
    const bool ends_it = command_ != nullptr && (command_->name == "exec" || command_->name == "discard");
    ends_it&& transaction.is_open() ? transaction.discard() : transaction.spoil();
    call_.out.error(allowed.error());
  } else if (!transaction.is_open() || !command_->queued) {
    call_.words = words_;
    std::get<Command::Handler>(command_->action)(call_);
  } else if (const Result<void> queued = transaction.queue(bytes_)) {
    call_.out.status("QUEUED");
    began_at_.reset();  // it counts when it runs
  } else {
    transaction.spoil();
    call_.out.error(queued.error());
  }
  return true;
}

// A token may be revoked or changed while its connection lasts. False if the next command must wait.
bool Session::confirm_token() {
  Client& client = call_.client;
  if (client.token.empty() || token_doubt_ || std::exchange(token_found_, false)) return true;
  const auto take = [&client](Access access) {
    if (access.is_nobody()) client.token.clear();
    client.access = std::move(access);
  };
  if (std::optional<Access> known = call_.authenticator.known(client.token)) {
    take(*std::move(known));
    return true;
  }
  call_.authenticator.find(client.token, call_.then([this, take](const Result<Access>& found) {
    token_found_ = found.has_value();
    found ? take(*found) : static_cast<void>(token_doubt_ = found.error());
  }));
  return false;
}

// False if there is no whole command.
bool Session::peek() {
  while (!peeked_ && !unreadable_) {
    std::string_view& due = call_.client.transaction.due;
    std::string_view& source = due.empty() ? unread_ : due;
    const Result<Parser::Found> found = parser_.parse(source, words_);
    if (!found) {
      unreadable_ = found.error();
    } else if (found->bytes > 0) {
      bytes_ = source.substr(0, found->bytes);
      longest_ = found->longest;
      source.remove_prefix(found->bytes);
      peeked_ = !words_.empty();
    } else if (!is_signed_in() && source.size() > unauthenticated_bytes) {
      unreadable_ = {ErrorCode::unauthorized, "Authentication required."};
    } else {
      break;
    }
  }
  return peeked_;
}

// False for a command that runs alone, or in the next batch.
Parsed<bool> Session::join_batch(const Command& command) {
  if (const auto* read = std::get_if<Command::ReadExpiry>(&command.action))
    return (*read)(words_).map(
        [&](const ExpiryOrder& order) { return batch_.take(command, order, words_[1]); });
  const auto* read = std::get_if<Command::ReadItems>(&command.action);
  if (read == nullptr) return false;
  const Parsed<Items> items = (*read)(words_);
  if (!items) return Refusal{items.error()};
  if (const std::size_t count = words_.size() - items->first; count > limits::request_keys) {
    return Refusal{
        fmt::format("ERR the command has {} items; it may have {} at most", count, limits::request_keys)};
  }
  return batch_.take(command, *items, words_);
}

void Session::conclude() {
  if (!began_at_) return;
  const Duration elapsed = boot_clock().now() - *std::exchange(began_at_, std::nullopt);
  work_.release();
  if (!batch_.empty()) return batch_.reply(front_, elapsed);
  front_.count_command(command_, call_.out.take_outcome(), elapsed);
}

std::size_t Session::spare_bytes() const {
  return words_.capacity() * sizeof(std::string_view) + batch_.spare_bytes();
}

void Session::trim() {
  words_ = std::vector<std::string_view>{};
  batch_.trim();
}

}  // namespace bloomery::resp
