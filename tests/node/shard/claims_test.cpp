#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

#include "node/shard/partitions/claim_table.hpp"
#include "node/storage/encoding.hpp"
#include "node/storage/salvage/salvage.hpp"
#include "tests/node/storage/memory_database.hpp"
#include "tests/node/storage/plain_replica.hpp"

namespace bloomery::test {
namespace {

using namespace node;
using filter::Answer;

// The twin of a ClaimTable, which never sweeps.
class PlainClaims {
 public:
  std::vector<ClaimAnswer> claim(Lease lease, ShardTime now, Hashes keys, std::span<const Answer> present) {
    std::vector<ClaimAnswer> answers;
    std::set<filter::KeyHash> granted;
    for (std::size_t at = 0; at < keys.size(); ++at) {
      ClaimedKey& claim = claims_[keys[at]];
      if (claim.until <= now && present[at] == Answer::yes) {
        answers.push_back(ClaimAnswer::seen);
      } else if ((claim.until > now && claim.lease != lease.id) || !granted.insert(keys[at]).second) {
        answers.push_back(ClaimAnswer::held);
      } else {
        answers.push_back(ClaimAnswer::granted);
        claim = {keys[at], lease.id, std::max(claim.until, now + lease.length)};
      }
    }
    return answers;
  }

  std::vector<Answer> release(LeaseId lease, ShardTime now, Hashes keys) {
    std::vector<Answer> answers;
    for (const filter::KeyHash key : keys) {
      const bool ends = claims_[key].lease == lease && claims_[key].until > now;
      if (ends) end(key);
      answers.push_back(ends ? Answer::yes : Answer::no);
    }
    return answers;
  }

  void end(filter::KeyHash key) { claims_.erase(key); }

  [[nodiscard]] std::size_t size_at(ShardTime now) const {
    return static_cast<std::size_t>(
        std::ranges::count_if(claims_, [now](const auto& claim) { return claim.second.until > now; }));
  }

 private:
  std::map<filter::KeyHash, ClaimedKey> claims_;
};

ClaimTable copied_by_pages(const ClaimTable& table) {
  ClaimTable copy;
  for (const std::uint32_t number : table.pages()) copy.insert(table.page(number));
  return copy;
}

void compare_claims_with_twin(std::size_t width, std::uint64_t distinct_keys) {
  std::mt19937_64 random{distinct_keys};
  ClaimTable table;
  PlainClaims twin;
  ShardTime now{};
  for (int step = 0; step < 1500; ++step) {
    now += Duration{random() % 3};
    std::vector<filter::KeyHash> keys(random() % 50 == 0 ? distinct_keys / 2 : random() % 20);
    std::vector<filter::KeyHash> hashes;
    std::vector<Answer> said;
    for (filter::KeyHash& key : keys) {
      key = (random() % distinct_keys) << 40U;
      hashes.push_back(key);
      if (width == 2) hashes.push_back(~key);
      said.push_back(random() % 5 == 0 ? Answer::yes : Answer::no);
    }
    const Lease lease{1 + random() % 3, Duration{1 + random() % 150}};
    if (const std::uint64_t kind = random() % 10; kind < 5) {
      std::vector<ClaimAnswer> answers(keys.size());
      table.claim(lease, now, hashes, said, answers);
      ASSERT_EQ(answers, twin.claim(lease, now, keys, said)) << step;
    } else if (kind < 7) {
      std::vector answers(keys.size(), Answer::unsettled);
      table.release(lease.id, now, hashes, answers);
      ASSERT_EQ(answers, twin.release(lease.id, now, keys)) << step;
    } else if (kind == 7) {
      std::ranges::replace(said, Answer::yes, Answer::unsettled);
      table.end(hashes, said);
      for (std::size_t at = 0; at < keys.size(); ++at) {
        if (said[at] != Answer::unsettled) twin.end(keys[at]);
      }
    } else if (kind == 8) {
      table.sweep(now);
      ASSERT_EQ(table.size(), twin.size_at(now)) << step;
      ASSERT_LE(table.footprint(), 256 + 2 * claim_bytes * table.size());
    } else {
      table = copied_by_pages(table);
    }
  }
}

TEST(ClaimTable, AnswersAsAPlainMapDoesWheneverItIsSweptOrStored) {
  for (const std::size_t width : {1U, 2U}) {
    for (const std::uint64_t keys : {6U, 200U, 6000U}) compare_claims_with_twin(width, keys);
  }
}

constexpr PartitionId claimed_partition{1, 0};

class ClaimedShard : public testing::Test {
 protected:
  ClaimedShard() {
    history.version = newest_version;
    history.append(command::Create{history.new_ticket(), describe(1, 1, layer_of_pages(2))});
  }

