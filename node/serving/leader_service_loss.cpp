// The calls by which an operator accepts a loss (R20).
#include "common/base/invariant.hpp"
#include "node/serving/leader_service.hpp"

namespace bloomery::node {

std::optional<Response> LeaderService::handle(const request::MarkLost& mark, Visit& visit) {
  proposer_.propose(mark, reply_later(visit));
  return std::nullopt;
}

std::optional<Response> LeaderService::handle(const request::CloseLoss& close, Visit& visit) {
  proposer_.propose(close, reply_later(visit));
  return std::nullopt;
}

std::optional<Response> LeaderService::handle(const request::Census& /*census*/, Visit& /*visit*/) {
  INVARIANT(!"the host answers this itself");
}

std::optional<Response> LeaderService::handle(const request::TakeLead& /*order*/, Visit& /*visit*/) {
  INVARIANT(!"the host answers this itself");
}

}  // namespace bloomery::node
