#include "router/resp/commands.hpp"

#include <array>
#include <cstdlib>

#include "common/base/limits.hpp"
#include "router/resp/handlers.hpp"
#include "router/service/catalog/names.hpp"

namespace bloomery::resp {
namespace {

constexpr Command key_command(std::string_view name, int arity, const KeyOperationInfo& operation,
                              Command::ReadItems read_items = plain_items, ItemReply reply = {write_flags}) {
  return {name, arity, operation.needs(), 1, read_items, true, &operation, false, reply};
}

constexpr const KeyOperationInfo& check_keys = key_operation<request::Check>;
constexpr const KeyOperationInfo& add_keys = key_operation<request::Add>;

constexpr std::array command_table{
    key_command("bf.mexists", -3, check_keys),
    key_command("bf.exists", 3, check_keys),
    key_command("bf.madd", -3, add_keys, items_with_default_filter),
    key_command("bf.add", 3, add_keys, items_with_default_filter),
    key_command("bf.insert", -4, add_keys, bf_insert),
    Command{"bf.reserve", -4, Rights::write, 1, bf_reserve},
    Command{"bf.card", 2, Rights::check, 1, bf_card},
    Command{"bf.info", -2, Rights::check, 1, bf_info},
    Command{"bf.debug", 2, Rights::check, 1, bf_debug},
    Command{"bf.scandump", 3, Rights::exports, 1, bf_scandump},
    Command{"bf.loadchunk", 4, Rights::write, 1, bf_loadchunk, true, nullptr, /*takes_data=*/true},

    key_command("cf.mexists", -3, check_keys),
    key_command("cf.exists", 3, check_keys),
    key_command("cf.count", 3, key_operation<request::Count>, plain_items, {write_count}),
    key_command("cf.add", 3, add_keys, items_with_counting_filter, {write_stored}),
    key_command("cf.insert", -4, add_keys, cf_insert, {write_stored}),
    key_command("cf.addnx", 3, add_absent_keys, items_with_counting_filter, {write_stored_if_absent}),
    key_command("cf.insertnx", -4, add_absent_keys, cf_insertnx, {write_stored_if_absent}),
    key_command("cf.del", 3, key_operation<request::Remove>, plain_items, {write_flags, "Not found"}),
    Command{"cf.reserve", -3, Rights::write, 1, cf_reserve},
    Command{"cf.info", 2, Rights::check, 1, cf_info},
    Command{"cf.debug", 2, Rights::check, 1, cf_debug},
    Command{"cf.compact", 2, Rights::check, 1, cf_compact},

    Command{"del", -2, Rights::write, -1, del},
    Command{"unlink", -2, Rights::write, -1, del},
    Command{"exists", -2, Rights::check, -1, exists},
    Command{"type", 2, Rights::check, 1, type},
    Command{"scan", -2, Rights::check, 0, scan},
    Command{"dbsize", 1, Rights::check, 0, dbsize},
    Command{"keys", 2, Rights::check, 0, keys},
    Command{"flushdb", -1, Rights::admin, 0, flush},
    Command{"flushall", -1, Rights::admin, 0, flush},
    Command{"memory", -2, Rights::check, 0, memory},
    Command{"rename", 3, Rights::write, 2, rename},
    Command{"renamenx", 3, Rights::write, 2, renamenx},

    Command{"expire", -3, Rights::write, 1, expire},
    Command{"pexpire", -3, Rights::write, 1, pexpire},
    Command{"expireat", -3, Rights::write, 1, expireat},
    Command{"pexpireat", -3, Rights::write, 1, pexpireat},
    Command{"persist", 2, Rights::write, 1, persist},
    Command{"ttl", 2, Rights::check, 1, ttl},
    Command{"pttl", 2, Rights::check, 1, pttl},
    Command{"expiretime", 2, Rights::check, 1, expiretime},
    Command{"pexpiretime", 2, Rights::check, 1, pexpiretime},

    Command{"hello", -1, Rights::none, 0, hello},
    Command{"auth", -2, Rights::none, 0, auth},
    Command{"client", -2, Rights::any, 0, client},
    Command{"select", 2, Rights::any, 0, select},
    Command{"quit", -1, Rights::none, 0, quit, false},
    Command{"multi", 1, Rights::any, 0, multi, false},
    Command{"exec", 1, Rights::any, 0, exec, false},
    Command{"discard", 1, Rights::any, 0, discard, false},

    Command{"ping", -1, Rights::any, 0, ping},
    Command{"echo", 2, Rights::any, 0, echo},
    Command{"info", -1, Rights::any, 0, info},
    Command{"command", -1, Rights::any, 0, command},
};

// Commands that are left out on purpose. Their errors begin as that of any other, which clients look for.
struct LeftOut {
  std::string_view name;
  std::string_view advice;
};

constexpr std::string_view no_scripts =
    "Bloomery runs no scripts, so send the commands themselves. To make a filter expire, use PEXPIRE, or a "
    "template with ttl_seconds or idle_seconds";

constexpr std::array left_out{
    LeftOut{"eval", no_scripts},
    LeftOut{"eval_ro", no_scripts},
    LeftOut{"evalsha", no_scripts},
    LeftOut{"evalsha_ro", no_scripts},
    LeftOut{"script", no_scripts},
    LeftOut{"fcall", no_scripts},
    LeftOut{"fcall_ro", no_scripts},
    LeftOut{"function", no_scripts},
    LeftOut{"cf.scandump",
            "Bloomery writes no cuckoo dumps. Copy the filter to another Bloomery with BF.SCANDUMP and "
            "BF.LOADCHUNK, which take every type, or with `bloomery export`"},
    LeftOut{"cf.loadchunk",
            "Bloomery reads no cuckoo dumps, which hold only 8 bits of each item. Add the items again, with "
            "CF.INSERT or `bloomery load`"},
};

std::string unknown_command(Words words) {
  for (const auto& [name, advice] : left_out) {
    if (spells(words[0], name)) return fmt::format("ERR unknown command '{}': {}", words[0], advice);
  }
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

Parsed<void> admit(const Command* command, Words words, std::size_t longest, const Access& access) {
  if (command == nullptr) return Refusal{unknown_command(words)};
  const auto least = static_cast<std::size_t>(std::abs(command->arity));
  if (words.size() < least || (command->arity > 0 && words.size() > least))
    return Refusal{wrong_arity(command->name)};
  if (const Result<void> allowed = access.allow(command->needs); !allowed) {
    return Refusal{access.is_nobody() ? "NOAUTH Authentication required."
                                      : "NOPERM " + allowed.error().message};
  }
  const std::size_t names =
      command->last_name < 0 ? words.size() - 1 : static_cast<std::size_t>(command->last_name);
  for (const std::string_view name : words.subspan(1, names)) {
    if (const auto valid = checked_name(std::string{name}); !valid)
      return Refusal{"ERR " + valid.error().message};
    if (const Result<void> own = access.allow_name(name); !own)
      return Refusal{"NOPERM " + own.error().message};
  }
  if (names > 0 && !command->takes_data && longest > limits::key_bytes) {
    return Refusal{
        fmt::format("ERR an item has {} bytes; it may have {} at most", longest, limits::key_bytes)};
  }
  return {};
}

}  // namespace bloomery::resp
