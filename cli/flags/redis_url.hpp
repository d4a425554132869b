#pragma once

#include <string_view>

#include "cli/flags/client_options.hpp"

namespace bloomery {

// Takes `redis[s]://[[USER:]PASSWORD@]HOST[:PORT][/DATABASE]`, as redis-cli does. A refusal quotes none of
// it.
Result<RedisUrl> parse_redis_url(std::string_view text);

}  // namespace bloomery
