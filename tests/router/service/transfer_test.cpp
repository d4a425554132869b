// Exports, imports and merges of filters with many partitions, and of those that split on the way.

#include <algorithm>
#include <numeric>

#include "common/base/overloaded.hpp"
#include "node/shard/catalog/intent.hpp"
#include "tests/common/filter/split_helpers.hpp"
#include "tests/router/service/scripted_cluster.hpp"

namespace bloomery::test {
namespace {

constexpr std::uint32_t transfer_shards = 4;

// The `leader` of a request's `serve`, which applies at once what is proposed.
struct PromptLeader {
  ScriptedCluster& cluster;
  const Call& call;

  [[nodiscard]] const node::ShardState& shard() const { return cluster.state(1, call.shard); }
  [[nodiscard]] ShardTime now() const { return cluster.shard_time; }
  [[nodiscard]] const Ticket& ticket() const { return call.ticket; }
  void place(Descriptor& filter) const {
    filter.id = 1000 + cluster.log.size();
    filter.first_shard = call.shard;
  }
  [[nodiscard]] Outcome propose(const Command& command, const auto&... /*memory*/) const {
    EXPECT_TRUE(is_valid(command));
    return cluster.commit(call.shard, command);
  }
};

template <class Op, class... Ops>
concept OneOf = (std::same_as<Op, Ops> || ...);

class Transfers : public ::testing::Test {
 protected:
  Transfers() {
    cluster.network = [this](NodeId node, const Call& call) {
      EXPECT_TRUE(is_valid(*call.request));
      before(*call.request);
      Reply reply = std::visit([&](const auto& op) { return answer(node, call, op); }, *call.request);
      return loses_reply(*call.request) ? std::nullopt : std::optional{std::move(reply)};
    };
    cluster.publish();
  }

  template <class Op>
  Reply answer(NodeId node, const Call& call, const Op& op) {
    using namespace request;  // NOLINT(google-build-using-namespace)
    if constexpr (OneOf<Op, BeginImport, EndImport, ReadPiece, ReadPieces, LoadPiece, LoadPieces,
                        PreviewMerge, PreviewMerges, MergePiece, MergePieces>) {
      PromptLeader leader{cluster, call};
      Response response = op.serve(leader).value();
      if constexpr (std::same_as<Op, BeginImport>) drive(op.descriptor.name);
      if constexpr (std::same_as<Op, EndImport>) drive(op.name);
      return {call.id, cluster.shard_time, std::move(response)};
    }
    return cluster.serve(node, call);
  }

  node::ShardState& home_of(const std::string& name) {
    return cluster.state(1, home_shard(name, transfer_shards));
  }
  Descriptor descriptor_of(const std::string& name) { return home_of(name).catalog().find(name).value(); }

  // Does what the name's intent asks, as its home shard's leader would.
  void drive(const std::string& name) {
    node::ShardState& home = home_of(name);
    for (auto entry = home.catalog().entry(name);
         entry && entry->intent && entry->intent->step != Step::loading; entry = home.catalog().entry(name)) {
      const auto calls =
          node::calls_for(entry->descriptor, *entry->intent, home.shard(), transfer_shards, home.applied());
      for (const auto& [shard, request] : calls) {
        const Overloaded act{
            [&, at = shard](const request::Divide& divide) { fill_halves(entry->descriptor, at, divide); },
            [&, at = shard]<class Op>(const Op& op) {
              if constexpr (OneOf<Op, request::MakePartitions, request::RemovePartitions,
                                  request::RaiseGeneration>)
                cluster.commit(at, op);
            }};
        std::visit(act, request);
      }
      cluster.commit(home.shard(), command::FinishStep{name, entry->intent->index});
    }
  }

  void fill_halves(const Descriptor& filter, ShardId shard, const request::Divide& divide) {
    cluster.commit(shard, divide);
    const filter::PartitionState& parent = *cluster.state(1, shard).partitions().find(divide.parent())->state;
    parent.for_each_piece([&](const filter::Piece& piece) {
      for (const unsigned upper : {0U, 1U}) {
        filter::Piece half =
            filter.goal.kind().pages().reframe(piece, piece.layers[0].geometry.span().half(upper));
        half.partition = divide.lower_half + upper;
        cluster.commit(upper == 0 ? divide.lower_shard : divide.upper_shard,
                       request::LoadPiece{divide.filter, half});
      }
    });
    cluster.commit(shard, command::Seal{divide.parent(), divide.lower_half});
  }

