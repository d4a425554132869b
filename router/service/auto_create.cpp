#include "router/service/auto_create.hpp"

#include <utility>

namespace bloomery {

template <class Reply>
void AutoCreate<Reply>::run() && {
  target.precondition.needs = needs_of(settings);
  if (!settings.like) return attempt(target, 1);
  router.descriptors().look_up(
      *settings.like, context, [*this](const Result<SharedDescriptor>& model) mutable {
        if (!model && model.error().code != ErrorCode::filter_not_found)
          return done({.error = model.error()});
        // A filter may outlive the one that it was made like.
        target.precondition.needs =
            Needs{model ? std::optional{(*model)->goal} : std::nullopt, settings.ttl.has_value(), false,
                  settings.idle_seconds == 0 && model ? (*model)->idle_seconds : settings.idle_seconds};
        attempt(target, 1);
      });
}

template <class Reply>
void AutoCreate<Reply>::attempt(const FilterTarget& filter, int creations) const {
  auto on_result = [*this, creations](Reply result) {
    const bool missing = result.error && result.error->code == ErrorCode::filter_not_found;
    if (missing && creations > 0) return create_and_retry(creations);
    done(std::move(result));
  };
  router.keys().template run<Reply>(operation, filter, keys, router.context(context.access, context.retry_id),
                                    std::move(on_result), lease);
}

template <class Reply>
void AutoCreate<Reply>::create_and_retry(int attempts) const {
  const auto on_created = [*this, attempts](const Result<Creation>& made) {
    if (!made && made.error().code != ErrorCode::filter_exists) return done({.error = made.error()});
    FilterTarget filter = target;
    if (made && made->created && filter.precondition.must_be_free) {
      filter.precondition = {.only_ids = std::vector{made->description.descriptor.id}};
    }
    attempt(filter, attempts - 1);
  };
  router.catalog().create(target, settings, router.context(context.access), on_created);
}

template struct AutoCreate<response::Answers>;
template struct AutoCreate<response::Claims>;

}  // namespace bloomery
