#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "cli/client/server_link.hpp"
#include "cli/flags/client_options.hpp"
#include "cli/migrate/redis/reply_reader.hpp"
#include "common/base/limits.hpp"

namespace bloomery::migrate {

// A blocking, pipelined connection to one database of one of the source's servers. It connects when it is
// first asked, and again if the server has closed it for being idle. No message from here holds the password.
class RedisLink {
 public:
  using Command = std::initializer_list<std::string_view>;

  static constexpr std::size_t usual_reply_bytes = 32 * limits::mib;

  RedisLink(const MigrateCommand& command, Address server)
      : command_(command), server_(std::move(server)), database_(command.source.database.value_or(0)) {}

  void queue(Command command);

  // Sends what is queued, and gives the next reply. Once there is a failure(), every reply is an error.
  Reply receive(std::size_t most_bytes = usual_reply_bytes);

  Reply ask(Command command);
  Reply select(std::uint32_t database);

  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }

  // For a reply that is not what its command should give.
  [[nodiscard]] Error error_for(std::string_view command, const Reply& reply) const;

  [[nodiscard]] const Address& server() const { return server_; }

 private:
  Result<void> connect();
  Result<Reply> exchange(std::string_view commands, std::size_t most_bytes);

  const MigrateCommand& command_;
  Address server_;
  std::uint32_t database_;
  std::unique_ptr<ServerLink> link_;
  std::optional<ReplyReader> reader_;
  std::string queued_;
  std::size_t queued_commands_ = 0;
  std::size_t awaited_ = 0;  // replies to commands that were sent
  bool has_answered_ = false;
  std::optional<Error> failure_;
};

}  // namespace bloomery::migrate
