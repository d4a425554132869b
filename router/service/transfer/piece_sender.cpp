#include "router/service/transfer/piece_sender.hpp"

#include <algorithm>
#include <memory>

#include "common/filter/core/filter_kind.hpp"

namespace bloomery {

void PieceSender::add(std::uint32_t origin, filter::Piece piece, std::optional<PieceIdentity> identity) {
  bytes_ += weight_of(piece);
  const filter::Span span = piece.layers.front().geometry.span();
  route({std::move(piece), span, identity}, origin);
}

void PieceSender::route(Waiting waiting, std::uint32_t number) {
  const KnownFilter& filter = filter_.known();
  if (const std::uint32_t lower = filter_.tree().lower_half(number); lower != 0) {
    if (!waiting.identity || !filter.split_that_made(lower).may_recall())
      return route_to_halves(waiting, number);
  }
  const bool had_pages = !waiting.piece.pages.empty();
  waiting.piece = reframed(std::move(waiting.piece), filter_.tree(), number);
  if (!had_pages || !waiting.piece.pages.empty()) waiting_.push_back(std::move(waiting));
}

void PieceSender::route_to_halves(const Waiting& waiting, std::uint32_t parent) {
  const std::uint32_t lower = filter_.tree().lower_half(parent);
  for (const std::uint32_t half : {lower, lower + 1}) {
    if (filter_.tree().place_of(half).span.overlaps(waiting.span)) route(waiting, half);
  }
}

// What is left goes before the partition's later pieces, so that each adjoins what it has.
void PieceSender::keep_outside(const Waiting& waiting, filter::HashRange had) {
  if (!waiting.identity || !waiting.identity->range) return;
  const auto keep = [&, id = waiting.identity->id](filter::HashRange part) {
    filter::Piece rest = filter_.known().goal.kind().pages().within(waiting.piece, part);
    if (!rest.pages.empty()) waiting_.insert(waiting_.begin(), {std::move(rest), waiting.span, {{id, part}}});
  };
  const filter::HashRange range = *waiting.identity->range;
  if (had.last < range.last) keep({had.last + 1, range.last});
  if (range.first < had.first) keep({range.first, had.first - 1});
}

// An entry alters a partition once, so a second piece for it waits for the next call.
std::vector<std::vector<PieceSender::Waiting>> PieceSender::take_calls() {
  const auto place = [this](const Waiting& one) {
    return std::pair{filter_.known().map.shard_of(one.piece.partition), one.piece.partition};
  };
  std::ranges::stable_sort(waiting_, {}, place);
  std::vector<std::vector<Waiting>> calls;
  std::uint64_t bytes = 0;
  for (Waiting& one : std::exchange(waiting_, {})) {
    if (calls.empty() || place(calls.back().back()).first != place(one).first) {
      calls.emplace_back();
      bytes = 0;
    } else if (place(calls.back().back()) == place(one) || bytes >= filter_.tools().call_bytes()) {
      waiting_.push_back(std::move(one));
      continue;
    }
    bytes += weight_of(one.piece);
    calls.back().push_back(std::move(one));
  }
  return calls;
}

void PieceSender::send(const Deliver& deliver, const Done<void>& done) {
  bytes_ = 0;
  if (waiting_.empty()) return done({});
  std::vector<std::vector<Waiting>> calls = take_calls();
  const Done<void> on_reply = after_all(calls.size(), [this, deliver, done](const Result<void>& replies) {
    replies ? send_refused(deliver, done) : done(replies);
  });
  for (std::vector<Waiting>& call : calls) {
    Parcel parcel{filter_.known().map.shard_of(call.front().piece.partition)};
    for (const Waiting& one : call) {
      parcel.batch.loads.push_back({filter_.ref(), one.piece});
      if (one.identity) parcel.identities.push_back(*one.identity);
    }
    const auto sent = std::make_shared<std::vector<Waiting>>(std::move(call));
    deliver(std::move(parcel), [this, sent, on_reply](const Result<Fates>& fates) {
      if (!fates) return on_reply(fail(fates.error()));
      for (std::size_t at = 0; at < sent->size(); ++at) {
        const response::PieceFate fate = at < fates->size() ? (*fates)[at] : response::PieceFate{};
        if (fate.had) keep_outside((*sent)[at], *fate.had);
        if (!fate.found) refused_.push_back(std::move((*sent)[at]));
      }
      on_reply({});
    });
  }
}

void PieceSender::load(const Done<void>& then) {
  const auto deliver = [this](Parcel parcel, const Done<Fates>& done) {
    std::vector<request::LoadPiece>& loads = parcel.batch.loads;
    const auto on_reply = [done,
                           count = loads.size()](const Result<std::optional<response::Success>>& reply) {
      done(reply.map([count](const auto& loaded) { return Fates(count, {loaded.has_value()}); }));
    };
    if (loads.size() == 1) return filter_.ask(parcel.shard, std::move(loads.front()), std::nullopt, on_reply);
    filter_.ask(parcel.shard, request::LoadPieces{std::move(parcel.batch)}, std::nullopt, on_reply);
  };
  send(deliver, then);
}

void PieceSender::send_refused(const Deliver& deliver, const Done<void>& done) {
  const auto answers = [this](const Waiting& one) { return filter_.tree().answers(one.piece.partition); };
  const auto go_on = [=, this](const Result<void>& found) {
    if (!found) return done(found);
    std::vector<Waiting> later = std::exchange(waiting_, {});
    // A piece may have been refused for another in its call.
    for (Waiting& one : std::exchange(refused_, {}))
      answers(one) ? waiting_.push_back(std::move(one)) : route_to_halves(one, one.piece.partition);
    std::ranges::move(later, std::back_inserter(waiting_));
    send(deliver, done);
  };
  // Those that were queued under the old map and are then refused come here without a need for a newer one.
  if (!refused_.empty() && std::ranges::all_of(refused_, answers)) return filter_.follow(go_on);
  go_on({});
}

}  // namespace bloomery
