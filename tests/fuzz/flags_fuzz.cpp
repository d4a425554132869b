// The input is the value of a flag, tried as each kind.

#include <cmath>
#include <cstdint>
#include <string_view>

#include "cli/flags/flag_values.hpp"
#include "cli/flags/redis_url.hpp"
#include "common/base/invariant.hpp"
#include "common/net/secret.hpp"

using namespace bloomery;

namespace {

template <class T, class Holds>
void check(const Result<T>& result, Holds holds) {
  INVARIANT(result ? holds(*result) : result.error().message.find('\n') == std::string::npos);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text{reinterpret_cast<const char*>(data), size};
  check(parse_count(text, 7), [](std::uint32_t count) { return count >= 1 && count <= 7; });
  check(parse_bytes(text), [](std::uint64_t bytes) { return bytes > 0; });
  check(parse_duration(text), [](Duration time) { return time >= 1ms && time <= 10min; });
  check(parse_whole(text), [](std::uint64_t number) { return number < std::uint64_t{1} << 53; });
  check(parse_rate(text), [](double rate) { return std::isfinite(rate); });
  check(parse_seconds(text), [](std::uint64_t seconds) { return seconds > 0; });
  check(parse_router_url(text), [](const ServerUrl& url) { return url.address.port != 0; });
  check(parse_redis_url(text), [](const RedisUrl& url) { return url.address.port != 0; });
  check(parse_label(text), [&](const std::string& label) { return label == text; });
  check(parse_host_names(text), [](const auto& hosts) { return !hosts.empty(); });
  check(parse_secret(text),
        [](const std::string& secret) { return !secret.empty() && secret.find('\n') == std::string::npos; });
  return 0;
}
