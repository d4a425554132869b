#include "router/http/keys/key_handler.hpp"

#include <utility>

#include "common/base/invariant.hpp"
#include "router/http/json/json_response.hpp"
#include "router/http/json/settings.hpp"
#include "router/http/keys/answers.hpp"
#include "router/http/keys/hashed_batches.hpp"
#include "router/service/auto_create.hpp"

namespace bloomery::api {

Started KeyHandler::start(const KeyRoute& route, Call& call) {
  if (has_hashes(call.request) && call.request.method != "GET") return start_hashed(route, call);
  Result<KeyReader::Batch> batch = read_keys(route, call);
  if (!batch) return fail(batch.error());
  Result<Lease> lease = read_lease(route.lease, **batch, call.arguments);
  if (!lease) return fail(lease.error());
  if (route.lease == LeaseUse::claims) {
    // A repeat is known by its lease, and no reply is remembered for it.
    const RetryId retry_id = std::exchange(call.context.retry_id, std::nullopt);
    if (lease->id == 0) lease->id = call.router.new_lease(retry_id);
  }
  if (const RebuildId rebuild = call.arguments.id; rebuild != 0) {
    const KeyViews keys = (*batch)->keys;
    call.router.rebuilds().add(call.target, rebuild, keys, call.context,
                               await<KeyResult>({&route, *std::move(batch), std::move(call.reply)}));
    return {};
  }
  return std::visit(
      [&]<class Reply>(std::type_identity<Reply> /*reply*/) {
        return run<Reply>(route, call, *std::move(batch), *lease);
      },
      route.operation->reply);
}

Started KeyHandler::start_hashed(const KeyRoute& route, Call& call) {
  if (!route.takes_hashes) {
    return fail(ErrorCode::invalid_request,
                "only a filter's own add, check and remove take hashes; send the keys themselves");
  }
  if (!call.arguments.parameters.empty()) {
    return fail(ErrorCode::invalid_request, "{} is for keys, and the body has hashes; leave it out",
                call.arguments.parameters.front().name);
  }
  if (const auto& ids = call.target.precondition.only_ids; !ids || ids->size() > 1) {
    return fail(ErrorCode::invalid_request,
                "hashes fit only the filter whose seed they were made with; send its id, and no other, as "
                "If-Match");
  }
  const KeyOperationInfo& operation = *route.operation;
  if (operation.traits.is_write()) {
    if (auto named = call.read_retry_id(std::string{operation.name} + " hashes", call.request.body); !named)
      return named;
  }
  const RetryId resumable = &operation == &key_operation<request::Add> ? call.context.retry_id : std::nullopt;
  call.router.keys().run(operation, call.target, RequestKeys::hashed(call.request.body), call.context,
                         await<KeyResult>({&route, nullptr, std::move(call.reply), 0, resumable}));
  return {};
}

template <class Reply>
Started KeyHandler::run(const KeyRoute& route, Call& call, KeyReader::Batch batch, Lease lease) {
  const KeyViews keys = batch->keys;
  const std::string_view create = batch->create;
  const auto done = [&] { return await<Reply>({&route, std::move(batch), std::move(call.reply), lease.id}); };
  if constexpr (!std::is_same_v<Reply, response::Counts>) {
    const auto run_with = [&](std::optional<Settings> settings) {
      AutoCreate<Reply>{call.router, *route.operation, call.target, std::move(settings),
                        keys,        call.context,     done(),      lease}
          .run();
    };
    if (!create.empty()) return parse_settings(create).map(run_with);
    if (route.may_create) {
      run_with(std::nullopt);
      return {};
    }
  }
  call.router.keys().run<Reply>(*route.operation, call.target, keys, call.context, done(), lease);
  return {};
}

Result<KeyReader::Batch> KeyHandler::read_keys(const KeyRoute& route, Call& call) {
  const bool in_query = call.request.method == "GET";
  const auto key = call.arguments.parameter("key");
  if (in_query && !key)
    return fail(ErrorCode::invalid_request, "the query has no key; use ?key=KEY, or POST the keys");
  const auto encoding = parse_key_encoding(call.arguments.parameter("encoding"));
  if (!encoding) return fail(encoding.error());
  if (key) return reader_.read_one(*key, *encoding);

  const KeyForm form{.lines = http::is_plain_text(call.request), .encoding = *encoding};
  Result<KeyReader::Batch> batch = reader_.read_body(call.request.body, form);
  if (batch && !(*batch)->create.empty() && !route.may_create)
    return fail(ErrorCode::invalid_request, "only an add or a claim takes the field create; leave it out");
  if (!batch || !route.operation->traits.is_write()) return batch;

  if (const auto token = call.arguments.parameter("resume")) {
    return parse_resume_token(*token).and_then([&](const RequestId& id) {
      call.context.retry_id = id;
      return std::move(batch);
    });
  }

  // The same body in another form holds other keys, and so is another write.
  std::string write{route.operation->name};
  write.append(form.lines ? " text " : " json ")
      .push_back(static_cast<char>('0' + static_cast<int>(form.encoding)));
  if (call.arguments.id != 0) write += id_text(call.arguments.id);
  write.append(call.arguments.parameter("lease").value_or(""));
  if (const auto named = call.read_retry_id(write, call.request.body); !named) return fail(named.error());
  return batch;
}

template <class Reply>
std::function<void(Reply)> KeyHandler::await(Pending pending) {
  if (spare_.empty()) spare_.emplace_back();
  pending_.splice(pending_.begin(), spare_, spare_.begin());
  pending_.front() = std::move(pending);
  return [this, place = pending_.begin()](const Reply& result) { respond(place, result); };
}

void KeyHandler::respond(std::list<Pending>::iterator pending, const auto& result) {
  auto [route, batch, reply, lease, resumable] = std::move(*pending);
  spare_.splice(spare_.begin(), pending_, pending);
  const auto& answers = result.answers;
  const std::optional<Error>& error = result.error;
  if constexpr (std::is_same_v<decltype(result), const response::Claims&>) {
    meters_.count(answers);
  } else {
    const auto [yes, no] = tally(answers);
    meters_.count(*route->operation, yes, no);
  }

  if constexpr (std::is_same_v<decltype(result), const KeyResult&>) {
    if (!batch && !error) return reply(bits_response(answers));
  }
  http::Response response = error ? http::error_response(*error) : http::Response{.body = "{"};
  if (resumable && error && error->code == ErrorCode::precondition_failed)
    response.body.insert(response.body.size() - 1,
                         fmt::format(R"(,"resume":"{}")", resume_token(*resumable)));
  if (route->lease == LeaseUse::releases) {
    if (!error) response = no_content();
  } else if (!error || !answers.empty()) {
    INVARIANT(!batch || answers.size() == batch->keys.size());
    if (error) response.body.back() = ',';
    end_with_answers(response.body, route->operation->answer_field, answers, batch && batch->single);
    if (route->lease == LeaseUse::claims)
      response.body.insert(response.body.size() - 1, fmt::format(R"(,"lease":"{}")", id_text(lease)));
  }
  if (batch) reader_.recycle(std::move(batch));
  reply(std::move(response));
}

}  // namespace bloomery::api
