#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "common/cluster/client/shard_client.hpp"
#include "common/filter/export_file.hpp"
#include "router/filter_service.hpp"

namespace bloomery {

// Reads one piece at a time from the leader of its shard. Shards keep nothing for it, so it goes on through a
// failover: bits are never cleared, and each read is under a lease (R10).
class PiecewiseExport final : public Export, public std::enable_shared_from_this<PiecewiseExport> {
 public:
  struct Pace {
    std::uint32_t shards = 0;
    std::uint32_t piece_pages = 0;
    Duration timeout{};  // for each piece
  };

  PiecewiseExport(const Clock& clock, ShardClient& client, Descriptor descriptor, Pace pace)
      : clock_(clock), client_(client), descriptor_(std::move(descriptor)), pace_(pace) {}

  [[nodiscard]] const Descriptor& descriptor() const override { return descriptor_; }
  void read(Done<std::string> done) override;

 private:
  enum class Stage : std::uint8_t { header, pieces, ended };

  void on_piece(Response response, Done<std::string> done);

  const Clock& clock_;
  ShardClient& client_;
  Descriptor descriptor_;
  Pace pace_;
  filter::ExportWriter writer_;
  Stage stage_ = Stage::header;
  std::uint32_t partition_ = 0;
  filter::PageId next_;
};

}  // namespace bloomery
