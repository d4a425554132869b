#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "router/resp/writer.hpp"

// How each command on items words its answers.
namespace bloomery::resp {

// Of one command. An item is unsettled only if its filter is full.
struct ItemAnswers {
  std::span<const filter::Answer> answers;
  std::span<const std::uint32_t> counts;  // if it asked for them
  bool as_array = false;
};

// Of the answers that a reply has given.
struct Tally {
  std::size_t yes = 0;
  std::size_t no = 0;
};

struct ItemReply {
  Tally (*write)(const ItemAnswers&, Writer&);
  std::string_view if_missing = "ERR not found";  // to a change that makes no filter
};

// Flags, which end with an error at the first item that found no room.
Tally write_flags(const ItemAnswers& items, Writer& out);

// The cuckoo adds go on after such an item. The first is true for all that were stored, new or not.
Tally write_stored(const ItemAnswers& items, Writer& out);
Tally write_stored_if_absent(const ItemAnswers& items, Writer& out);

Tally write_count(const ItemAnswers& items, Writer& out);

}  // namespace bloomery::resp
