#pragma once

#include <optional>

#include "node/replication/core.hpp"

namespace bloomery::node {

// Why a leader that came from an accepted loss cannot take this request yet, if it cannot. Until the filters
// are marked it takes only what marking them needs (R20), and until it has a majority, no user's write (R12).
[[nodiscard]] inline std::optional<Response> refusal_after_loss(const Core& core, const Request& request) {
  const EpochHistory& history = core.state().history();
  if (history.loss == 0) return std::nullopt;
  const auto is_any_of = [&request]<class... Kinds>() {
    return (std::holds_alternative<Kinds>(request) || ...);
  };
  if (is_any_of.operator()<request::MakePartitions, request::RaiseGeneration, request::MarkLost,
                           request::CloseLoss>()) {
    return std::nullopt;
  }
  if (history.loss_open) {
    return make_error(
        ErrorCode::unavailable,
        "shard {} has lost keys, and its filters are not yet marked; let `bloomery cluster recover "
        "--accept-loss` finish, or run it again",
        core.shard);
  }
  const bool writes = needs_ticket(request) || std::holds_alternative<request::LoadPiece>(request);
  if (writes && core.record.in_sync.size() < core.context.view->majority()) return response::Busy{};
  return std::nullopt;
}

}  // namespace bloomery::node
