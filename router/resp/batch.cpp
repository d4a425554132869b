#include "router/resp/batch.hpp"

#include <algorithm>
#include <utility>

#include "router/service/auto_create.hpp"

namespace bloomery::resp {
namespace {

using filter::Answer;

// One client's pipeline must leave the router room for the keys of others.
constexpr std::size_t batch_filters = 128;
constexpr std::size_t batch_commands = 16'384;
constexpr std::size_t batch_keys = 65'536;

// Another client may drop the filter between its creation and the add.
constexpr int most_creations = 8;

bool is_missing(const KeyResult& result) {
  return result.error && result.error->code == ErrorCode::filter_not_found;
}

std::span<const Answer> until_unsettled(std::span<const Answer> answers) {
  return {answers.begin(), std::ranges::find(answers, Answer::unsettled)};
}

}  // namespace

bool Batch::take(const Command& command, const Items& items, std::vector<std::string_view>& words) {
  const std::size_t keys = words.size() - items.first;
  if (!empty() && (keys_ + keys > batch_keys || parts_.size() == batch_commands)) return false;
  const auto index =
      static_cast<std::size_t>(std::ranges::find(groups_, words[1], &Group::name) - groups_.begin());
  if (index == batch_filters) return false;

  std::size_t first = 0;
  if (index == groups_.size()) {
    groups_.push_back({std::string{words[1]}, command.operation, items.create, {}, items.first});
    groups_.back().words = std::exchange(words, std::move(spare_words_));
  } else {
    Group& group = groups_[index];
    if (group.operation != command.operation || (items.create && !group.create)) return false;
    first = group.keys().size();
    group.words.insert(group.words.end(), words.end() - static_cast<std::ptrdiff_t>(keys), words.end());
  }
  parts_.push_back({&command, index, first, keys});
  keys_ += keys;
  return true;
}

void Batch::send() {
  const RequestContext context = call_.context();
  for (Group& group : groups_) {
    call_.router.keys().run(
        *group.operation, group.name, group.keys(), context,
        call_.then([this, &group](KeyResult result) { on_result(group, std::move(result)); }));
  }
}

void Batch::refuse(const Error& cause) {
  for (Group& group : groups_) group.result.error = cause;
}

void Batch::on_result(Group& group, KeyResult result) {
  group.result = std::move(result);
  if (!is_missing(group.result)) return;
  if (!group.operation->traits.is_write()) {
    // The home shard has said that there is no filter. No other failure may become "absent".
    group.result = {std::vector(group.keys().size(), Answer::no)};
  } else if (group.create) {
    const auto done = call_.then([&group](KeyResult last) {
      if (is_missing(last))
        last.error = {ErrorCode::unavailable, "the filter is dropped as fast as it is made"};
      group.result = std::move(last);
    });
    AutoCreate<KeyResult>{call_.router, *group.operation, group.name, *group.create,
                          group.keys(), call_.context(),  done}
        .create_and_retry(most_creations);
  }
}

void Batch::reply(Front& front, Duration elapsed) {
  for (const Part& part : parts_) {
    reply(part, front);
    front.count_command(part.command, call_.out.take_outcome(), elapsed);
  }
  spare_words_ = std::move(groups_.front().words);
  groups_.clear();
  parts_.clear();
  keys_ = 0;
}

void Batch::reply(const Part& part, Front& front) {
  Writer& out = call_.out;
  const Group& group = groups_[part.group];
  const std::vector<filter::Answer>& answers = group.result.answers;
  const std::optional<Error>& error = group.result.error;
  std::span<const Answer> settled;
  if (!answers.empty()) settled = std::span{answers}.subspan(part.first, part.keys);
  if (error) settled = until_unsettled(settled);

  const bool whole = settled.size() == part.keys;
  if (!whole && error->code == ErrorCode::filter_not_found) return out.error("ERR not found");
  // Not as an element, which a program could take for an answer.
  if (!whole && error->code != ErrorCode::filter_full) return out.error(*error);
  if (part.command->arity < 0) out.array(settled.size() + (whole ? 0 : 1));
  const std::size_t yes = out.flags(settled);
  front.key_meters().count(*group.operation, yes, settled.size() - yes);
  if (!whole) out.error("ERR non scaling filter is full");
}

std::size_t Batch::spare_bytes() const {
  return groups_.capacity() * sizeof(Group) + parts_.capacity() * sizeof(Part) +
         spare_words_.capacity() * sizeof(std::string_view);
}

void Batch::trim() {
  groups_.shrink_to_fit();
  parts_.shrink_to_fit();
  spare_words_ = std::vector<std::string_view>{};
}

}  // namespace bloomery::resp
