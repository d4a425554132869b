#include "node/serving/dispatcher.hpp"

#include <utility>

#include "common/base/invariant.hpp"
#include "node/serving/admission.hpp"
#include "node/shard/partitions/measurement.hpp"

namespace bloomery::node {
namespace {

// The `need` of a write that has found its name locked. It must get its turn between two splits.
struct SplitHolder {
  SplitPlanner& splits;

  void name(const std::string& name) const { splits.hold(name); }
  void name_to_drop(const std::string& name) const { splits.hold(name); }
  static void filter(FilterId /*id*/, Use /*use*/) {}
  static void earlier_reply(const Ticket& /*ticket*/, Hashes /*hashes*/, PartitionId /*id*/) {}
};

}  // namespace

// The `leader` of one call's `serve`. common/protocol/operation.hpp has the contract.
class Dispatcher::Context {
 public:
  Context(Dispatcher& owner, PendingCall& pending) : owner_(owner), shard_(owner.shard_), pending_(pending) {}

  [[nodiscard]] const ShardState& shard() const { return shard_.state(); }
  [[nodiscard]] ShardTime now() const { return owner_.leader_.time(); }
  [[nodiscard]] const Ticket& ticket() const { return pending_.call.ticket; }
  void keep_alive(FilterId import) { owner_.intents_.keep_alive(import); }

  [[nodiscard]] SplitPlanner& splits() { return owner_.splits_; }
  [[nodiscard]] bool is_oversized(PartitionId id) { return gauge_.is_oversized(id); }
  [[nodiscard]] std::vector<const Partition*> ready_partitions(const FilterShares& keys) {
    return node::ready_partitions(shard_, keys);
  }

  void note_scanned(FilterId filter) { shard_.state().partitions().note_scanned(filter); }

  Outcome divide(const request::Divide& order) {
    owner_.divider_.divide(order, reply_later());
    return std::nullopt;
  }

  void place(Descriptor& filter) {
    filter.id = shard_.context.random_id();
    filter.first_shard = shard_.id;
  }

  template <class Logged>
  Outcome propose(Logged command) {
    static_assert(std::is_constructible_v<Command, Logged>, "add its logged form to the table Command");
    owner_.proposer_.propose(std::move(command), reply_later());
    return std::nullopt;
  }

  Outcome propose(Command command, std::uint64_t bytes, const Descriptor& created) {
    return propose(std::move(command), bytes, Extent::of(created));
  }
  Outcome propose(Command command, std::uint64_t bytes, PartitionId growing) {
    return propose(std::move(command), bytes, growing, bytes);
  }
  Outcome propose(Command command, std::uint64_t bytes, PartitionId growing, std::uint64_t its_bytes) {
    return propose(std::move(command), bytes, extent_of(shard_, growing, its_bytes));
  }

  template <class Op>
  Outcome propose_keys(const Op& request) {
    if (auto refusal = lack_of_space(shard_, owner_.leader_)) return refusal;
    KeyWrite<Op> write{ticket(), {pending_.call.request, &request.keys}};
    if constexpr (std::is_same_v<Op, request::Add>) {
      owner_.adder_.add(write, reply_later());
      return std::nullopt;
    }
    return propose(std::move(write));
  }

  Outcome propose_shares() {
    if (auto refusal = lack_of_space(shard_, owner_.leader_)) return refusal;
    const Duration time_left = ticket().deadline - now();
    owner_.many_adder_.add(std::move(pending_), time_left);
    return std::nullopt;
  }

  Outcome propose_claim(const request::Claim& request) {
    if (auto refusal = lack_of_space(shard_, owner_.leader_)) return refusal;
    Result<MemoryBudget::Charge> room = room_for_claims(shard_, request.keys);
    if (!room) return room.error();
    const command::Claim claim{ticket().deadline, {pending_.call.request, &request.keys}};
    owner_.proposer_.propose(claim,
                             [room = std::make_shared<MemoryBudget::Charge>(*std::move(room)),
                              reply = reply_later()](Response response) { reply(std::move(response)); });
    return std::nullopt;
  }