  void split(const std::string& name, std::uint32_t parent) {
    const Descriptor filter = descriptor_of(name);
    const auto turn = static_cast<ShardId>(filter.splits.size());
    const Split wanted{parent, turn % transfer_shards, (turn + 1) % transfer_shards,
                       Split::Status::under_way};
    ASSERT_TRUE(std::holds_alternative<response::Busy>(cluster.commit(
        home_of(name).shard(),
        command::BeginSplit{name, {filter.id, filter.generation}, filter.map_version(), wanted})));
    drive(name);
  }

  // Just before the `nth` request of one of these kinds, counted from 1.
  template <class... Ops>
  void at(int nth, const std::function<void()>& action) {
    before = [left = nth, action](const Request& request) mutable {
      if ((std::holds_alternative<Ops>(request) || ...) && --left == 0) action();
    };
  }

  void import(const std::string& name, const std::string& file) {
    const std::shared_ptr<Import> job = router.imports().begin(name, {}, writer(router));
    const auto written = cluster.await<Result<void>>([&](auto done) { job->write(file, done); });
    ASSERT_TRUE(written) << written.error().message;
    const auto made = cluster.await<Result<Description>>([&](auto done) { job->finish(done); });
    ASSERT_TRUE(made) << made.error().message;
  }

  Result<std::string> exported(const std::string& name) {
    const auto source = cluster.await<Result<std::shared_ptr<Export>>>(
        [&](auto done) { router.exports().begin(name, filter::FileFormat::bloomery, writer(router), done); });
    for (std::string file;;) {
      auto bytes = cluster.await<Result<std::string>>([&](auto done) { source.value()->read(done); });
      if (!bytes || bytes->empty()) return bytes.map([&](const auto&) { return file; });
      file += *bytes;
    }
  }

  Result<Description> merge(RetryId id = {}) {
    return cluster.await<Result<Description>>(
        [&](auto done) { router.merges().run("into", "from", writer(router, id), done); });
  }

  [[nodiscard]] LogIndex entries() {
    LogIndex all = 0;
    for (ShardId shard = 0; shard < transfer_shards; ++shard) all += cluster.state(1, shard).applied().index;
    return all;
  }

  filter::Filter filled(filter::Type type, std::uint32_t partitions = 1,
                        std::uint64_t capacity = 200'000) const {
    filter::Filter made{{.capacity = capacity, .type = type, .partitions = partitions, .seed = 7}};
    made.add(views);
    return made;
  }

  // How many of the keys the filter counts that often.
  std::size_t counted(const std::string& name, std::uint32_t times) {
    return static_cast<std::size_t>(
        std::ranges::count(from_file(exported(name).value()).count(views), times));
  }

