#include "router/service/rebuilds/mirror.hpp"

#include <memory>
#include <utility>

#include "router/service/rebuilds/rebuild_requests.hpp"

namespace bloomery {
namespace {

using filter::Answer;

class Mirroring : public std::enable_shared_from_this<Mirroring> {
 public:
  explicit Mirroring(Mirror mirror) : add_(std::move(mirror)) {}

  void look_again() {
    add_.descriptors.look_up(name(), next_step(), [self = shared_from_this()](const auto& found) {
      found ? self->go_by(**found) : self->fail_all(found.error());
    });
  }

  void go_by(const Descriptor& current) {
    // The add came before the drop or the replace.
    if (current.lineage() != add_.filter->lineage()) return add_.done(std::move(add_.result));
    if (current.id != add_.filter->id) return in_doubt_ ? fail_all(*in_doubt_) : add_to(name(), 0);
    if (!current.mirrors_adds()) return add_.done(std::move(add_.result));
    add_to(successor_name(current.rebuild_id()), current.rebuild_id());
  }

 private:
  [[nodiscard]] const std::string& name() const { return add_.filter->name; }
  [[nodiscard]] RequestContext next_step() const { return add_.shards.context(add_.context.access); }

  void add_to(const std::string& first_name, RebuildId rebuild) {
    // Under the client's id, so that a repeat counts once and gets these answers after the commit too.
    const RequestContext context = add_.shards.context(add_.context.access, add_.context.retry_id);
    const Precondition successor{.except_ids = {add_.filter->id}, .succeeds = add_.filter->lineage()};
    add_.requests.add_following(
        add_.operation, first_name, {name(), successor}, add_.keys, add_.result.answers, context,
        [self = shared_from_this(), rebuild](const KeyResult& result) { self->on_added(result, rebuild); });
  }

  void on_added(const KeyResult& mirrored, RebuildId rebuild) {
    // It is this add that fails, and not the rebuild.
    if (mirrored.error && mirrored.error->code == ErrorCode::rebuilding)
      return fail_all(hashes_miss_successor(name()));
    if (mirrored.moved) return combine(mirrored);
    if (!mirrored.error) return add_.done(std::move(add_.result));
    if (rebuild == 0) return fail_all(*mirrored.error);
    const bool gone = mirrored.error->code == ErrorCode::precondition_failed;
    if (!gone) in_doubt_ = in_users_words(*mirrored.error, name(), rebuild);
    const std::string cause =
        in_doubt_ ? "its new filter refused an add: " + in_doubt_->message : "its new filter is gone";
    add_.shards.to_home(name(), request::EndRebuild{name(), rebuild, cause}, next_step(),
                        [self = shared_from_this()](const Result<response::Success>& ended) {
                          const bool decided = ended || failed_with(ended, ErrorCode::not_found);
                          decided ? self->look_again() : self->fail_all(ended.error());
                        });
  }

  // The successor has the name by now, so another add may have been told that a key is new to it.
  void combine(const KeyResult& successor) {
    if (successor.answers.empty()) return fail_all(successor.error.value_or(Error{}));
    for (std::size_t at = 0; at < successor.answers.size(); ++at) {
      Answer& answer = add_.result.answers[at];
      if (answer != Answer::unsettled) answer = successor.answers[at];
    }
    if (successor.error) add_.result.error = successor.error;
    add_.done(std::move(add_.result));
  }

  void fail_all(const Error& error) const {
    // As for any add: what a dropped filter took is gone with it.
    const std::size_t keys = error.code == ErrorCode::filter_not_found ? 0 : add_.keys.size();
    add_.done({std::vector(keys, Answer::unsettled), error});
  }

  Mirror add_;
  std::optional<Error> in_doubt_;  // from a successor that may have taken some of the keys
};

}  // namespace

Error hashes_miss_successor(const std::string& name) {
  return make_error(ErrorCode::precondition_failed,
                    "a rebuild gives \"{}\" another seed or hash, and its new filter cannot take these "
                    "hashes; send the keys themselves until it is committed",
                    name);
}

void Mirror::run(Mirror mirror, bool outdated) {
  const SharedDescriptor filter = mirror.filter;
  const auto mirroring = std::make_shared<Mirroring>(std::move(mirror));
  outdated ? mirroring->look_again() : mirroring->go_by(*filter);
}

}  // namespace bloomery
