#include "node/storage/repair/repair_plan.hpp"

#include <gmock/gmock.h>

#include <map>

#include "tests/node/storage/memory_database.hpp"

namespace bloomery::node {
namespace {

// A set in one shard, whose catalog has logged the split of partition 0 into 1 and 2.
class SplitRepair : public testing::Test {
 protected:
  static constexpr filter::Span whole{};

  SplitRepair() {
    set_.first_layer = filter::plan(set_.goal).value_or(filter::Plan{}).first_layer;
    editor_.summary().applied = {1, 9};
  }

  void store(std::uint32_t number, filter::Span span, Handover handover = {}) {
    const auto state = filter::AnyState::start(set_.first_layer.over(span));
    checkpoint::Header header{.id = {set_.id, number},
                              .version = {.round = 1, .position = 5},
                              .goal = set_.goal,
                              .layers = state->layers(),
                              .digest = state->digest(),
                              .handover = handover};
    handover.retired ? editor_.retire(header) : editor_.put(header);
  }

  // Gives whether the filter is marked.
  bool repair(Split::Status status) {
    set_.splits = {{.status = status}};
    editor_.put({set_, Intent{.step = set_.is_splitting() ? Step::copying : Step::settling}});
    EXPECT_TRUE(editor_.commit());
    RepairPlan plan{1};
    plan.add(0, salvage_shard(log_, pages_, 0, 1, budget_).value(), editor_);
    plan.end_splits();
    CheckpointEditor repaired{pages_, 0};
    plan.carry_out(0, repaired, UnixTime{1s});
    EXPECT_TRUE(repaired.commit());

    const CheckpointEditor result{pages_, 0};
    EXPECT_THAT(result.damage(), testing::IsEmpty());
    const CatalogEntry& entry = result.catalog_entries().at("set");
    EXPECT_FALSE(entry.intent);
    set_ = entry.descriptor;
    for (const auto& [id, header] : result.headers()) {
      EXPECT_EQ(header.handover, Handover{.retired = header.layers.empty()});
      if (header.layers.empty()) {
        retired_.push_back(id.index);
      } else {
        spans_[id.index] = header.layers.front().geometry.span();
      }
    }
    return set_.lost_keys_at.has_value();
  }

  using Spans = std::map<std::uint32_t, filter::Span>;
  const Spans parent_{{0, whole}};
  const Spans halves_{{1, whole.half(0)}, {2, whole.half(1)}};

  test::MemoryDatabase log_;
  test::MemoryDatabase pages_;
  MemoryBudget budget_{1 << 30};
  CheckpointEditor editor_{pages_, 0};
  Descriptor set_{
      .name = "set",
      .id = 7,
      .goal = {.capacity = 1000, .error_rate = 0.01, .partitions = 1, .kind_id = filter::KindId::set}};
  Spans spans_;
  std::vector<std::uint32_t> retired_;
};

TEST_F(SplitRepair, OneUnderWayIsAbandonedAndItsParentUnsealed) {
  store(0, whole, {.lower_half = 1, .sealed = true});
  store(1, whole.half(0));
  EXPECT_FALSE(repair(Split::Status::under_way));
  EXPECT_EQ(set_.splits.back().status, Split::Status::abandoned);
  EXPECT_EQ(spans_, parent_);
  EXPECT_THAT(retired_, testing::ElementsAre(1));
}

TEST_F(SplitRepair, OneWhoseParentIsRetiredHasEnded) {
  store(0, whole, {.retired = true});
  for (const auto& [number, span] : halves_) store(number, span);
  EXPECT_FALSE(repair(Split::Status::under_way));
  EXPECT_EQ(set_.splits.back().status, Split::Status::done);
  EXPECT_EQ(spans_, halves_);
  EXPECT_THAT(retired_, testing::ElementsAre(0));
}

TEST_F(SplitRepair, AMissingHalfIsMadeWithItsSpanAndTheParentRetired) {
  store(0, whole, {.lower_half = 1, .sealed = true});
  store(1, whole.half(0));
  EXPECT_TRUE(repair(Split::Status::done));
  EXPECT_EQ(spans_, halves_);
  EXPECT_THAT(retired_, testing::ElementsAre(0));
}

TEST_F(SplitRepair, ASplitThatTheCatalogHasLostIsUndone) {
  store(0, whole, {.retired = true});
  store(1, whole.half(0), {.retired = true});
  store(2, whole.half(1));
  store(3, whole.half(0).half(0));
  EXPECT_TRUE(repair(Split::Status::done));
  EXPECT_EQ(spans_, halves_);
  EXPECT_THAT(retired_, testing::ElementsAre(0));
}

TEST_F(SplitRepair, ANameThatIsReservedGetsItsFilterOnlyIfThatHasNoOther) {
  store(0, whole);
  const auto name_after_repair = [this] {
    EXPECT_TRUE(editor_.commit());
    RepairPlan plan{1};
    plan.add(0, salvage_shard(log_, pages_, 0, 1, budget_).value(), editor_);
    plan.end_splits();
    return plan.filters().at(set_.id).name;
  };
  editor_.put({request::Replace::renamed(set_, "kept"), Intent{.step = Step::reserved}});
  EXPECT_EQ(name_after_repair(), "kept");
  editor_.put({set_});
  EXPECT_EQ(name_after_repair(), "set");
}

}  // namespace
}  // namespace bloomery::node
