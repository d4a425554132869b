#include <utility>

#include "common/base/invariant.hpp"
#include "common/metrics/families.hpp"
#include "router/http/json/settings.hpp"
#include "router/http/keys/answers.hpp"
#include "router/http/keys/key_reader.hpp"
#include "router/http/routes/handlers.hpp"

namespace bloomery::api {
namespace {

using Answers = std::vector<filter::Answer>;

// One for each thread, and so for each loop.
class KeyMeter {
 public:
  explicit KeyMeter(std::string_view operation)
      : yes_(metrics::keys, {{"operation", operation}, {"answer", "true"}}),
        no_(metrics::keys, {{"operation", operation}, {"answer", "false"}}) {}

  void count(const Answers& answers) {
    yes_.add(count_answers(answers, filter::Answer::yes));
    no_.add(count_answers(answers, filter::Answer::no));
  }

 private:
  metrics::Counter yes_;
  metrics::Counter no_;
};

Result<KeyForm> read_form(const Call& call) {
  const auto encoding = parse_key_encoding(call.arguments.parameter("encoding"));
  if (!encoding) return fail(encoding.error());
  std::string_view content_type = call.request.header("Content-Type").value_or("");
  const std::string_view media_type = http::trimmed(http::take_until(';', content_type));
  return KeyForm{.lines = http::equal_ignoring_case(media_type, "text/plain"), .encoding = *encoding};
}

http::Response render_check(const KeyBatch& batch, const Result<Answers>& answers) {
  if (!answers) return http::error_response(answers.error());
  thread_local KeyMeter meter{"check"};
  meter.count(*answers);
  INVARIANT(answers->size() == batch.keys.size());
  http::Response response{.body = "{"};
  end_with_answers(response.body, "present", *answers, batch.single);
  return response;
}

http::Response render_write(std::string_view field, const KeyBatch& batch, const Additions& additions) {
  http::Response response{.body = "{"};
  if (additions.error) {
    response = http::error_response(*additions.error);
    if (additions.answers.empty()) return response;
    response.body.back() = ',';
  }
  INVARIANT(additions.answers.size() == batch.keys.size());
  end_with_answers(response.body, field, additions.answers, batch.single);
  return response;
}

http::Response render_add(const KeyBatch& batch, const Additions& additions) {
  thread_local KeyMeter meter{"add"};
  meter.count(additions.answers);
  return render_write("added", batch, additions);
}

http::Response render_remove(const KeyBatch& batch, const Additions& removals) {
  thread_local KeyMeter meter{"remove"};
  meter.count(removals.answers);
  return render_write("removed", batch, removals);
}

// The same body in another form holds other keys, and so is another write.
Result<IdempotencyId> write_id(const Call& call, std::string operation, KeyForm form) {
  operation += form.lines ? " text " : " json ";
  operation += static_cast<char>('0' + static_cast<int>(form.encoding));
  return call.idempotency(operation, call.request.body);
}

// The service's callback, which keeps the keys alive until it is called.
template <auto Render>
auto answer_batch(Call& call, KeyReader::Batch batch) {
  return [&reader = call.key_reader,
          ticket = call.key_reader.keep(std::move(batch), std::move(call.reply))](const auto& outcome) {
    http::Response response = Render(*ticket->batch, outcome);
    reader.release(ticket)(std::move(response));
  };
}

using Added = std::function<void(Additions)>;

// Of clients that race, one creates the filter, and the others add to it if it meets their needs.
void add_or_create(FilterService& service, const FilterTarget& target, const Settings& settings,
                   FilterService::Keys keys, IdempotencyId id, const Added& done) {
  service.add(target, keys, id, [=, &service](Additions first) {
    if (!first.error || first.error->code != ErrorCode::filter_not_found) return done(std::move(first));
    service.create(target, settings, std::nullopt, [=, &service](const Result<Creation>& made) {
      if (!made && made.error().code != ErrorCode::filter_exists) return done({.error = made.error()});
      FilterTarget now = target;
      if (made && made->created && now.precondition.must_be_free) {
        now.precondition = {.only_ids = std::vector{made->description.descriptor.id}};
      }
      service.add(now, keys, id, done);
    });
  });
}

void add_with_settings(FilterService& service, FilterTarget target, const Settings& settings,
                       FilterService::Keys keys, IdempotencyId id, const Added& done) {
  target.precondition.needs = Needs{settings.goal, settings.ttl.has_value()};
  if (!settings.like) return add_or_create(service, target, settings, keys, id, done);
  service.find(*settings.like, [=, &service](const Result<Descriptor>& model) mutable {
    if (!model && model.error().code != ErrorCode::filter_not_found) return done({.error = model.error()});
    // A filter may outlive the one that it was made like.
    target.precondition.needs =
        Needs{model ? std::optional{model->goal} : std::nullopt, settings.ttl.has_value()};
    add_or_create(service, target, settings, keys, id, done);
  });
}

tl::unexpected<Error> misplaced_create() {
  return fail(ErrorCode::invalid_request, "only an add takes the field create; leave it out");
}

Started check(Call& call, Result<KeyReader::Batch> batch) {
  if (!batch) return fail(batch.error());
  if (!(*batch)->create.empty()) return misplaced_create();
  const FilterService::Keys keys = (*batch)->keys;
  call.service.check(call.target, keys, answer_batch<render_check>(call, std::move(*batch)));
  return {};
}

}  // namespace

Started add_keys(Call& call) {
  const auto form = read_form(call);
  if (!form) return fail(form.error());
  auto batch = call.key_reader.read_body(call.request.body, *form);
  if (!batch) return fail(batch.error());
  const auto id = write_id(call, "add", *form);
  if (!id) return fail(id.error());

  const FilterService::Keys keys = (*batch)->keys;
  if (const std::string_view create = (*batch)->create; !create.empty()) {
    const Result<Settings> settings = parse_settings(create);
    if (!settings) return fail(settings.error());
    add_with_settings(call.service, call.target, *settings, keys, *id,
                      answer_batch<render_add>(call, std::move(*batch)));
    return {};
  }
  call.service.add(call.target, keys, *id, answer_batch<render_add>(call, std::move(*batch)));
  return {};
}

Started remove_keys(Call& call) {
  const auto form = read_form(call);
  if (!form) return fail(form.error());
  auto batch = call.key_reader.read_body(call.request.body, *form);
  if (!batch) return fail(batch.error());
  if (!(*batch)->create.empty()) return misplaced_create();
  const auto id = write_id(call, "remove", *form);
  if (!id) return fail(id.error());

  const FilterService::Keys keys = (*batch)->keys;
  call.service.remove(call.target, keys, *id, answer_batch<render_remove>(call, std::move(*batch)));
  return {};
}

Started check_keys(Call& call) {
  const auto form = read_form(call);
  if (!form) return fail(form.error());
  return check(call, call.key_reader.read_body(call.request.body, *form));
}

Started check_key_in_query(Call& call) {
  const auto key = call.arguments.parameter("key");
  if (!key) return fail(ErrorCode::invalid_request, "the query has no key; use ?key=KEY, or POST the keys");
  const auto encoding = parse_key_encoding(call.arguments.parameter("encoding"));
  if (!encoding) return fail(encoding.error());
  return check(call, call.key_reader.read_one(*key, *encoding));
}

}  // namespace bloomery::api
