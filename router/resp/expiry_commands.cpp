#include <chrono>

#include "router/resp/handlers.hpp"

namespace bloomery::resp {
namespace {

using std::chrono::milliseconds;

// What a command counts its time from.
enum class Origin : std::uint8_t { now, unix_epoch };

std::int64_t milliseconds_at(Origin origin) {
  if (origin == Origin::unix_epoch) return 0;
  return std::chrono::floor<milliseconds>(std::chrono::system_clock::now().time_since_epoch()).count();
}

Parsed<ExpiryChange> read_conditions(Words words) {
  ExpiryChange change;
  for (const std::string_view word : words) {
    if (spells(word, "nx")) {
      change.only_if_unset = true;
    } else if (spells(word, "xx")) {
      change.only_if_set = true;
    } else if (spells(word, "gt")) {
      change.only_if_later = true;
    } else if (spells(word, "lt")) {
      change.only_if_sooner = true;
    } else {
      return Refusal{fmt::format("ERR Unsupported option {}", clipped(word))};
    }
  }
  if (change.only_if_unset && (change.only_if_set || change.only_if_later || change.only_if_sooner)) {
    return Refusal{"ERR NX and XX, GT or LT options at the same time are not compatible"};
  }
  if (change.only_if_later && change.only_if_sooner) {
    return Refusal{"ERR GT and LT options at the same time are not compatible"};
  }
  return change;
}

Parsed<ExpiryOrder> expire_in(Words words, milliseconds unit, Origin origin) {
  Parsed<ExpiryChange> change = read_conditions(words.subspan(3));
  if (!change) return Refusal{change.error()};
  const auto units = to_integer(words[2]);
  if (!units) return Refusal{std::string{not_an_integer}};
  std::int64_t span = 0;
  std::int64_t at = 0;
  if (__builtin_mul_overflow(*units, unit.count(), &span) ||
      __builtin_add_overflow(span, milliseconds_at(origin), &at)) {
    return Refusal{fmt::format("ERR invalid expire time in '{}' command", find_command(words[0])->name)};
  }
  if (origin == Origin::now) return ExpiryOrder{*change, milliseconds{span}};
  change->at = UnixTime{milliseconds{at}};
  return ExpiryOrder{*change};
}

void tell_expiry(Call& call, milliseconds unit, Origin origin) {
  call.router.descriptors().look_up(
      call.name(), call.context(),
      call.then([&out = call.out, unit = unit.count(), origin](const auto& found) {
        if (failed_with(found, ErrorCode::filter_not_found)) return out.integer(-2);
        if (!found) return out.error(found.error());
        if (!(*found)->expires_at()) return out.integer(-1);
        const std::int64_t left = std::max<std::int64_t>(
            (*found)->expires_at()->time_since_epoch().count() - milliseconds_at(origin), 0);
        out.integer(left / unit + (2 * (left % unit) >= unit ? 1 : 0));
      }));
}

}  // namespace

ExpiryChange ExpiryOrder::starting_now() const {
  if (!after) return change;
  const std::int64_t now = milliseconds_at(Origin::now);
  ExpiryChange timed = change;
  timed.at = UnixTime{milliseconds{now + std::min(after->count(), milliseconds::max().count() - now)}};
  return timed;
}

Parsed<ExpiryOrder> expire(Words words) { return expire_in(words, 1s, Origin::now); }
Parsed<ExpiryOrder> pexpire(Words words) { return expire_in(words, 1ms, Origin::now); }
Parsed<ExpiryOrder> expireat(Words words) { return expire_in(words, 1s, Origin::unix_epoch); }
Parsed<ExpiryOrder> pexpireat(Words words) { return expire_in(words, 1ms, Origin::unix_epoch); }
Parsed<ExpiryOrder> persist(Words /*words*/) { return ExpiryOrder{{.only_if_set = true}}; }

void ttl(Call& call) { tell_expiry(call, 1s, Origin::now); }
void pttl(Call& call) { tell_expiry(call, 1ms, Origin::now); }
void expiretime(Call& call) { tell_expiry(call, 1s, Origin::unix_epoch); }
void pexpiretime(Call& call) { tell_expiry(call, 1ms, Origin::unix_epoch); }

}  // namespace bloomery::resp
