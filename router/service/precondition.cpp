#include "router/service/precondition.hpp"

#include <algorithm>

#include "common/filter/core/filter_kind.hpp"

namespace bloomery {
namespace {

std::optional<Error> shortfall(const Descriptor& existing, const Needs& needs) {
  const auto weaker = [&](std::string_view setting, auto has, auto asked) {
    return make_error(ErrorCode::filter_exists,
                      "the filter \"{}\" exists, and its {} is {}, not {}; use another name, or ask for the "
                      "settings that it has",
                      existing.name, setting, has, asked);
  };
  if (needs.goal) {
    const filter::Goal& has = existing.goal;
    const filter::Goal& asked = *needs.goal;
    if (has.kind().type() != asked.kind().type())
      return weaker("type", has.kind().name(), asked.kind().name());
    const filter::Layout layout = has.kind().layout();
    if (!needs.any_layout && layout != asked.kind().layout())
      return weaker("layout", name_of(layout), name_of(asked.kind().layout()));
    // A whole hash errs as seldom as a filter can, whatever rate it was made with.
    if (layout != filter::Layout::hashes && has.error_rate > asked.error_rate)
      return weaker("error_rate", has.error_rate, asked.error_rate);
    if (has.window_seconds < asked.window_seconds) {
      return weaker("window_seconds", has.window_seconds, asked.window_seconds);
    }
    if (!has.grow && has.capacity < asked.capacity)
      return weaker("fixed capacity", has.capacity, asked.capacity);
  }
  if (existing.expiry && !needs.may_expire) return unasked_expiry(existing.name);
  return std::nullopt;
}

}  // namespace

Error unasked_expiry(const std::string& name) {
  return make_error(
      ErrorCode::filter_exists,
      "the filter \"{}\" exists, and has an expiry that was not asked for; give ttl_seconds, or "
      "clear its expiry",
      name);
}

std::optional<Error> Precondition::refusal(const std::string& name, const Descriptor* filter) const {
  constexpr ErrorCode failed = ErrorCode::precondition_failed;
  if (filter == nullptr) {
    if (!only_ids && !must_exist) return std::nullopt;
    return make_error(failed, "there is no filter \"{}\" for If-Match to match", name);
  }
  if (only_ids && std::ranges::count(*only_ids, filter->id) == 0) {
    return make_error(failed, "filter \"{}\" has the id {:016x}, not the one that was asked for", name,
                      filter->id);
  }
  if (must_be_free || std::ranges::count(except_ids, filter->id) > 0) {
    return make_error(failed, "filter \"{}\" exists with the id {:016x}, which If-None-Match rules out", name,
                      filter->id);
  }
  if ((loads != 0 && filter->rebuild_id() != loads) || (succeeds != 0 && filter->lineage() != succeeds))
    return make_error(failed, "filter \"{}\" is not the one that the rebuild fills", name);
  return needs ? shortfall(*filter, *needs) : std::nullopt;
}

}  // namespace bloomery
