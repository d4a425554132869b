#include "cli/client/claims.hpp"

#include "cli/client/keys/key_json.hpp"
#include "cli/client/outcome.hpp"
#include "cli/client/target_filter.hpp"
#include "common/base/random.hpp"

namespace bloomery {
namespace {

Result<std::string> post_keys(Caller& caller, const ClaimCommand& command, std::string_view route,
                              std::span<const std::string_view> keys, const Json& other_fields) {
  std::string body = keys_body(keys);
  body.back() = ',';
  body += json_line(other_fields).substr(1);
  return caller.write("POST", keys_target(command, route), std::move(body))
      .map_error([&](const Error& error) { return explain_lost_pin(command, error); });
}

}  // namespace

Result<ClaimReply> claim_keys(Caller& caller, const ClaimCommand& command,
                              std::span<const std::string_view> keys, const std::string& lease) {
  // Chosen here, so that a repeat is granted what the attempt whose reply was lost was.
  const Json fields{{"lease_seconds", command.lease_seconds},
                    {"lease", lease.empty() ? fmt::format("{:016x}", random_id()) : lease}};
  const Result<std::string> body = post_keys(caller, command, "claim", keys, fields);
  if (!body) return fail(body.error());
  const Json reply = Json::parse(*body);
  if (reply.at("claims").size() != keys.size()) return fail(no_router(command));
  return ClaimReply{reply.at("claims").get<std::vector<std::string>>(), reply.at("lease").get<std::string>()};
}

Result<void> release_keys(Caller& caller, const ClaimCommand& command, std::span<const std::string_view> keys,
                          const std::string& lease) {
  return post_keys(caller, command, "release", keys, {{"lease", lease}}).map([](const std::string&) {});
}

}  // namespace bloomery
