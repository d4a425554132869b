#include "router/resp/batch.hpp"

#include <algorithm>
#include <utility>

#include "router/service/auto_create.hpp"

namespace bloomery::resp {
namespace {

using filter::Answer;

// One client's pipeline must leave the router room for the keys of others.
constexpr std::size_t batch_filters = 128;
constexpr std::size_t batch_turns = 8;  // of one filter
constexpr std::size_t batch_commands = 16'384;
constexpr std::size_t batch_keys = 65'536;

// Another client may drop the filter between its creation and the add.
constexpr int most_creations = 8;

bool is_missing(const KeyResult& result) {
  return result.error && result.error->code == ErrorCode::filter_not_found;
}

// Whether one request does the work of both: the later of two plain ones, or the earlier of two with NX.
bool can_fold(const ExpiryOrder& earlier, const ExpiryOrder& later) {
  const auto is_simple = [](const ExpiryOrder& order) {
    const ExpiryChange& change = order.change;
    return order.is_distant() && !change.only_if_set && !change.only_if_later && !change.only_if_sooner;
  };
  return is_simple(earlier) && is_simple(later) && earlier.change.only_if_unset == later.change.only_if_unset;
}

}  // namespace

std::optional<std::size_t> Batch::last_of(std::string_view name) const {
  for (std::size_t index = groups_.size(); index-- > 0;) {
    if (groups_[index].name == name) return index;
  }
  return std::nullopt;
}

// Keys may go ahead of a distant expiry only if one like it came before them. Else the filter might expire in
// between, and take keys with it that should have gone to its successor.
std::optional<std::size_t> Batch::open_for_keys(std::size_t last) const {
  const Group& group = groups_[last];
  if (group.operation != nullptr) return last;
  if (group.turn < 2) return std::nullopt;
  const Group& keys = groups_[group.previous];
  const bool passes = keys.operation != nullptr && can_fold(groups_[keys.previous].expiry, group.expiry);
  return passes ? std::optional{group.previous} : std::nullopt;
}

std::optional<std::size_t> Batch::append(std::string_view name, std::optional<std::size_t> last) {
  if (last ? groups_[*last].turn + 1 == batch_turns : names_ == batch_filters) return std::nullopt;
  const std::size_t index = groups_.size();
  Group& group = groups_.emplace_back(Group{.name = std::string{name}});
  if (last) {
    group.turn = groups_[*last].turn + 1;
    group.previous = *last;
    groups_[*last].next = index;
  } else {
    ++names_;
  }
  return index;
}

bool Batch::take(const Command& command, const Items& items, std::vector<std::string_view>& words) {
  const std::size_t keys = words.size() - items.first;
  if (!empty() && (keys_ + keys > batch_keys || parts_.size() == batch_commands)) return false;
  const std::optional<std::size_t> last = last_of(words[1]);
  const std::optional<std::size_t> open = last ? open_for_keys(*last) : std::nullopt;
  const std::optional<std::size_t> index = open ? open : append(words[1], last);
  if (!index) return false;

  Group& group = groups_[*index];
  std::size_t first = 0;
  if (open) {
    if (group.operation != command.operation || (items.create && !group.create)) return false;
    first = group.keys().size();
    group.words.insert(group.words.end(), words.end() - static_cast<std::ptrdiff_t>(keys), words.end());
  } else {
    group.operation = command.operation;
    group.create = items.create;
    group.first = items.first;
    group.words = std::exchange(words, std::move(spare_words_));
  }
  parts_.push_back({&command, *index, first, keys});
  keys_ += keys;
  return true;
}

bool Batch::take(const Command& command, const ExpiryOrder& order, std::string_view name) {
  if (parts_.size() == batch_commands) return false;
  const std::optional<std::size_t> last = last_of(name);
  const bool folds = last && can_fold(groups_[*last].expiry, order);
  const std::optional<std::size_t> index = folds ? last : append(name, last);
  if (!index) return false;
  const bool is_repeat = folds && order.change.only_if_unset;
  if (!is_repeat) groups_[*index].expiry = order;
  parts_.push_back({&command, *index, 0, 0, is_repeat});
  return true;
}

void Batch::send() {
  for (Group& group : groups_) {
    if (group.turn == 0) send(group);
  }
}

void Batch::send(Group& group) {
  if (group.operation == &key_operation<request::Count>) return send_count(group);
  if (group.operation != nullptr) return send_keys(group, *group.operation);
  const auto on_changed = [this, &group](const Result<bool>& changed) {
    group.changed = changed.value_or(false);
    // Clients renew a distant one with every add.
    if (const ExpiryOrder& order = group.expiry; !order.is_distant())
      call_.audit(order.after || order.change.at ? "expire" : "persist", group.name).write(changed);
    if (!changed && !failed_with(changed, ErrorCode::filter_not_found)) group.result.error = changed.error();
    send_next(group);
  };
  call_.router.catalog().set_expiry(group.name, group.expiry.starting_now(), call_.context(),
                                    call_.then(on_changed));
}

void Batch::send_keys(Group& group, const KeyOperationInfo& operation) {
  call_.router.keys().run(
      operation, group.name, group.keys(), call_.context(),
      call_.then([this, &group](KeyResult result) { on_result(group, std::move(result)); }));
}

void Batch::send_count(Group& group) {
  const auto on_counts = [this, &group](response::Counts given) {
    // Its type keeps no counts, but a key that is there must not get 0.
    if (given.error && given.error->code == ErrorCode::incompatible)
      return send_keys(group, key_operation<request::Check>);
    KeyResult present{.error = std::move(given.error)};
    for (const std::uint32_t count : given.answers)
      present.answers.push_back(count > 0 ? Answer::yes : Answer::no);
    group.counts = std::move(given.answers);
    on_result(group, std::move(present));
  };
  call_.router.keys().run<response::Counts>(*group.operation, group.name, group.keys(), call_.context(),
                                            call_.then(on_counts));
}

void Batch::send_next(const Group& group) {
  if (group.next != 0) send(groups_[group.next]);
}

void Batch::refuse(const Error& cause) {
  for (Group& group : groups_) group.result.error = cause;
}

void Batch::on_result(Group& group, KeyResult result) {
  group.result = std::move(result);
  if (!is_missing(group.result)) return send_next(group);
  if (!group.operation->traits.is_write()) {
    // The home shard has said that there is no filter. No other failure may become "absent".
    group.result = {std::vector(group.keys().size(), Answer::no)};
  } else if (group.create) {
    const auto done = call_.then([this, &group](KeyResult last) {
      if (is_missing(last))
        last.error = {ErrorCode::unavailable, "the filter is dropped as fast as it is made"};
      group.result = std::move(last);
      send_next(group);
    });
    return AutoCreate<KeyResult>{call_.router, *group.operation, group.name, group.create,
                                 group.keys(), call_.context(),  done}
        .create_and_retry(most_creations);
  }
  send_next(group);
}

void Batch::reply(Front& front, Duration elapsed) {
  for (const Part& part : parts_) {
    reply(part, front);
    front.count_command(part.command, call_.out.take_outcome(), elapsed);
  }
  spare_words_ = std::move(groups_.front().words);
  groups_.clear();
  parts_.clear();
  keys_ = names_ = 0;
}

void Batch::reply(const Part& part, Front& front) {
  Writer& out = call_.out;
  const Group& group = groups_[part.group];
  const std::vector<filter::Answer>& answers = group.result.answers;
  const std::optional<Error>& error = group.result.error;
  if (group.operation == nullptr)
    return error ? out.error(*error) : out.integer(group.changed && !part.is_repeat ? 1 : 0);
  ItemAnswers items{.as_array = part.command->arity < 0};
  if (!answers.empty()) items.answers = std::span{answers}.subspan(part.first, part.keys);
  if (!group.counts.empty()) items.counts = std::span{group.counts}.subspan(part.first, part.keys);

  if (error && (answers.empty() || filter::has_unsettled(items.answers))) {
    if (error->code == ErrorCode::filter_not_found) return out.error(part.command->reply.if_missing);
    // Not as an element, which a program could take for an answer.
    if (error->code != ErrorCode::filter_full || answers.empty()) return out.error(*error);
  }
  const Tally tally = part.command->reply.write(items, out);
  front.key_meters().count(*group.operation, tally.yes, tally.no);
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
