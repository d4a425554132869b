#include "router/service/guarded_calls.hpp"

#include <utility>

namespace bloomery {

void GuardedCalls::call(const FilterTarget& target, const MakeRequest& make, IdempotencyId id,
                        Instant give_up_at, const ShardClient::Callback& done) {
  if (!target.precondition.always_holds()) return attempt(target, make, id, give_up_at, done, std::nullopt);
  client_.call(home_shard(target.name, directory_.shards()), make({}), id, give_up_at, done);
}

void GuardedCalls::attempt(const FilterTarget& target, const MakeRequest& make, IdempotencyId id,
                           Instant give_up_at, const ShardClient::Callback& done,
                           const std::optional<Attempt>& earlier) {
  directory_.look_up(target.name, give_up_at, [=, this](const Result<SharedDescriptor>& found) {
    if (!found && found.error().code != ErrorCode::filter_not_found) return done(found.error());
    const FilterId holder = found ? (*found)->id : 0;
    if (earlier && earlier->found == holder) return done(earlier->error);

    // A request that is refused still goes, for the id 0 that no filter has, to fetch a remembered response.
    const std::optional<Error> refusal =
        target.precondition.refusal(target.name, found ? found->get() : nullptr);
    const Guard guard{std::vector<FilterId>{refusal ? 0 : holder}, !refusal && !found};
    client_.call(home_shard(target.name, directory_.shards()), make(guard), id, give_up_at,
                 [=, this](Response response) {
                   const auto* error = std::get_if<Error>(&response);
                   if (error == nullptr || (error->code != ErrorCode::precondition_failed &&
                                            error->code != ErrorCode::filter_exists)) {
                     return done(std::move(response));
                   }
                   if (refusal) return done(*refusal);
                   attempt(target, make, id, give_up_at, done, Attempt{holder, *error});
                 });
  });
}

}  // namespace bloomery
