#pragma once

#include <optional>

#include "node/shard/catalog/intent.hpp"

namespace bloomery::node {

// A name in use. While it has an intent, it is locked.
struct CatalogEntry {
  Descriptor descriptor;
  std::optional<Intent> intent;

  // The filter that a lookup finds, and the one that a list shows. Null if there is none.
  [[nodiscard]] const Descriptor* visible() const {
    if (!intent || rules_of(intent->step).visible) return &descriptor;
    return intent->outgoing ? &*intent->outgoing : nullptr;
  }
  [[nodiscard]] const Descriptor* listed() const {
    return intent && rules_of(intent->step).listed ? &descriptor : visible();
  }
  [[nodiscard]] bool in_flux() const { return intent && rules_of(intent->step).in_flux; }

  // A name does not expire while it is locked.
  [[nodiscard]] std::optional<ShardTime> expires() const {
    return !intent && descriptor.expiry ? std::optional{descriptor.expiry->due()} : std::nullopt;
  }
};

}  // namespace bloomery::node
