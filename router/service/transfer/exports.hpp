#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <string>

#include "common/filter/core/export_file.hpp"
#include "router/service/catalog/catalog_requests.hpp"
#include "router/service/transfer/place_reader.hpp"

namespace bloomery {

// A filter on its way into an export file. It holds every key that was acknowledged before it began.
// The file has the partitions that the filter had then, however they split meanwhile.
class Export : public std::enable_shared_from_this<Export> {
 public:
  // `filter` has a revision. While the cluster's version is 1, so is the file's.
  Export(const TransferTools& tools, const Description& filter, filter::FileFormat format, Access access);

  [[nodiscard]] const Descriptor& descriptor() const { return *filter_; }
  [[nodiscard]] const filter::ExportHeader& header() const { return header_; }

  // Two exports of a filter have the same one only if nothing changed between their beginnings.
  [[nodiscard]] std::uint64_t revision() const { return revision_; }

  // The file's next bytes, or none after its last. One call at a time, and none after an error.
  void read(const Done<std::string>& done);

 private:
  enum class Stage : std::uint8_t { header, pieces, ended };

  // Whether one partition could have its layers and those of the earlier pieces of its place.
  [[nodiscard]] bool agrees(const filter::Piece& piece);
  [[nodiscard]] std::string write(filter::Piece piece);

  const Clock& clock_;
  SharedDescriptor filter_;
  PlaceReader reader_;
  filter::ExportHeader header_;
  Instant began_;
  std::uint64_t revision_ = 0;
  std::unique_ptr<filter::FileWriter> writer_;
  Stage stage_ = Stage::header;
  std::uint32_t place_ = 0;                                // of the latest piece
  std::map<std::uint32_t, filter::LayerGeometry> layers_;  // of that place, by number
};

class Exports {
 public:
  Exports(const TransferTools& tools, CatalogRequests& catalog, std::mt19937_64& random)
      : tools_(tools), catalog_(catalog), random_(random) {}

  void begin(const FilterTarget& target, filter::FileFormat format, const RequestContext& context,
             const Done<std::shared_ptr<Export>>& done);

 private:
  TransferTools tools_;
  CatalogRequests& catalog_;
  std::mt19937_64& random_;
};

}  // namespace bloomery
