#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "common/cluster/client/shard_client.hpp"
#include "common/filter/core/export_file.hpp"
#include "router/service/filter_service.hpp"
#include "router/service/pace.hpp"

namespace bloomery {

// Reads one piece at a time from the leader of its shard. Shards keep nothing for it, so it goes on through a
// failover: a key keeps its bits while the filter holds it, and each read is under a lease (R10).
class PiecewiseExport final : public Export, public std::enable_shared_from_this<PiecewiseExport> {
 public:
  // `filter` has a revision. While the cluster's `version` is 1, so is the file's.
  PiecewiseExport(const Clock& clock, ShardClient& client, const Description& filter,
                  filter::FileFormat format, ProtocolVersion version, Pace pace);

  [[nodiscard]] const Descriptor& descriptor() const override { return descriptor_; }
  [[nodiscard]] const filter::ExportHeader& header() const override { return header_; }
  [[nodiscard]] std::uint64_t revision() const override { return revision_; }
  void read(Done<std::string> done) override;

 private:
  enum class Stage : std::uint8_t { header, pieces, ended };

  void on_piece(Response response, Done<std::string> done);

  const Clock& clock_;
  ShardClient& client_;
  Descriptor descriptor_;
  filter::ExportHeader header_;
  Instant began_;
  std::uint64_t revision_ = 0;
  Pace pace_;
  std::unique_ptr<filter::FileWriter> writer_;
  Stage stage_ = Stage::header;
  std::uint32_t partition_ = 0;
  filter::PageId next_;
};

}  // namespace bloomery
