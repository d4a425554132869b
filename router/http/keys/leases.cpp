#include "router/http/keys/leases.hpp"

#include "router/http/conditions.hpp"
#include "router/http/json/settings.hpp"

namespace bloomery::api {
namespace {

using LeaseField = std::optional<std::string_view>;

Result<LeaseField> in_body_or_query(std::string_view name, std::string_view token,
                                    const Arguments& arguments) {
  const LeaseField in_query = arguments.parameter(name);
  if (token.empty() || token == "null") return in_query;
  if (in_query)
    return fail(ErrorCode::invalid_request, "the body and the query both give {}; give it once", name);
  return token;
}

Result<LeaseId> parse_lease_id(std::string_view text) {
  if (text.size() >= 2 && text.starts_with('"') && text.ends_with('"'))
    text = text.substr(1, text.size() - 2);
  if (const LeaseId id = parse_id(text).value_or(0); id != 0) return id;
  return fail(ErrorCode::invalid_request, "lease is {}; use the 16 hex digits that a claim's reply gave",
              http::excerpt(text));
}

}  // namespace

Result<Lease> read_lease(LeaseUse use, const ParsedKeys& batch, const Arguments& arguments) {
  if (use != LeaseUse::claims && !batch.lease_seconds.empty())
    return fail(ErrorCode::invalid_request, "only a claim takes the field lease_seconds; leave it out");
  Lease lease;
  if (use == LeaseUse::none) {
    if (batch.lease.empty()) return lease;
    return fail(ErrorCode::invalid_request, "only a claim or a release takes the field lease; leave it out");
  }

  const Result<LeaseField> given = in_body_or_query("lease", batch.lease, arguments);
  if (!given) return fail(given.error());
  if (const LeaseField text = *given) {
    const Result<LeaseId> id = parse_lease_id(*text);
    if (!id) return fail(id.error());
    lease.id = *id;
  }
  if (use == LeaseUse::releases) {
    if (lease.id != 0) return lease;
    return fail(
        ErrorCode::invalid_request,
        R"(a release needs the lease that its claim's reply gave; send "lease" with the keys, or ?lease=)");
  }

  return in_body_or_query("lease_seconds", batch.lease_seconds, arguments)
      .and_then([](const LeaseField& text) -> Result<std::uint64_t> {
        if (!text) return limits::default_lease.count();
        return parse_whole_number("lease_seconds", *text, 1, limits::lease.count());
      })
      .map([&lease](std::uint64_t seconds) { return Lease{lease.id, std::chrono::seconds{seconds}}; });
}

}  // namespace bloomery::api