  // A smaller count gives the first of the same keys.
  static std::shared_ptr<const KeyBatch> batch(std::uint32_t count, Lease lease) {
    KeyBatch keys = *add_keys(claimed_partition, 1, count, {}).keys;
    keys.lease = lease;
    return std::make_shared<const KeyBatch>(std::move(keys));
  }

  std::ptrdiff_t granted(std::uint32_t count, Lease lease, Duration later = 1ms) {
    const Response response = history.append(command::Claim{ShardTime::max(), batch(count, lease)}, later);
    return std::ranges::count(std::get<response::Claims>(response).answers, ClaimAnswer::granted);
  }

  History history;
  MemoryDatabase log;
  MemoryDatabase pages;
  Storage storage{log, pages};
};

TEST_F(ClaimedShard, ALeaseEndsAtItsDeadlineAndLeavesThePartitionIdle) {
  const Partition& partition = *history.state().partitions().find(claimed_partition);
  const std::uint64_t idle_bytes = partition.footprint();
  EXPECT_EQ(granted(100, {1, 10s}), 100);
  EXPECT_GT(partition.footprint(), idle_bytes + 100 * sizeof(ClaimedKey));
  EXPECT_EQ(granted(100, {2, 10s}, 10s - 1us), 0);
  EXPECT_EQ(granted(100, {2, 10s}, 1us), 100);
  history.append(command::NoOp{}, 10s);
  EXPECT_EQ(partition.footprint(), idle_bytes);
  EXPECT_FALSE(history.state().needs_sweeps());
}

TEST_F(ClaimedShard, LateRepeatsEndNoClaimAndShortenNone) {
  EXPECT_EQ(granted(10, {1, 1s}), 10);
  const command::Release release{history.new_ticket(10s), batch(10, {1})};
  history.append(release);
  EXPECT_EQ(granted(10, {1, 60s}), 10);
  history.append(release);
  EXPECT_EQ(granted(10, {1, 1s}), 10);
  EXPECT_EQ(granted(10, {2, 1s}, 5s), 0);

  const Response late = history.append(command::Claim{history.state().time(), batch(20, {3, 60s})});
  EXPECT_TRUE(std::holds_alternative<response::Expired>(late));
  EXPECT_EQ(granted(20, {2, 1s}), 10);
}

// A PlainReplica fails the test where it answers otherwise than the history.
TEST_F(ClaimedShard, ClaimsOutlastAnEvictionARestartAndASnapshot) {
  EXPECT_EQ(granted(5000, {1, 60s}), 5000);
  const LogIndex claimed = history.last();
  history.append(command::Release{history.new_ticket(), batch(3000, {1})});
  history.append(add_keys(claimed_partition, 1, 100, history.new_ticket()));
  const LogIndex released = history.last();
  EXPECT_EQ(granted(5000, {2, 1s}), 2900);
  EXPECT_EQ(granted(5000, {3, 1s}, 60s), 4900);
  {
    PlainReplica replica{history, storage};
    replica.keep_cold();
    for (const LogIndex index : {claimed, released}) {
      replica.advance_to(index);
      replica.checkpoint(1000);
      EXPECT_TRUE(replica.state().partitions().resident().empty());
    }
  }
  MemoryDatabase other_log;
  MemoryDatabase other_pages;
  Storage other{other_log, other_pages};
  PlainReplica copy{history, other};
  copy.install_from(storage, 1000);
  copy.advance_to(history.last());
  PlainReplica{history, storage}.advance_to(history.last());
}

TEST_F(ClaimedShard, ARepairKeepsTheClaimsOfSoundPages) {
  EXPECT_EQ(granted(5000, {1, 60s}), 5000);
  PlainReplica replica{history, storage};
  replica.advance_to(history.last());
  replica.checkpoint();
  const std::size_t lost = history.state().partitions().find(claimed_partition)->claims()->page(0).size();
  pages.damage(make_key(ShardId{0}) + checkpoint::page_key(claimed_partition, {{checkpoint::claims_layer}}),
               "x");

  MemoryBudget budget{64 * limits::mib};
  Salvaged found = salvage_shard(log, pages, 0, shard_count, budget).value();
  EXPECT_FALSE(found.damage.empty());
  EXPECT_TRUE(!found.all_hurt && found.hurt.empty()) << "no key was lost";
  found.loaded.admit(fetch(pages, 0, {{FilterId{1}}, limits::mib, budget.reply_index().get()}).value());
  const ClaimTable* kept = found.loaded.state.partitions().find(claimed_partition)->claims();
  ASSERT_NE(kept, nullptr);
  EXPECT_EQ(kept->size(), 5000 - lost);
}

}  // namespace
}  // namespace bloomery::test
