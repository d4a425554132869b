#include "router/service/catalog/templates.hpp"

#include <ranges>
#include <utility>

#include "common/wire/codec.hpp"

namespace bloomery {

// Of the prefixes of one name, a longer one sorts later.
const TemplateSet::ByPrefix::value_type* TemplateSet::match(std::string_view name) const {
  for (auto next = all.upper_bound(name); next != all.begin();) {
    if (name.starts_with((--next)->first)) return &*next;
  }
  return nullptr;
}

void Templates::read(const RequestContext& context, Done<const TemplateSet*> done) {
  records_.refresh(context, [this, done = std::move(done)](const Result<void>& fresh) {
    const Result<void> decoded = fresh ? decode() : fresh;
    if (decoded) return done(&set_);
    done(fail(decoded.error().code, "the templates cannot be read: {}", decoded.error().message));
  });
}

const TemplateSet& Templates::recent() {
  records_.refresh_if_older(1s);
  static_cast<void>(decode());
  return set_;
}

void Templates::put(const std::string& prefix, const Template& wanted, const RequestContext& context,
                    const Done<bool>& done) {
  if (const Result<filter::Plan> plan = plan_filter(wanted.settings); !plan) return done(fail(plan.error()));
  records_.write(prefix, codec::encode(wanted), context, [done](const Result<bool>& existed) {
    if (!failed_with(existed, ErrorCode::too_large)) return done(existed);
    done(fail(ErrorCode::too_large, "too many templates: {}", existed.error().message));
  });
}

Result<void> Templates::decode() {
  const response::Records& kept = records_.kept();
  if (kept.version == set_.version) return {};
  TemplateSet set{.version = kept.version};
  for (const auto& [prefix, bytes] : kept.values) {
    std::optional<Template> one = codec::decode<Template>(bytes);
    if (!one || !is_known_in(newest_version, one->settings.goal.kind_id) || !one->settings.goal.in_range())
      return fail(ErrorCode::unavailable, "that of \"{}\" is of a newer version; upgrade this router",
                  prefix);
    set.all.emplace(prefix, *std::move(one));
  }
  set_ = std::move(set);
  return {};
}

}  // namespace bloomery
