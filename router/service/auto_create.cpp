#include "router/service/auto_create.hpp"

#include <utility>

#include "router/access/audit.hpp"

namespace bloomery {

template <class Reply>
void AutoCreate<Reply>::run() && {
  if (!settings) return attempt(target, target.precondition.refusal(target.name, nullptr) ? 0 : 1);
  target.precondition.needs = needs_of(*settings);
  if (!settings->like) return attempt(target, 1);
  if (const Result<void> own = context.access.allow_name(*settings->like); !own)
    return done({.error = own.error()});
  router.descriptors().look_up(
      *settings->like, context, [*this, asked = *settings](const Result<SharedDescriptor>& model) mutable {
        if (!model && model.error().code != ErrorCode::filter_not_found)
          return done({.error = model.error()});
        // A filter may outlive the one that it was made like.
        target.precondition.needs =
            Needs{model ? std::optional{(*model)->goal} : std::nullopt, asked.ttl.has_value()};
        attempt(target, 1);
      });
}

template <class Reply>
void AutoCreate<Reply>::attempt(const FilterTarget& filter, int creations) const {
  auto on_result = [*this, creations](Reply result) {
    const bool missing = result.error && result.error->code == ErrorCode::filter_not_found;
    if (missing && creations > 0) return create_and_retry(creations);
    const bool falls_short = result.error && result.error->code == ErrorCode::filter_exists;
    if (!falls_short || !settings || !settings->yields_to_template || !target.precondition.needs)
      return done(std::move(result));
    with_template([result, creations](const AutoCreate& self, const Settings* fitting) {
      fitting != nullptr ? self.attempt(self.target, creations) : self.done(result);
    });
  };
  const bool is_plain_add = !settings && creations > 0;
  router.keys().template run<Reply>(operation, filter, keys,
                                    is_plain_add ? context : router.context(context.access, context.retry_id),
                                    std::move(on_result), lease);
}

template <class Reply>
template <class Then>
void AutoCreate<Reply>::with_template(Then then) const {
  auto on_read = [self = *this, then](const Result<const TemplateSet*>& templates) mutable {
    if (!templates) return self.done({.error = templates.error()});
    const auto* fitting = (*templates)->match(self.target.name);
    if (fitting != nullptr) self.target.precondition.needs.reset();
    then(self, fitting != nullptr ? &fitting->second.settings : nullptr);
  };
  router.templates().read(router.context(context.access), std::move(on_read));
}

template <class Reply>
void AutoCreate<Reply>::create_and_retry(int attempts) const {
  if (settings && !settings->yields_to_template) return create_from(*settings, attempts);
  with_template([attempts](const AutoCreate& self, const Settings* fitting) {
    if (fitting != nullptr) return self.create_from(*fitting, attempts);
    if (self.settings) return self.create_from(*self.settings, attempts);
    self.done({.error = no_such_filter(self.target.name)});
  });
}

template <class Reply>
void AutoCreate<Reply>::create_from(const Settings& chosen, int attempts) const {
  const bool is_template = !settings || &chosen != &*settings;
  const auto on_created = [*this, attempts, is_template](const Result<Creation>& made) {
    if (made ? made->created : failed_with(made, ErrorCode::unavailable))
      AuditLine{context.access, "create"}.add("name", target.name).write(made);
    if (made && made->created && is_template) router.template_meters().count_made(target.name);
    if (!made && made.error().code != ErrorCode::filter_exists) return done({.error = made.error()});
    FilterTarget filter = target;
    if (made && made->created && filter.precondition.must_be_free) {
      filter.precondition = {.only_ids = std::vector{made->description.descriptor.id}};
    }
    attempt(filter, attempts - 1);
  };
  router.catalog().create(target, chosen, router.context(context.access), on_created);
}

template struct AutoCreate<response::Answers>;
template struct AutoCreate<response::Claims>;

}  // namespace bloomery
