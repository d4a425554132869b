#include "cli/client/caller.hpp"

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <optional>
#include <thread>

#include "cli/client/progress.hpp"
#include "common/base/limits.hpp"
#include "common/base/random.hpp"
#include "router/http/keys/hashed_batches.hpp"

namespace bloomery {
namespace {

// A later repeat might find the first one forgotten, and count again.
constexpr Duration last_safe_repeat = limits::idempotency_window - RouterClient::silence_timeout;

}  // namespace

Caller Caller::sibling() const {
  Caller other{options_};
  other.router_known_ = router_known_;
  other.pin_ = pin_;
  return other;
}

void Caller::begin(Effect effect, std::string_view method, std::string target, std::string body) {
  RouterRequest request{.method = method, .target = std::move(target)};
  if (!pin_.id.empty()) request.headers.push_back(only_filter(pin_.id));
  follows_rebuilds_ = !pin_.lineage.empty();
  start(effect, std::move(request), std::move(body));
}

void Caller::begin_hashed(std::string target, const std::string& filter_id, std::string hashes) {
  follows_rebuilds_ = false;
  start(Effect::writes,
        {.method = "POST",
         .target = std::move(target),
         .headers = {only_filter(filter_id), {"Content-Type", std::string{api::hashes_media_type}}}},
        std::move(hashes));
}

void Caller::start(Effect effect, RouterRequest request, std::string body) {
  request_ = std::move(request);
  if (effect == Effect::writes)
    request_.headers.emplace_back("Idempotency-Key", fmt::format("{:x}-{:x}", random_id(), random_id()));
  body_ = std::move(body);
  was_unavailable_ = false;
  refusals_.clear();
  begun_ = boot_clock().now();
  sent_ = send();
}

Result<void> Caller::send() {
  request_.body = body_;
  return client_.send(request_);
}

bool Caller::pin_successor() {
  if (!follows_rebuilds_) return false;
  const Result<std::string> description = client_.ask({"GET", filter_path(pin_.name)});
  if (!description) return false;
  const auto filter = nlohmann::json::parse(*description);
  if (filter.value("lineage", "") != pin_.lineage || filter.at("id") == pin_.id) return false;
  std::erase(request_.headers, only_filter(pin_.id));
  pin_.id = filter.at("id");
  request_.headers.push_back(only_filter(pin_.id));
  return true;
}

Result<std::string> Caller::finish(const Judge& judge) {
  std::optional<Instant> deadline;
  for (Duration pause = 50ms;; pause = std::min<Duration>(2 * pause, 1s)) {
    Result<std::string> reply = sent_.and_then([this] { return client_.receive(); });
    std::string refusal = client_.take_refusal();
    router_known_ = router_known_ || reply || !refusal.empty();
    if (auto error = reply && judge ? judge(*reply) : std::nullopt) reply = fail(*std::move(error));
    if (!refusal.empty() && std::ranges::count(refusals_, refusal) == 0)
      refusals_.push_back(std::move(refusal));
    // Not after an attempt that got no answer: its keys may be in the successor, and would not be called new.
    if (failed_with(reply, ErrorCode::precondition_failed) && !deadline && pin_successor()) {
      sent_ = send();
      continue;
    }
    if (reply || reply.error().code != ErrorCode::unavailable || !router_known_) return reply;

    was_unavailable_ = true;
    const bool first_failure = !deadline;
    if (first_failure)
      deadline = std::min(boot_clock().now() + options_.retry_for, begun_ + last_safe_repeat);
    std::this_thread::sleep_for(pause);
    if (boot_clock().now() >= *deadline) return reply;
    if (first_failure) fmt::print(stderr, "{}trying again: {}\n", over_progress(), reply.error().message);
    sent_ = send();
  }
}

Result<std::string> Caller::get(std::string target) {
  begin(Effect::reads, "GET", std::move(target));
  return finish();
}

Result<std::string> Caller::write(std::string_view method, std::string target, std::string body) {
  begin(Effect::writes, method, std::move(target), std::move(body));
  return finish();
}

}  // namespace bloomery