  const std::vector<std::string> keys = [] {
    std::vector<std::string> all(20'000);
    for (std::size_t key = 0; key < all.size(); ++key) all[key] = std::to_string(key);
    return all;
  }();
  const std::vector<std::string_view> views{keys.begin(), keys.end()};

  std::function<void(const Request&)> before = [](const Request&) {};
  std::function<bool(const Request&)> loses_reply = [](const Request&) { return false; };
  ScriptedCluster cluster{transfer_shards, {.piece_pages = 1}};
  Router& router = cluster.router;
};

TEST_F(Transfers, ManySmallPartitionsShareCallsAndEntries) {
  const filter::Filter source = filled(filter::Type::counting, 2000);
  const std::string file = file_of(source);
  import("from", file);
  EXPECT_LT(entries(), 40);

  cluster.log.clear();
  EXPECT_TRUE(exported("from").value() == file);
  EXPECT_LT(cluster.log.size(), 40);

  import("into", file);
  const LogIndex imported = entries();
  cluster.log.clear();
  const RetryId id = RequestId{1, 2};
  ASSERT_TRUE(merge(id));
  EXPECT_LT(entries() - imported, 40);
  EXPECT_LT(cluster.log.size(), 120);
  ASSERT_TRUE(merge(id));
  EXPECT_EQ(counted("into", 2), keys.size());
}

TEST_F(Transfers, AFilesVersionIsReadOnceForEachRevisionHoweverManyAsk) {
  import("from", file_of(filled(filter::Type::bloom)));
  std::vector<std::optional<std::uint64_t>> versions;
  const auto reads_for = [&](std::size_t polls) {
    cluster.log.clear();
    versions.clear();
    for (std::size_t poll = 0; poll < polls; ++poll) {
      router.exports().begin_with_version(
          "from", filter::FileFormat::bloomery, writer(router),
          [&](const Result<VersionedExport>& found) { versions.push_back(found.value().version); });
    }
    cluster.run_for(1s);
    return cluster.sent<request::ReadPiece>().size();
  };
  const std::size_t one_reading = reads_for(1);
  EXPECT_GT(one_reading, 1);
  EXPECT_EQ(reads_for(3), 0);
  filter::VersionedReader reader{filter::FileFormat::bloomery};
  ASSERT_TRUE(reader.skim(exported("from").value()));
  EXPECT_EQ(versions, std::vector(3, std::optional{reader.version()}));

  const auto add = [&](std::string_view key) {
    cluster.await<KeyResult>(
        [&](auto done) { write_keys<request::Add>(router, "from", {&key, 1}, {}, done); });
  };
  add("new");
  EXPECT_EQ(reads_for(3), one_reading);
  EXPECT_NE(versions.at(2).value(), reader.version());

  add("newer");
  ASSERT_TRUE(exported("from"));
  EXPECT_EQ(reads_for(1), 0);
}

TEST_F(Transfers, AVersionThatTakesTooLongIsGivenUpAndTheExportTellsIt) {
  import("from", file_of(filled(filter::Type::bloom, 1, 2'000'000)));
  const auto version = [&] {
    return cluster
        .await<Result<VersionedExport>>([&](auto done) {
          router.exports().begin_with_version("from", filter::FileFormat::bloomery, writer(router), done);
        })
        .value()
        .version;
  };
  // Each piece then waits for its retry.
  loses_reply = [reads = 0](const Request& request) mutable {
    return std::holds_alternative<request::ReadPiece>(request) && ++reads % 2 == 1;
  };
  EXPECT_EQ(version(), std::nullopt);
  ASSERT_TRUE(exported("from"));
  EXPECT_NE(version(), std::nullopt);
}

TEST_F(Transfers, AClusterOfVersion1GetsOnePieceAtATime) {
  cluster.truth.version = 1;
  cluster.publish();
  filter::Filter source{{.capacity = 40'000, .partitions = 30, .layout = filter::Layout::scattered}};
  const std::string empty = file_of(source);
  source.add(views);
  import("from", file_of(source));
  import("into", empty);
  ASSERT_TRUE(merge());
  EXPECT_EQ(std::ranges::count(from_file(exported("into").value()).check(views), true), keys.size());
  EXPECT_EQ(cluster.sent<request::LoadPiece>().size(), 30);
  EXPECT_EQ(cluster.sent<request::MergePiece>().size(), 30);
}

TEST_F(Transfers, LatePiecesDoNotTouchAFinishedImport) {
  import("set", file_of(filled(filter::Type::set, 100)));
  const auto late = cluster.sent<request::LoadPieces>();
  ASSERT_FALSE(late.empty());
  for (const auto& [node, call] : late) {
    const Response response = cluster.commit(call.shard, std::get<request::LoadPieces>(*call.request));
    EXPECT_TRUE(std::holds_alternative<response::NoPartition>(response));
  }
}

TEST_F(Transfers, AnImportSpreadsAFilesPartitionsEvenlyAndAnExportGivesThemBack) {
  constexpr std::uint32_t none = filter::PartitionTree::no_parent;
  const std::vector<std::uint32_t> parents{0, none, 1, 2, 5, 6, 7, 8};
  const std::string file = FileParts{file_of(filled(filter::Type::counting))}.split(parents).bytes();
  import("f", file);
  const PartitionMap map{descriptor_of("f"), transfer_shards};
  for (ShardId shard = 0; shard < transfer_shards; ++shard) EXPECT_EQ(map.partitions_in(shard).size(), 2);
  EXPECT_EQ(FileParts{exported("f").value()}.header.split_parents, parents);
  EXPECT_EQ(counted("f", 1), keys.size());
  EXPECT_EQ(cluster.sent<request::Rebalance>().size(), 1);
}

TEST_F(Transfers, AnExportFollowsSplitsAtAnyPieceAndKeepsItsMap) {
  for (const filter::Type type : {filter::Type::bloom, filter::Type::counting}) {
    const filter::Filter source = filled(type);
    for (int nth = 1; nth <= 5; ++nth) {
      const std::string name = fmt::format("{}{}", name_of(type), nth);
      import(name, FileParts{file_of(source)}.split({0}).bytes());
      at<request::ReadPiece, request::ReadPieces>(nth, [&] {
        for (const std::uint32_t parent : {1U, 2U, 4U}) split(name, parent);
      });
      const std::string file = exported(name).value();
      ASSERT_EQ(descriptor_of(name).splits.size(), 4);
      EXPECT_EQ(FileParts{file}.header.split_parents, std::vector{0U});
      const filter::Filter copy = from_file(file);
      EXPECT_EQ(std::ranges::count(copy.check(views), true), keys.size()) << name;
      EXPECT_NEAR(static_cast<double>(copy.count()), static_cast<double>(keys.size()), 600) << name;
    }
  }
}

// Of eight partitions that share the count of two keys, most have no page.
TEST_F(Transfers, ACopyKeepsTheCountOfAHalfThatGotNoKey) {
  filter::Filter source{{.capacity = 200'000, .partitions = 1, .seed = 7}};
  source.add(std::span{views}.first(2));
  const auto split_thrice = [&] {
    for (std::uint32_t parent = 0; parent < 7; ++parent) split("f", parent);
  };
  import("f", file_of(source));
  at<request::ReadPiece, request::ReadPieces>(1, split_thrice);
  // A half that is written under its parent's number stands for all of it.
  EXPECT_GE(from_file(exported("f").value()).count(), 2);

  const std::string file = exported("f").value();
  EXPECT_EQ(from_file(file).count(), 2);
  EXPECT_EQ(from_file(file_of(from_file(file))).count(), 2);
  import("copy", file);
  EXPECT_EQ(from_file(exported("copy").value()).count(), 2);
}

TEST_F(Transfers, AnExportFailsIfItsFilterIsDropped) {
  import("f", file_of(filled(filter::Type::bloom)));
  at<request::ReadPiece>(2, [&] {
    cluster.commit(home_of("f").shard(), CatalogWrite<request::Drop>{{{9, 9}, 2h}, {"f"}});
    drive("f");
  });
  const Result<std::string> file = exported("f");
  ASSERT_FALSE(file);
  EXPECT_TRUE(mentions(file.error(), "dropped or replaced"));
}

TEST_F(Transfers, AMergeCountsOnceHoweverEitherFilterSplitsMeanwhile) {
  const FileParts whole{file_of(filled(filter::Type::counting))};
  import("from", whole.split({0, 1}).bytes());
  import("into", whole.split({0, 2}).bytes());
  // Each splits the partition that it is about to be asked of, in the preview and in the merge.
  int requests = 0;
  before = [&](const Request& request) {
    if (++requests % 5 != 0 || descriptor_of("from").splits.size() + descriptor_of("into").splits.size() > 24)
      return;
    const auto split_if_whole = [&](const std::string& name, std::uint32_t partition) {
      if (PartitionMap{descriptor_of(name), transfer_shards}.tree().answers(partition))
        split(name, partition);
    };
    std::visit(
        Overloaded{
            [&](const request::ReadPiece& read) { split_if_whole("from", read.partition); },
            [&](const request::PreviewMerge& one) { split_if_whole("into", one.load.piece.partition); },
            [&](const request::MergePiece& one) { split_if_whole("into", one.load.piece.partition); },
            [](const auto&) {}},
        request);
  };
  ASSERT_TRUE(merge());
  EXPECT_GT(descriptor_of("from").splits.size(), 3);
  EXPECT_GT(descriptor_of("into").splits.size(), 3);
  before = [](const Request&) {};
  EXPECT_EQ(counted("into", 2), keys.size());
}

TEST_F(Transfers, ASourcesHalvesGoOnWhereItStopped) {
  const std::string file = file_of(filled(filter::Type::counting));
  import("from", file);
  import("into", file);
  at<request::MergePiece>(3, [&] { split("from", 0); });
  ASSERT_TRUE(merge());
  EXPECT_EQ(descriptor_of("from").splits.size(), 1);
  EXPECT_EQ(counted("into", 2), keys.size());
}

TEST_F(Transfers, PiecesWhoseReplyIsLostBeforeASplitCountOnce) {
  const std::string file = file_of(filled(filter::Type::counting, 40));
  import("from", file);
  import("into", file);
  // The first is split after it has taken its piece, and the second before.
  int calls = 0;
  const auto last_of = [](const Request& request) {
    return std::get<request::MergePieces>(request).batch.loads.back().piece.partition;
  };
  before = [&](const Request& request) {
    if (std::holds_alternative<request::MergePieces>(request) && ++calls == 2)
      split("into", last_of(request));
  };
  loses_reply = [&](const Request& request) {
    if (!std::holds_alternative<request::MergePieces>(request) || calls > 1) return false;
    split("into", last_of(request));
    return true;
  };
  ASSERT_TRUE(merge());
  EXPECT_EQ(descriptor_of("into").splits.size(), 2);
  EXPECT_EQ(counted("into", 2), keys.size());
}

TEST_F(Transfers, ARepeatWithAKeyCountsOnceAfterTheTargetHasSplit) {
  const std::string file = file_of(filled(filter::Type::counting));
  import("from", file);
  import("into", file);
  const RetryId id = RequestId{1, 2};
  at<request::MergePieces>(3, [&] { split("into", 0); });
  ASSERT_TRUE(merge(id));
  split("into", 2);
  ASSERT_TRUE(merge(id));
  EXPECT_EQ(counted("into", 2), keys.size());
  ASSERT_TRUE(merge(RequestId{3, 4}));
  EXPECT_EQ(counted("into", 3), keys.size());
}

TEST_F(Transfers, ARepeatWithAKeyGoesOnWhereItStoppedHoweverBothHaveSplit) {
  std::uint64_t round = 0;
  for (const filter::Layout layout : {filter::Layout::hashes, filter::Layout::fingerprints}) {
    filter::Filter source{{.capacity = 1'000'000'000,
                           .error_rate = 1e-6,
                           .type = filter::Type::counting,
                           .partitions = 1,
                           .layout = layout}};
    source.add(views);
    const std::string from = fmt::format("from{}", ++round);
    const std::string into = fmt::format("into{}", round);
    import(from, file_of(source));
    import(into, file_of(source));
    const auto repeat = [&] {
      return cluster.await<Result<Description>>(
          [&](auto done) { router.merges().run(into, from, writer(router, RequestId{1, round}), done); });
    };
    int calls = 0;
    loses_reply = [&](const Request& request) {
      return std::holds_alternative<request::MergePieces>(request) && ++calls >= 3;
    };
    ASSERT_FALSE(repeat());
    loses_reply = [](const Request&) { return false; };
    ASSERT_GT(counted(into, 1), 0);
    ASSERT_GT(counted(into, 2), 0);
    for (const std::uint32_t parent : {0U, 1U, 4U}) {
      split(from, parent);
      if (parent < 4) split(into, parent);
      ASSERT_TRUE(repeat());
      EXPECT_EQ(counted(into, 2), keys.size());
    }
  }
}

TEST_F(Transfers, AUnionThatIsTooLargeChangesNothingThoughTheMapsDiffer) {
  filter::Filter into{{.capacity = 300'000, .grow = false, .partitions = 1, .seed = 7}};
  filter::Filter from = filter::Filter::like(into);
  for (int key = 0; key < 400'000; ++key) (key % 2 == 0 ? into : from).add(std::to_string(key));
  import("into", file_of(into));
  import("from", FileParts{file_of(from)}.split({0, 1}).bytes());
  const LogIndex imported = entries();
  EXPECT_TRUE(failed_with(merge(), ErrorCode::filter_full));
  EXPECT_EQ(entries(), imported);
}

}  // namespace
}  // namespace bloomery::test
