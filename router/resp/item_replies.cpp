#include "router/resp/item_replies.hpp"

#include <algorithm>

namespace bloomery::resp {
namespace {

using filter::Answer;

constexpr std::string_view cuckoo_is_full = "Filter is full";

Tally tally_of(std::span<const Answer> answers) {
  return {static_cast<std::size_t>(std::ranges::count(answers, Answer::yes)),
          static_cast<std::size_t>(std::ranges::count(answers, Answer::no))};
}

}  // namespace

Tally write_flags(const ItemAnswers& items, Writer& out) {
  std::span<const Answer> settled = items.answers;
  const bool whole = !filter::has_unsettled(settled);
  if (!whole) settled = {settled.begin(), std::ranges::find(settled, Answer::unsettled)};
  if (items.as_array) out.array(settled.size() + (whole ? 0 : 1));
  const std::size_t yes = out.flags(settled);
  if (!whole) out.error("ERR non scaling filter is full");
  return {yes, settled.size() - yes};
}

Tally write_stored(const ItemAnswers& items, Writer& out) {
  if (items.as_array) out.array(items.answers.size());
  for (const Answer answer : items.answers) {
    if (answer != Answer::unsettled) {
      out.flag(true);
    } else if (items.as_array) {
      out.version == 3 ? out.flag(false) : out.integer(-1);
    } else {
      out.error(cuckoo_is_full);
    }
  }
  return tally_of(items.answers);
}

Tally write_stored_if_absent(const ItemAnswers& items, Writer& out) {
  if (items.as_array) out.array(items.answers.size());
  for (const Answer answer : items.answers) {
    if (items.as_array) {
      out.integer(answer == Answer::unsettled ? -1 : static_cast<int>(answer));
    } else {
      answer == Answer::unsettled ? out.error(cuckoo_is_full) : out.flag(answer == Answer::yes);
    }
  }
  return tally_of(items.answers);
}

// A filter that keeps no counts has one of each key that is present.
Tally write_count(const ItemAnswers& items, Writer& out) {
  out.integer(items.counts.empty() ? static_cast<std::uint32_t>(items.answers.front())
                                   : items.counts.front());
  return tally_of(items.answers);
}

}  // namespace bloomery::resp
