#pragma once

#include <cstdint>
#include <memory>
#include <random>
#include <string>

#include "common/filter/core/export_file.hpp"
#include "router/service/catalog/catalog_requests.hpp"

namespace bloomery {

// A filter on its way into an export file. It holds every key that was acknowledged before it began.
//
// It reads one piece at a time from the leader of its shard. Shards keep nothing for it, so it goes on
// through a failover: a key keeps its bits while the filter holds it, and each read is under a lease (R10).
class Export : public std::enable_shared_from_this<Export> {
 public:
  // `filter` has a revision. While the cluster's version is 1, so is the file's.
  Export(ShardCalls& shards, const Description& filter, filter::FileFormat format, std::uint32_t piece_pages,
         Access access);

  [[nodiscard]] const Descriptor& descriptor() const { return descriptor_; }
  [[nodiscard]] const filter::ExportHeader& header() const { return header_; }

  // Two exports of a filter have the same one only if nothing changed between their beginnings.
  [[nodiscard]] std::uint64_t revision() const { return revision_; }

  // The file's next bytes, or none after its last. One call at a time, and none after an error.
  void read(const Done<std::string>& done);

 private:
  enum class Stage : std::uint8_t { header, pieces, ended };

  void on_piece(filter::Cut cut, const Done<std::string>& done);

  ShardCalls& shards_;
  Descriptor descriptor_;
  filter::ExportHeader header_;
  Instant began_;
  std::uint64_t revision_ = 0;
  std::uint32_t piece_pages_;
  Access access_;
  std::unique_ptr<filter::FileWriter> writer_;
  Stage stage_ = Stage::header;
  std::uint32_t partition_ = 0;
  filter::PageId next_;
};

class Exports {
 public:
  Exports(ShardCalls& shards, CatalogRequests& catalog, std::mt19937_64& random, std::uint32_t piece_pages)
      : shards_(shards), catalog_(catalog), random_(random), piece_pages_(piece_pages) {}

  void begin(const FilterTarget& target, filter::FileFormat format, const RequestContext& context,
             const Done<std::shared_ptr<Export>>& done);

 private:
  ShardCalls& shards_;
  CatalogRequests& catalog_;
  std::mt19937_64& random_;
  std::uint32_t piece_pages_;
};

}  // namespace bloomery
