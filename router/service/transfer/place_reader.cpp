#include "router/service/transfer/place_reader.hpp"

#include <algorithm>
#include <map>

namespace bloomery {

void PlaceReader::start_again() {
  cursors_.clear();
  for (std::uint32_t number = 0; number < filter_.tree().numbers(); ++number) {
    const bool is_place = places_ == Places::origins ? number < filter_.known().goal.partitions
                                                     : filter_.tree().answers(number);
    if (is_place) cursors_.push_back({number, {number}});
  }
}

void PlaceReader::read(const Done<std::vector<filter::Piece>>& done) {
  round_ = {};
  if (cursors_.front().cut) return end_round(done);
  go_to_halves();
  std::map<ShardId, std::vector<std::size_t>> asked;
  for (std::size_t at = 0; at < std::min(window_, cursors_.size()); ++at) {
    if (!cursors_[at].cut) asked[filter_.known().map.shard_of(cursors_[at].start.partition)].push_back(at);
  }
  const Done<void> on_reply = after_all(asked.size(), [this, done](const Result<void>& replies) {
    if (!replies) return done(fail(replies.error()));
    if (!round_.met_gone) return end_round(done);
    filter_.follow(
        [this, done](const Result<void>& found) { found ? read(done) : done(fail(found.error())); });
  });
  for (const auto& [shard, cursors] : asked) ask(shard, cursors, on_reply);
}

void PlaceReader::go_to_halves() {
  for (std::size_t at = 0; at < std::min(window_, cursors_.size()); ++at) {
    while (!cursors_[at].cut && !filter_.tree().answers(cursors_[at].start.partition)) {
      Cursor lower = cursors_[at];
      lower.start.partition = filter_.tree().lower_half(lower.start.partition);
      cursors_[at].start.partition = lower.start.partition + 1;
      cursors_.insert(cursors_.begin() + static_cast<std::ptrdiff_t>(at), std::move(lower));
    }
  }
}

void PlaceReader::ask(ShardId shard, const std::vector<std::size_t>& asked, const Done<void>& done) {
  const auto on_cuts = [this, asked, done](Result<std::optional<response::Cuts>> reply) {
    if (!reply) return done(fail(reply.error()));
    std::vector<filter::Cut> cuts = std::move(*reply).value_or(response::Cuts{}).cuts;
    round_.met_gone |= cuts.empty();
    for (std::size_t at = 0; at < std::min(cuts.size(), asked.size()); ++at) {
      round_.cuts += 1;
      round_.bytes += weight_of(cuts[at].piece);
      round_.met_long |= cuts[at].next.has_value();
      cursors_[asked[at]].cut = std::move(cuts[at]);
    }
    done({});
  };
  request::ReadPieces several{filter_.ref(), {}, filter_.tools().piece_pages};
  for (const std::size_t at : asked) several.starts.push_back(cursors_[at].start);
  if (asked.size() > 1) return filter_.ask(shard, std::move(several), std::nullopt, on_cuts);

  const auto [partition, from] = several.starts.front();
  filter_.ask(shard, request::ReadPiece{several.filter, partition, from, several.max_pages}, std::nullopt,
              [on_cuts](Result<std::optional<filter::Cut>> reply) {
                if (!reply) return on_cuts(fail(reply.error()));
                response::Cuts one;
                if (std::optional<filter::Cut>& cut = *reply) one.cuts.push_back(*std::move(cut));
                on_cuts(std::optional{std::move(one)});
              });
}

void PlaceReader::end_round(const Done<std::vector<filter::Piece>>& done) {
  // Keys spread evenly, so the partitions that come next are much like these.
  if (round_.cuts > 0) {
    constexpr std::uint64_t fastest_growth = 16;
    const std::uint64_t fitting = filter_.tools().round_bytes() * round_.cuts / (round_.bytes + 1);
    window_ = round_.met_long ? 1 : std::clamp<std::uint64_t>(fitting, 1, fastest_growth * round_.cuts);
  }
  std::vector<filter::Piece> pieces;
  within_partition_ = false;
  while (!ended() && !within_partition_) {
    Cursor& first = cursors_.front();
    std::optional<filter::Cut> cut = std::exchange(first.cut, std::nullopt);
    if (!cut) break;
    cut->piece.partition = first.place;
    pieces.push_back(std::move(cut->piece));
    within_partition_ = cut->next.has_value();
    if (cut->next) {
      first.start.from = *cut->next;
    } else {
      cursors_.pop_front();
    }
  }
  done(std::move(pieces));
}

void PlaceReader::skip_rest() {
  if (std::exchange(within_partition_, false)) cursors_.pop_front();
}

}  // namespace bloomery
