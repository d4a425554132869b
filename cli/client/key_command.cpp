#include <unistd.h>

#include <bloomery/filter.hpp>
#include <cerrno>
#include <fstream>
#include <span>
#include <system_error>

#include "cli/client/clients.hpp"
#include "cli/client/key_pipeline.hpp"
#include "cli/client/many_filters.hpp"
#include "cli/client/paced_dedup.hpp"
#include "cli/client/target_filter.hpp"

namespace bloomery {
namespace {

Result<Outcome> ask_router(const KeyCommand& command, KeySource& source) {
  Caller caller{command};
  // Whoever reads the lines of `dedup` wants those before a bad one.
  const bool all_or_none = command.operation.writes && !command.streams;
  Result<void> ready = all_or_none ? source.look_ahead().map([](std::uint64_t /*keys*/) {}) : Result<void>{};
  if (ready) ready = prepare_filter(command, caller);
  if (!ready) return fail(ready.error());
  AnswerSink sink{command, source};
  if (command.streams && is_pipe(STDOUT_FILENO))
    return sink.outcome(dedup_at_readers_pace(command, source, std::move(caller), sink));
  Pipeline pipeline{command, std::move(caller), sink};
  return sink.outcome(stream_keys(source, pipeline));
}

Result<filter::Filter> read_export(const KeyCommand& command) {
  const std::string path = command.export_file.string();
  std::ifstream in{path, std::ios::binary};
  if (!in)
    return fail(ErrorCode::invalid_request, "cannot read {}: {}", quote(path),
                std::generic_category().message(errno));
  try {
    return filter::Filter::read(in, command.guava ? filter::FileFormat::guava : filter::FileFormat::bloomery);
  } catch (const filter::FilterError& error) {
    return fail(ErrorCode::invalid_request, "--file {}: {}", quote(path), error.what());
  } catch (const std::bad_alloc&) {
    return fail(ErrorCode::out_of_memory, "--file {}: the filter does not fit in memory", quote(path));
  }
}

Result<std::vector<KeyAnswer>> answers_of(const filter::Filter& copy, const KeyCommand& command,
                                          std::span<const std::string_view> keys) {
  const auto widen = [](const auto& given) { return std::vector<KeyAnswer>(given.begin(), given.end()); };
  try {
    return command.operation.gives_numbers() ? widen(copy.count(keys)) : widen(copy.check(keys));
  } catch (const filter::FilterError& error) {
    return fail(ErrorCode::incompatible, "--file {}: {}", quote(command.export_file.string()), error.what());
  }
}

Result<Outcome> ask_file(const KeyCommand& command, KeySource& source) {
  const Result<filter::Filter> copy = read_export(command);
  if (!copy) return fail(copy.error());
  AnswerSink sink{command, source};
  Result<void> going;
  while (going && !source.ended()) {
    going = source.next().and_then([&](const KeyBlock& block) {
      return answers_of(*copy, command, source.decoded(block)).and_then([&](const auto& answers) {
        return sink.take(block, answers, source.bytes_read());
      });
    });
  }
  return sink.outcome(going);
}

}  // namespace

int run(const KeyCommand& command) {
  return report_outcome(command, stdout, [&] {
    KeySource source{command};
    return source.open().and_then([&] {
      if (command.many) return ask_many_filters(command, source);
      return command.export_file.empty() ? ask_router(command, source) : ask_file(command, source);
    });
  });
}

}  // namespace bloomery
