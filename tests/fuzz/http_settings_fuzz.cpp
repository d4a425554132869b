// Settings that are accepted are within the limits, from a body and from a query.

#include <array>
#include <cstdint>

#include "common/base/invariant.hpp"
#include "common/base/limits.hpp"
#include "common/net/http/errors.hpp"
#include "common/wire/codec.hpp"
#include "router/http/json/settings.hpp"
#include "router/http/json/timestamps.hpp"
#include "router/http/json/token_settings.hpp"

namespace {

using namespace bloomery;

void check(const Result<Settings>& settings) {
  if (!settings) {
    INVARIANT(http::error_response(settings.error()).status / 100 == 4);
    INVARIANT(settings.error().message.find('\n') == std::string::npos);
    return;
  }
  const filter::Goal& goal = settings->goal;
  INVARIANT(goal.capacity >= 1 && goal.capacity <= limits::capacity);
  INVARIANT(goal.error_rate >= limits::min_error_rate && goal.error_rate <= limits::max_error_rate);
  INVARIANT(goal.open_ended() ? goal.may_be_open_ended() : goal.expansion <= limits::expansion);
  INVARIANT(goal.partitions <= limits::partitions && settings->seed.value_or(0) <= limits::seed);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(data, data + size);
  check(api::parse_settings(text));
  if (const auto token = api::parse_token_settings(text))
    INVARIANT(codec::encode(Token{*token, UINT64_MAX, std::string(32, 'x'), UnixTime::max()}).size() <=
              limits::record_bytes);
  static_cast<void>(api::parse_expiry(text, {}));
  if (const auto time = api::parse_timestamp(text))
    INVARIANT(api::parse_timestamp(api::timestamp_text(*time)));
  for (const char* name : {"capacity", "error_rate", "type", "layout", "window_seconds"}) {
    check(api::settings_from_query(std::array{http::Parameter{name, text}}));
  }
  return 0;
}
