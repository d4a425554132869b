#include "cli/migrate/redis/redis_link.hpp"

#include <fmt/format.h>

#include <iterator>
#include <utility>

#include "common/base/quote.hpp"

namespace bloomery::migrate {
namespace {

constexpr Duration source_silence = 1min;

std::string encoded(RedisLink::Command command) {
  std::string bytes = fmt::format("*{}\r\n", command.size());
  for (const std::string_view word : command)
    fmt::format_to(std::back_inserter(bytes), "${}\r\n{}\r\n", word.size(), word);
  return bytes;
}

}  // namespace

void RedisLink::queue(Command command) {
  queued_ += encoded(command);
  ++queued_commands_;
}

Reply RedisLink::receive(std::size_t most_bytes) {
  const std::string commands = std::exchange(queued_, {});
  if (failure_) return {Reply::Kind::error};
  const bool is_closed = !link_ || (awaited_ == 0 && link_->is_readable());
  Result<Reply> reply =
      (is_closed ? connect() : Result<void>{}).and_then([&] { return exchange(commands, most_bytes); });
  awaited_ += std::exchange(queued_commands_, 0) - 1;
  if (reply) return *std::move(reply);
  failure_ = reply.error();
  return {Reply::Kind::error};
}

Reply RedisLink::ask(Command command) {
  queue(command);
  return receive();
}

Reply RedisLink::select(std::uint32_t database) {
  Reply reply = ask({"SELECT", fmt::to_string(database)});
  if (!reply.is_error()) database_ = database;
  return reply;
}

Error RedisLink::error_for(std::string_view command, const Reply& reply) const {
  constexpr std::size_t most_quoted = 300;
  if (failure_) return *failure_;
  if (reply.is_error("NOAUTH")) {
    return make_error(ErrorCode::unauthorized,
                      "{} asks for a password; give it in the URL, or as BLOOMERY_SOURCE_PASSWORD",
                      to_string(server_));
  }
  if (reply.is_error("MOVED") || reply.is_error("ASK"))
    return make_error(ErrorCode::invalid_request,
                      "it has moved to another node of the cluster; run this again");
  return make_error(
      ErrorCode::invalid_request, "{} answered {} {}", to_string(server_), command,
      reply.is_error() ? "with " + quote(reply.text.substr(0, most_quoted)) : "in an unknown form");
}

Result<void> RedisLink::connect() {
  const RedisUrl& url = command_.source;
  Result<std::unique_ptr<ServerLink>> link =
      ServerLink::open({.address = server_,
                        .tls = url.tls,
                        .ca_file = command_.source_ca_file,
                        .identity = {command_.source_cert, command_.source_key},
                        .server = "the source",
                        .url_flag = "its URL",
                        .ca_flag = "--source-ca-file"});
  if (!link) return fail(link.error());
  link_ = *std::move(link);
  reader_.emplace();
  if (!url.user.empty() || !url.password.empty()) {
    const Result<Reply> reply = exchange(
        url.user.empty() ? encoded({"AUTH", url.password}) : encoded({"AUTH", url.user, url.password}),
        usual_reply_bytes);
    if (!reply) return fail(reply.error());
    // Its text may repeat the password.
    if (reply->is_error())
      return fail(ErrorCode::unauthorized, "{} does not accept this user and password", to_string(server_));
  }
  if (database_ == 0) return {};
  const Result<Reply> reply = exchange(encoded({"SELECT", fmt::to_string(database_)}), usual_reply_bytes);
  if (!reply) return fail(reply.error());
  if (reply->is_error()) return fail(error_for("SELECT", *reply));
  return {};
}

Result<Reply> RedisLink::exchange(std::string_view commands, std::size_t most_bytes) {
  const auto broken = [this](const Error& error) {
    const char* hint = command_.source.tls ? "; it may ask for --source-cert" : "; it may need rediss://";
    return fail(ErrorCode::unavailable, "no reply from the source at {}: {}{}", to_string(server_),
                error.message, has_answered_ || error.code != ErrorCode::unavailable ? "" : hint);
  };
  link_->write(commands, source_silence);
  for (std::string& input = link_->input();;) {
    Result<std::optional<Reply>> reply = reader_->read(input, most_bytes);
    input.clear();
    if (!reply) return broken(reply.error());
    if (std::optional<Reply>& whole = *reply) {
      has_answered_ = true;
      return *std::move(whole);
    }
    if (const Result<void> more = link_->read(source_silence); !more) return broken(more.error());
  }
}

}  // namespace bloomery::migrate
