#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <vector>

#include "node/replication/entry.hpp"

namespace bloomery::node {

// What a shard keeps of its log's epochs when the entries are trimmed. Stored and wire format.
struct EpochHistory {
  static constexpr std::size_t most_epochs = 256;

  std::vector<LogPosition> starts;  // of the latest epochs, with none left out between them
  Epoch loss = 0;                   // the last one that began by giving up writes (R20)
  bool loss_open = false;           // no entry has closed that loss yet

  void include(const Entry& entry) {
    // Once begun, it skips none: a new leader that has not heard of the rise still logs version 1.
    if (entry.version < 2 && starts.empty()) return;
    if (starts.empty() || starts.back().epoch != entry.position.epoch) {
      if (starts.size() >= most_epochs) starts.erase(starts.begin());
      starts.push_back(entry.position);
    }
    const codec::Field command = codec::FieldReader{entry.payload.encoded()}.field();
    if (command.number == static_cast<std::uint32_t>(Payload::Control::accept_loss)) {
      loss = entry.position.epoch;
      loss_open = true;
    } else if (command.number == static_cast<std::uint32_t>(Payload::Control::close_loss)) {
      const codec::Field epoch = codec::FieldReader{command.bytes}.field();
      loss_open = loss_open && (epoch.number != 1 || epoch.integer != loss);
    }
  }

  // Whether this log is known not to hold `entry`, of an epoch up to its own last.
  [[nodiscard]] bool excludes(LogPosition entry) const {
    const auto later = std::ranges::upper_bound(starts, entry.index, {}, &LogPosition::index);
    return later != starts.begin() && std::prev(later)->epoch != entry.epoch;
  }

  [[nodiscard]] Epoch open_loss() const { return loss_open ? loss : 0; }
};

}  // namespace bloomery::node
