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

void change_expiry(Call& call, const ExpiryChange& change) {
  call.router.catalog().set_expiry(call.name(), change, call.context(),
                                   call.then([&out = call.out](const Result<bool>& changed) {
                                     if (!changed && !failed_with(changed, ErrorCode::filter_not_found))
                                       return out.error(changed.error());
                                     out.integer(changed.value_or(false) ? 1 : 0);
                                   }));
}

void expire_in(Call& call, milliseconds unit, Origin origin) {
  Parsed<ExpiryChange> change = read_conditions(call.words.subspan(3));
  if (!change) return call.out.error(change.error());
  const auto units = to_integer(call.words[2]);
  if (!units) return call.out.error(not_an_integer);
  std::int64_t at = 0;
  if (__builtin_mul_overflow(*units, unit.count(), &at) ||
      __builtin_add_overflow(at, milliseconds_at(origin), &at)) {
    return call.out.error(
        fmt::format("ERR invalid expire time in '{}' command", find_command(call.words[0])->name));
  }
  change->at = UnixTime{milliseconds{at}};
  change_expiry(call, *change);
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

void expire(Call& call) { expire_in(call, 1s, Origin::now); }
void pexpire(Call& call) { expire_in(call, 1ms, Origin::now); }
void expireat(Call& call) { expire_in(call, 1s, Origin::unix_epoch); }
void pexpireat(Call& call) { expire_in(call, 1ms, Origin::unix_epoch); }
void persist(Call& call) { change_expiry(call, {.only_if_set = true}); }

void ttl(Call& call) { tell_expiry(call, 1s, Origin::now); }
void pttl(Call& call) { tell_expiry(call, 1ms, Origin::now); }
void expiretime(Call& call) { tell_expiry(call, 1s, Origin::unix_epoch); }
void pexpiretime(Call& call) { tell_expiry(call, 1ms, Origin::unix_epoch); }

}  // namespace bloomery::resp
