#include "common/net/http/clients.hpp"

#include <algorithm>
#include <limits>

namespace bloomery::http {
namespace {

constexpr Duration half_life = 100ms;

std::uint32_t period_of(Instant now) {
  return static_cast<std::uint32_t>(now.time_since_epoch() / half_life);
}

}  // namespace

// Another thread may have set it at a later instant.
std::uint64_t Usage::at(Instant now) const {
  const auto halvings = static_cast<std::int32_t>(period_of(now) - period_);
  return std::uint64_t{amount_} >> std::clamp(halvings, 0, std::numeric_limits<std::uint32_t>::digits);
}

void Usage::set(std::uint64_t amount, Instant now) {
  period_ = period_of(now);
  amount_ =
      static_cast<std::uint32_t>(std::min<std::uint64_t>(amount, std::numeric_limits<std::uint32_t>::max()));
}

void Clients::sweep() {
  std::erase_if(clients_, [](const auto& entry) { return entry.second.flows == 0; });
}

Flow::Flow(Clients& clients, std::uint64_t address) : clients_(clients), address_(address) {
  ++clients_.flows_;
  ++clients_.flows_by_address_[address_];
  join();
}

Flow::~Flow() {
  leave();
  if (--clients_.flows_by_address_[address_] == 0) clients_.flows_by_address_.erase(address_);
  --clients_.flows_;
}

void Flow::join() {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  const std::uint64_t id = address_ ^ (token_ * golden_ratio);
  client_ = &clients_.clients_[id];
  client_->id = id;
  client_->reply_bytes += reply_bytes_;
  if (client_->flows++ == 0) ++clients_.connected_clients_;
}

void Flow::leave() {
  if (std::exchange(in_flight_, false) && window_ == client_->window) client_->bytes_in_flight -= bytes_;
  client_->reply_bytes -= reply_bytes_;
  if (--client_->flows == 0) --clients_.connected_clients_;
}

bool Flow::address_has_many_connections() const {
  return clients_.flows_by_address_.at(address_) * clients_.flows_by_address_.size() >= clients_.flows_;
}

bool Flow::client_has_many_connections() const {
  return client_->flows * clients_.connected_clients_ >= clients_.flows_;
}

}  // namespace bloomery::http
