#pragma once

#include <boost/mp11/algorithm.hpp>
#include <boost/mp11/function.hpp>
#include <cstring>
#include <functional>
#include <span>
#include <utility>

#include "common/cluster/client/expect_response.hpp"

namespace bloomery {

template <class Reply>
using IsKeyReply = boost::mp11::mp_similar<Reply, response::Answers>;

// A variant of Of<Reply>, for each kind of Response that has an answer for each key.
template <template <class...> class Of>
using ForEachKeyReply = boost::mp11::mp_transform<Of, boost::mp11::mp_filter<IsKeyReply, Response>>;

// The answers that shards have given to one request, in the order of its keys, and who waits for them.
template <class Reply>
class GatheredAnswers {
 public:
  using Answer = decltype(Reply::answers)::value_type;

  GatheredAnswers() = default;
  explicit GatheredAnswers(std::function<void(Reply)> done) : done_(std::move(done)) {}

  // Forgets all answers. With no keys, the reply has none.
  void reset(std::size_t keys) {
    if constexpr (may_be_unsettled) {
      answers_.assign(keys, Answer::unsettled);
    } else {
      answers_.assign(keys, Answer{});
    }
  }

  // Takes a shard's response for the keys at `positions`; with none, for all keys. Returns why some of them
  // have no answer, if any has none.
  [[nodiscard]] std::optional<Error> take(Response&& response, std::span<const std::uint32_t> positions,
                                          ShardId shard, std::string_view filter) {
    Result<Reply> given = expect_response<Reply>(std::move(response));
    if (!given) return std::move(given.error());
    const std::size_t keys = positions.empty() ? answers_.size() : positions.size();
    if (given->answers.size() != keys) {
      return make_error(ErrorCode::unavailable, "shard {} gave {} answers for {} keys", shard,
                        given->answers.size(), keys);
    }
    std::optional<Error> error;
    if constexpr (may_be_unsettled) {
      if (std::memchr(given->answers.data(), static_cast<int>(Answer::unsettled), keys) != nullptr)
        error =
            given->error.value_or(make_error(ErrorCode::filter_full, "the filter \"{}\" is full", filter));
    }
    scatter(given->answers, positions);
    return error;
  }

  // Likewise for answers that are known to be whole.
  void scatter(std::span<const Answer> given, std::span<const std::uint32_t> positions) {
    if (positions.empty()) return answers_.assign(given.begin(), given.end());
    const std::span all{answers_};
    auto position = positions.begin();
#pragma GCC unroll 4
    for (const Answer answer : given) all[*position++] = answer;
  }

  [[nodiscard]] std::span<const Answer> answers() const { return answers_; }

  void finish(std::optional<Error> error) { done_({std::move(answers_), std::move(error)}); }

  // In place of finish(), for one who has more to do first.
  [[nodiscard]] std::pair<std::vector<Answer>, std::function<void(Reply)>> hand_over() {
    return {std::move(answers_), std::move(done_)};
  }

 private:
  static constexpr bool may_be_unsettled = requires { Answer::unsettled; };

  std::vector<Answer> answers_;
  std::function<void(Reply)> done_;
};

}  // namespace bloomery
