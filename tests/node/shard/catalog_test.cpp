#include "node/shard/catalog/catalog.hpp"

#include <gtest/gtest.h>

namespace bloomery::node {
namespace {

// A backup finds its filters by listing them.
TEST(Listings, AFilterThatIsRenamedIsListedAtEveryStep) {
  Catalog source;
  Catalog target;
  const auto is_listed = [&] {
    return !source.list({.limit = 9}).empty() || !target.list({.limit = 9}).empty();
  };
  Descriptor filter;
  filter.name = "old";
  filter.id = 7;
  filter.goal.partitions = 1;
  source.create({.descriptor = filter}, 1, {});

  const Claimant claimant{.index = 1};
  target.replace({.target = {.name = "new", .from = "old", .source = filter}}, claimant, {});
  source.claim({.name = "old", .claimant = claimant}, 2);
  EXPECT_TRUE(is_listed());
  source.conclude({"old", 2}, 3);
  EXPECT_TRUE(is_listed());
  EXPECT_TRUE(target.list({.limit = 9}).empty()) << "the replace may yet fail";
  target.conclude({"new", 1}, 2);
  source.release({.name = "old", .taken = true, .claimant = claimant});
  EXPECT_FALSE(source.find("old"));
  EXPECT_TRUE(is_listed());
  target.conclude({"new", 2}, 3);
  EXPECT_TRUE(is_listed());
}

}  // namespace
}  // namespace bloomery::node