  template <class Op>
  Outcome read_catalog(const Op& request) {
    if (shard().catalog().all_resident() || request.limit == 0)
      return request.answer(shard().catalog(), StoredPage{});
    constexpr std::size_t most_reads = 16;
    if (owner_.reads_.size() >= most_reads) return response::Busy{};
    Op page = request;
    if constexpr (std::is_same_v<Op, request::List>) {
      page.limit += overread(shard().catalog(), request);
    } else {
      page.limit += overread(shard().catalog());
    }
    const std::uint64_t serial = shard_.context.submit(shard_.id, job::ReadCatalog{std::move(page)});
    auto answer = [request](const Catalog& catalog, const StoredPage& stored) {
      return request.answer(catalog, stored);
    };
    owner_.reads_.emplace(serial, CatalogRead{std::move(pending_), std::move(answer)});
    return std::nullopt;
  }

  // What is cold now is stored as it is, and reads and writes of the checkpoint finish in the order given.
  template <class Op>
  Outcome measure_anywhere(const Op& request) {
    const PartitionTable& table = shard().partitions();
    response::Measurements all;
    job::MeasureCold read{.now = now()};
    std::vector<std::size_t> cold;
    for (const request::Measure& one : request.measures()) {
      if (!table.knows(one.filter.id)) {
        cold.push_back(all.each.size());
        read.filters.push_back(one);
      }
      all.each.push_back(table.knows(one.filter.id) ? measure(table, one, read.now)
                                                    : response::Measurement{});
    }
    if (cold.empty()) return request.answer(std::move(all));
    constexpr std::size_t most_header_reads = 256;
    if (owner_.header_reads_.size() >= most_header_reads) return response::Busy{};
    auto answer = [request, all = std::move(all),
                   cold = std::move(cold)](response::Measurements found) mutable {
      for (std::size_t at = 0; at < cold.size(); ++at) all.each[cold[at]] = std::move(found.each[at]);
      return request.answer(std::move(all));
    };
    owner_.header_reads_.emplace(shard_.context.submit(shard_.id, std::move(read)),
                                 HeaderRead{std::move(pending_), std::move(answer)});
    return std::nullopt;
  }

 private:
  Outcome propose(Command command, std::uint64_t bytes, const Extent& filter) {
    if (auto refusal = lack_of_space(shard_, owner_.leader_)) return refusal;
    owner_.proposer_.propose_with_memory(std::move(command), bytes, filter, timing::room_wait, reply_later());
    return std::nullopt;
  }
  Proposer::Then reply_later() { return owner_.replier_.later(pending_); }

  Dispatcher& owner_;
  HostedShard& shard_;
  PendingCall& pending_;
  SplitGauge gauge_{shard_};
};

void Dispatcher::run(PendingCall& pending) {
  Context leader{*this, pending};
  const auto serve = [&leader]<class Op>(const Op& op) -> Outcome {
    if constexpr (Op::traits.answered_by == request::leader_only) return op.serve(leader);
    INVARIANT(!"the ReplicaService answers this");
  };
  Outcome outcome = std::visit(serve, *pending.call.request);
  if (!outcome) return;
  if (std::holds_alternative<response::Busy>(*outcome) && traits_of(*pending.call.request).is_write()) {
    SplitHolder holder{splits_};
    std::visit([&holder](const auto& op) { op.needs(holder); }, *pending.call.request);
  }
  replier_.send_if_leased(pending, *std::move(outcome));
}

void Dispatcher::on_catalog_read(std::uint64_t serial, const StoredPage& stored) {
  if (auto read = reads_.extract(serial))
    replier_.send_if_leased(read.mapped().pending, read.mapped().answer(shard_.state().catalog(), stored));
}

void Dispatcher::on_measured(std::uint64_t serial, Result<response::Measurements> cold) {
  auto read = header_reads_.extract(serial);
  if (!read) return;
  auto& [pending, answer] = read.mapped();
  replier_.send_if_leased(pending, cold ? answer(*std::move(cold)) : Response{cold.error()});
}

void Dispatcher::abandon() {
  for (auto& [serial, read] : std::exchange(header_reads_, {}))
    replier_.send(read.pending, response::NotLeader{shard_.record()});
  for (auto& [serial, read] : std::exchange(reads_, {}))
    replier_.send(read.pending, response::NotLeader{shard_.record()});
}

}  // namespace bloomery::node
