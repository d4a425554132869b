#pragma once

#include <algorithm>
#include <optional>
#include <utility>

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
  [[nodiscard]] Descriptor* visible() {
    return const_cast<Descriptor*>(
        std::as_const(*this).visible());  // NOLINT(*-const-cast): this is not const
  }
  [[nodiscard]] const Descriptor* listed() const {
    return (intent && rules_of(intent->step).listed) || takes_chunks() ? &descriptor : visible();
  }
  [[nodiscard]] bool in_flux() const { return intent && rules_of(intent->step).in_flux; }

  // From the first chunk of a dump until its last, or until the load is undone; and once the partitions are
  // made too.
  [[nodiscard]] bool is_half_loaded() const {
    return intent && intent->chunks && !rules_of(intent->step).undoes;
  }
  [[nodiscard]] bool takes_chunks() const { return is_half_loaded() && intent->step == Step::loading; }

  // When time next calls for a look at it.
  [[nodiscard]] std::optional<ShardTime> expires() const {
    const std::optional<ShardTime> idle = idle_due();
    return idle ? std::min(*idle, ends().value_or(ShardTime::max())) : ends();
  }

  // A rebuild keeps its filters, however long its loader takes.
  [[nodiscard]] std::optional<ShardTime> idle_due() const {
    if (intent || descriptor.idle_seconds == 0 || descriptor.is_rebuilding()) return std::nullopt;
    return descriptor.idle_due;
  }

  // When its filter or the lease of its rebuild ends. Neither does while the name is locked.
  [[nodiscard]] std::optional<ShardTime> ends() const {
    if (intent) return std::nullopt;
    const std::optional<ShardTime> lease_end =
        descriptor.rebuild ? descriptor.rebuild->lease_end : std::nullopt;
    if (!descriptor.expiry) return lease_end;
    return std::min(descriptor.expiry->due(), lease_end.value_or(ShardTime::max()));
  }
};

}  // namespace bloomery::node
