#include "cli/client/claims.hpp"
#include "cli/client/clients.hpp"
#include "cli/client/exec_dedup.hpp"
#include "cli/client/key_source.hpp"
#include "cli/client/outcome.hpp"
#include "cli/client/target_filter.hpp"
#include "common/base/limits.hpp"

namespace bloomery {
namespace {

Result<Outcome> print_claims(const ClaimCommand& command, std::span<const std::string_view> keys,
                             const ClaimReply& reply) {
  std::string lines = (command.json ? json_line({{"lease", reply.lease}}) : "lease\t" + reply.lease) + '\n';
  for (std::size_t index = 0; index < keys.size(); ++index) {
    const std::string& claim = reply.claims[index];
    lines += command.json ? json_line({{"key", keys[index]}, {"claim", claim}})
                          : fmt::format("{}\t{}", claim, keys[index]);
    lines += '\n';
  }
  return write_out(stdout, lines).map([] { return Outcome{}; });
}

// In one request, so that the keys have one lease and each is granted once.
Result<Outcome> claim_or_release(const ClaimCommand& command, KeySource& source, Caller& caller) {
  std::vector<KeyBlock> blocks;
  std::vector<std::string_view> keys;
  while (!source.ended()) {
    Result<KeyBlock> block = source.next();
    if (!block) return fail(block.error());
    const KeyBlock& kept = blocks.emplace_back(*std::move(block));
    keys.insert(keys.end(), kept.keys.begin(), kept.keys.end());
    if (keys.size() > limits::request_keys || source.bytes_read() > limits::request_bytes)
      return fail(ErrorCode::too_large,
                  "the list is too long for one request; split it, or use dedup --exec");
  }
  if (command.action == ClaimAction::claim) {
    return claim_keys(caller, command, keys, command.lease).and_then([&](const ClaimReply& reply) {
      return print_claims(command, keys, reply);
    });
  }
  return release_keys(caller, command, keys, command.lease).map([&] {
    return Outcome{{{"name", command.name}, {"lease", command.lease}, {"keys", keys.size()}},
                   fmt::format("The lease no longer holds these keys: {}.", keys.size())};
  });
}

}  // namespace

int run(const ClaimCommand& command) {
  return report_outcome_past_signals(command, [&](std::optional<HeldSignals>& signals) -> Result<Outcome> {
    KeySource source{command};
    Caller caller{command};
    const Result<void> ready = source.open().and_then([&] { return prepare_filter(command, caller); });
    if (!ready) return fail(ready.error());
    if (command.action != ClaimAction::dedup) return claim_or_release(command, source, caller);
    signals.emplace();
    return dedup_into_command(command, source, caller).map([] { return Outcome{}; });
  });
}

}  // namespace bloomery
