#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "common/filter/core/file_version.hpp"
#include "router/service/catalog/catalog_requests.hpp"
#include "router/service/transfer/file_versions.hpp"
#include "router/service/transfer/place_reader.hpp"

namespace bloomery {

// Of a file that is begun `now`, in a cluster of this version.
[[nodiscard]] filter::ExportHeader export_header(const Descriptor& filter, ProtocolVersion version,
                                                 UnixTime now);

// Makes the time of a piece's rotation count from the header's, which was `elapsed` ago.
void count_from_export(filter::Piece& piece, const filter::ExportHeader& header, Duration elapsed);

// A filter on its way into an export file. It holds every key that was acknowledged before it began.
// The file has the partitions that the filter had then, however they split meanwhile.
class Export : public std::enable_shared_from_this<Export> {
 public:
  // `filter` has a revision. While the cluster's version is 1, so is the file's.
  Export(const TransferTools& tools, FileVersions& versions, const Description& filter,
         filter::FileFormat format, const Access& access);

  // As Exports::take_over().
  Export(const TransferTools& tools, FileVersions& versions, Export& idle);

  [[nodiscard]] const Descriptor& descriptor() const { return *filter_; }
  [[nodiscard]] const filter::ExportHeader& header() const { return header_; }
  [[nodiscard]] filter::FileFormat format() const { return format_; }

  // Two exports of a filter have the same one only if nothing changed between their beginnings.
  [[nodiscard]] std::uint64_t revision() const { return revision_; }

  // The file's next bytes, or none after its last. One call at a time, and none after an error.
  void read(const Done<std::string>& done);

  // In place of read(), for a caller that writes the header and the pieces itself: the next ones, perhaps
  // none, for as long as it has_pieces(). One call at a time, and none after an error.
  [[nodiscard]] bool has_pieces() const { return !reader_.ended(); }
  void read_pieces(const Done<std::vector<filter::Piece>>& done);

 private:
  enum class Stage : std::uint8_t { header, pieces, ended };

  // Whether one partition could have its layers and those of the earlier pieces of its place.
  [[nodiscard]] bool agrees(const filter::Piece& piece);

  const Clock& clock_;
  FileVersions& versions_;
  SharedDescriptor filter_;
  PlaceReader reader_;
  filter::ExportHeader header_;
  Instant began_;
  std::uint64_t revision_ = 0;
  filter::FileFormat format_;
  std::unique_ptr<filter::VersionedWriter> writer_;
  Stage stage_ = Stage::header;
  std::uint32_t place_ = 0;                                // of the latest piece
  std::map<std::uint32_t, filter::LayerGeometry> layers_;  // of that place, by number
};

// An export that is yet to be read, and the version that its file would have, if that could be found.
struct VersionedExport {
  std::shared_ptr<Export> source;
  std::optional<std::uint64_t> version;
};

class Exports {
 public:
  Exports(const TransferTools& tools, CatalogRequests& catalog, std::mt19937_64& random)
      : tools_(tools), catalog_(catalog), random_(random), versions_(tools.shards.clock()) {}

  void begin(const FilterTarget& target, filter::FileFormat format, const RequestContext& context,
             const Done<std::shared_ptr<Export>>& done);

  // For a client that may have the file already.
  void begin_with_version(const FilterTarget& target, filter::FileFormat format,
                          const RequestContext& context, const Done<VersionedExport>& done);

  // Goes on with an export that no call is reading, and which may be another event loop's. That one is then
  // unusable.
  [[nodiscard]] std::shared_ptr<Export> take_over(Export& idle) {
    return std::make_shared<Export>(tools_, versions_, idle);
  }

 private:
  // With a revision. Fails unless the filter can be exported so.
  void describe(const FilterTarget& target, filter::FileFormat format, const RequestContext& context,
                const Done<Description>& done);

  TransferTools tools_;
  CatalogRequests& catalog_;
  std::mt19937_64& random_;
  FileVersions versions_;
};

}  // namespace bloomery
