#include "cli/client/rebuild_lease.hpp"

#include "cli/client/keys/key_json.hpp"

namespace bloomery {
namespace {

// Far more often than the lease needs, so that the source is soon stopped if the rebuild ends otherwise.
constexpr Duration renewal_interval = 2s;

}  // namespace

RebuildLease::~RebuildLease() {
  try {
    if (!ended_) static_cast<void>(abandon());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the lease ends by itself
  }
}

Result<void> RebuildLease::tend() {
  if (boot_clock().now() < renewed_at_ + renewal_interval) return HeldSignals::check();
  const Result<std::string> renewed = caller_.write("POST", path() + "/add", keys_body({}));
  renewed_at_ = boot_clock().now();
  return renewed ? HeldSignals::check() : fail(renewed.error());
}

Result<Json> RebuildLease::commit(const Json& options) {
  return caller_.write("POST", path() + "/commit", json_line(options)).map([this](const std::string& body) {
    ended_ = true;
    return Json::parse(body);
  });
}

Result<void> RebuildLease::abandon() {
  ended_ = true;
  return caller_.write("DELETE", path()).map([](const std::string&) {});
}

}  // namespace bloomery
