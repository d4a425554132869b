#include "router/resp/filter_calls.hpp"

#include <algorithm>
#include <utility>

namespace bloomery::resp {

void reserve(Call& call, const Parsed<Settings>& settings) {
  if (!settings) return call.out.error(settings.error());
  call.router.catalog().create(
      call.name(), *settings, call.context(),
      call.then([&out = call.out, audit = call.audit("create", call.words[1])](const Result<Creation>& made) {
        made && !made->created ? audit.write(AuditOutcome::refused) : audit.write(made);
        if (!made && !failed_with(made, ErrorCode::filter_exists)) return out.error(made.error());
        made && made->created ? out.status("OK") : out.error("ERR item exists");
      }));
}

void describe(Call& call, const std::string& name, WriteMissing if_missing,
              std::function<void(const Description&)> write) {
  const auto reply = [&out = call.out, if_missing,
                      write = std::move(write)](const Result<Description>& filter) {
    if (failed_with(filter, ErrorCode::filter_not_found)) return if_missing(out);
    filter ? write(*filter) : out.error(filter.error());
  };
  call.router.catalog().describe(name, call.context(), call.then(reply));
}

std::uint64_t capacity_to_show(const Description& filter) {
  const filter::Goal& goal = filter.descriptor.goal;
  const bool follows_keys = goal.grow && goal.kind().can(filter::Capability::resize);
  return follows_keys ? std::max(filter.capacity, filter.count) : filter.capacity;
}

}  // namespace bloomery::resp
