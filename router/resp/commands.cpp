#include "router/resp/commands.hpp"

#include <array>
#include <cstdlib>

#include "common/base/limits.hpp"
#include "router/resp/handlers.hpp"
#include "router/service/catalog/names.hpp"

namespace bloomery::resp {
namespace {

template <class Op>
constexpr Command key_command(std::string_view name, int arity, Command::ReadItems read_items = plain_items) {
  return {name, arity, key_operation<Op>.access(), 1, read_items, true, &key_operation<Op>};
}

constexpr std::array command_table{
    key_command<request::Check>("bf.mexists", -3),
    key_command<request::Check>("bf.exists", 3),
    key_command<request::Add>("bf.madd", -3, items_with_default_filter),
    key_command<request::Add>("bf.add", 3, items_with_default_filter),
    key_command<request::Add>("bf.insert", -4, bf_insert),
    Command{"bf.reserve", -4, Access::write, 1, bf_reserve},
    Command{"bf.card", 2, Access::read, 1, bf_card},
    Command{"bf.info", -2, Access::read, 1, bf_info},
    Command{"bf.scandump", 3, Access::read, 1, bf_scandump},
    Command{"bf.loadchunk", 4, Access::write, 1, bf_loadchunk, true, nullptr, /*takes_data=*/true},

    Command{"del", -2, Access::write, -1, del},
    Command{"unlink", -2, Access::write, -1, del},
    Command{"exists", -2, Access::read, -1, exists},
    Command{"type", 2, Access::read, 1, type},
    Command{"scan", -2, Access::read, 0, scan},
    Command{"dbsize", 1, Access::read, 0, dbsize},
    Command{"rename", 3, Access::write, 2, rename},
    Command{"renamenx", 3, Access::write, 2, renamenx},

    Command{"expire", -3, Access::write, 1, expire},
    Command{"pexpire", -3, Access::write, 1, pexpire},
    Command{"expireat", -3, Access::write, 1, expireat},
    Command{"pexpireat", -3, Access::write, 1, pexpireat},
    Command{"persist", 2, Access::write, 1, persist},
    Command{"ttl", 2, Access::read, 1, ttl},
    Command{"pttl", 2, Access::read, 1, pttl},
    Command{"expiretime", 2, Access::read, 1, expiretime},
    Command{"pexpiretime", 2, Access::read, 1, pexpiretime},

    Command{"hello", -1, Access::open, 0, hello},
    Command{"auth", -2, Access::open, 0, auth},
    Command{"client", -2, Access::read, 0, client},
    Command{"select", 2, Access::read, 0, select},
    Command{"quit", -1, Access::open, 0, quit, false},
    Command{"multi", 1, Access::read, 0, multi, false},
    Command{"exec", 1, Access::read, 0, exec, false},
    Command{"discard", 1, Access::read, 0, discard, false},

    Command{"ping", -1, Access::read, 0, ping},
    Command{"echo", 2, Access::read, 0, echo},
    Command{"info", -1, Access::read, 0, info},
    Command{"command", -1, Access::read, 0, command},
};

std::string unknown_command(Words words) {
  constexpr std::size_t quoted_bytes = 128;
  std::string quoted;
  for (const std::string_view word : words.subspan(1)) {
    if (quoted.size() >= quoted_bytes) break;
    quoted += fmt::format("'{}' ", word.substr(0, quoted_bytes - quoted.size()));
  }
  return fmt::format("ERR unknown command '{}'{}{}", clipped(words[0]),
                     quoted.empty() ? "" : ", with args beginning with: ", quoted);
}

}  // namespace

std::span<const Command> commands() { return command_table; }

const Command* find_command(std::string_view name) {
  const auto* found =
      std::ranges::find_if(command_table, [name](const Command& one) { return spells(name, one.name); });
  return found == command_table.end() ? nullptr : found;
}

Parsed<void> admit(const Command* command, Words words, std::size_t longest, Access access) {
  if (command == nullptr) return Refusal{unknown_command(words)};
  const auto least = static_cast<std::size_t>(std::abs(command->arity));
  if (words.size() < least || (command->arity > 0 && words.size() > least))
    return Refusal{wrong_arity(command->name)};
  if (const Result<void> allowed = authorize(access, command->access); !allowed) {
    if (allowed.error().code == ErrorCode::unauthorized) return Refusal{"NOAUTH Authentication required."};
    return Refusal{"NOPERM " + allowed.error().message};
  }
  const std::size_t names =
      command->last_name < 0 ? words.size() - 1 : static_cast<std::size_t>(command->last_name);
  for (const std::string_view name : words.subspan(1, names)) {
    if (const auto valid = checked_name(std::string{name}); !valid)
      return Refusal{"ERR " + valid.error().message};
  }
  if (names > 0 && !command->takes_data && longest > limits::key_bytes) {
    return Refusal{
        fmt::format("ERR an item has {} bytes; it may have {} at most", longest, limits::key_bytes)};
  }
  return {};
}

}  // namespace bloomery::resp
