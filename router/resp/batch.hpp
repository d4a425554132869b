#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "router/resp/commands.hpp"
#include "router/resp/front.hpp"

namespace bloomery::resp {

// Neighbouring commands on keys and expiries. Different filters go at once. One filter's commands become a
// few requests that go in turn, and each command gets the answer that it would get alone.
class Batch {
 public:
  explicit Batch(Call& call) : call_(call) {}

  [[nodiscard]] bool empty() const { return parts_.empty(); }

  // False if the command must wait for those that are here; never when it is empty. Otherwise it may keep
  // `words`, and leave any others in their place.
  [[nodiscard]] bool take(const Command& command, const Items& items, std::vector<std::string_view>& words);
  [[nodiscard]] bool take(const Command& command, const ExpiryOrder& order, std::string_view name);

  [[nodiscard]] std::size_t keys() const { return keys_; }

  // One of these two follows the last take().
  void send();
  void refuse(const Error& cause);

  // Once the call awaits nothing. It leaves the batch empty.
  void reply(Front& front, Duration elapsed);

  // Of an empty batch: the room that it keeps for the next.
  [[nodiscard]] std::size_t spare_bytes() const;
  void trim();

 private:
  // One of a filter's requests: an operation on keys, or else a change of its expiry.
  struct Group {
    std::string name;
    const KeyOperationInfo* operation = nullptr;
    std::optional<Settings> create;
    std::vector<std::string_view> words;
    std::size_t first = 0;              // the words from this one on are its keys
    KeyResult result;                   // of a change of expiry, only the error
    std::vector<std::uint32_t> counts;  // beside the answers, if they were asked for and the filter has any
    ExpiryOrder expiry;
    bool changed = false;  // the expiry

    std::size_t turn = 0;      // among the groups of its name
    std::size_t previous = 0;  // of those, unless its turn is 0
    std::size_t next = 0;      // likewise; 0 if it is the last

    [[nodiscard]] KeyViews keys() const { return std::span{words}.subspan(first); }
  };

  // One command's keys in a group.
  struct Part {
    const Command* command;
    std::size_t group;
    std::size_t first;
    std::size_t keys;
    bool is_repeat = false;  // an EXPIRE with NX that follows another, and so changes nothing
  };

  // These three give a place in `groups_`.
  [[nodiscard]] std::optional<std::size_t> last_of(std::string_view name) const;
  [[nodiscard]] std::optional<std::size_t> open_for_keys(std::size_t last) const;
  [[nodiscard]] std::optional<std::size_t> append(std::string_view name, std::optional<std::size_t> last);

  void send(Group& group);
  void send_keys(Group& group, const KeyOperationInfo& operation);
  void send_count(Group& group);
  void send_next(const Group& group);
  void on_result(Group& group, KeyResult result);
  void reply(const Part& part, Front& front);

  Call& call_;
  std::vector<Group> groups_;
  std::vector<Part> parts_;
  std::size_t keys_ = 0;
  std::size_t names_ = 0;
  std::vector<std::string_view> spare_words_;
};

}  // namespace bloomery::resp
