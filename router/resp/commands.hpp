#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>
#include <variant>

#include "router/resp/call.hpp"
#include "router/resp/item_replies.hpp"

namespace bloomery::resp {

// The keys of a command, which its neighbours may share a request with.
struct Items {
  std::size_t first = 2;           // they are the words from this one on
  std::optional<Settings> create;  // for a filter that is missing
};

// A change of the expiry of the filter that a command names, which need not wait for other names either.
struct ExpiryOrder {
  ExpiryChange change;                             // with the time, unless that is `after`
  std::optional<std::chrono::milliseconds> after;  // from when it runs

  // It is counted from now, and cannot run out while a batch runs.
  [[nodiscard]] bool is_distant() const { return after && *after >= 1s; }
  [[nodiscard]] ExpiryChange starting_now() const;
};

struct Command {
  using Handler = void (*)(Call&);
  using ReadItems = Parsed<Items> (*)(Words);
  using ReadExpiry = Parsed<ExpiryOrder> (*)(Words);

  std::string_view name;
  int arity;      // words, with the name; at least that many if it is negative
  Rights needs;   // one of them
  int last_name;  // the words from 1 to this name filters; -1: to the end
  std::variant<Handler, ReadItems, ReadExpiry> action;
  bool queued = true;  // by MULTI
  const KeyOperationInfo* operation =
      nullptr;              // on the Items; one flag answers a fixed arity, and else an array
  bool takes_data = false;  // which, unlike an item, may be as long as a command
  ItemReply reply{write_flags};
};

[[nodiscard]] std::span<const Command> commands();

// Null if there is none.
[[nodiscard]] const Command* find_command(std::string_view name);

// Why a client with `access` cannot run these words, whatever the filters hold. `longest` is of the words.
[[nodiscard]] Parsed<void> admit(const Command* command, Words words, std::size_t longest,
                                 const Access& access);

}  // namespace bloomery::resp
