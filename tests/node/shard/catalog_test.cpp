#include <gtest/gtest.h>

#include "node/shard/catalog/listing.hpp"
#include "tests/node/storage/history.hpp"

namespace bloomery::test {
namespace {

using namespace node;

// A backup finds its filters by listing them.
TEST(Listing, AFilterThatIsRenamedIsListedAtEveryStep) {
  History source;
  History target;
  const auto lists = [](const History& home) {
    return !std::get<response::Filters>(list_filters(home.state().catalog(), {.limit = 9}))
                .descriptors.empty();
  };
  const Descriptor filter = describe(7, 1, {.blocks = 64, .capacity = 2, .blocks_per_key = 1});
  source.append(command::Create{source.new_ticket(), filter});

  const LockOwner owner{.index = 1};
  target.append(
      CatalogWrite<request::Replace>{target.new_ticket(), {.name = "new", .from = "f7", .source = filter}});
  source.append(request::LockName{.name = "f7", .filter = {7, 0}, .owner = owner});
  EXPECT_TRUE(lists(source));
  source.append(command::FinishStep{"f7", 2});
  EXPECT_TRUE(lists(source));
  EXPECT_FALSE(lists(target)) << "the replace may yet fail";
  target.append(command::FinishStep{"new", 1});
  source.append(request::UnlockName{.name = "f7", .taken = true, .owner = owner});
  EXPECT_FALSE(lists(source));
  EXPECT_TRUE(lists(target));
  target.append(command::FinishStep{"new", 2});
  EXPECT_TRUE(lists(target));
}

}  // namespace
}  // namespace bloomery::test
