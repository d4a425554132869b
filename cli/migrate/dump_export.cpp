#include "cli/migrate/dump_export.hpp"

#include <algorithm>
#include <utility>

#include "common/base/invariant.hpp"

namespace bloomery::migrate {

Result<std::string_view> DumpExport::next() {
  if (ended_) return std::string_view{};
  if (!std::exchange(begun_, true)) return bytes_ = writer_.begin(dump_.header().filter);
  const std::optional<filter::DumpPlace> place = filter::place_in_dump(dump_.header().layers, offset_);
  ended_ = !place;
  if (!place) return bytes_ = writer_.end();
  const Result<filter::Piece> piece = next_piece(*place);
  if (!piece) return fail(piece.error());
  return bytes_ = writer_.write(*piece);
}

Result<filter::Piece> DumpExport::next_piece(const filter::DumpPlace place) {
  Result<std::string_view> bytes = dump_.read(place.layer, place.offset);
  if (!bytes) return fail(bytes.error());
  filter::DumpPlace end = place;
  filter::Piece piece = filter::next_dump_piece(dump_.header().layers, end, *bytes, filter::max_piece_pages);
  offset_ += end.offset - place.offset;
  if (dump_.is_whole()) return piece;

  // An import may pass over a piece that has no page, and with it the last counts. A page also keeps the
  // router from taking a long run of zeros for a stalled request.
  if (piece.pages.empty()) {
    piece.pages.push_back({{place.layer, static_cast<std::uint32_t>(place.offset / filter::page_bytes)},
                           std::string(std::min<std::uint64_t>(place.left, filter::page_bytes), '\0')});
  }
  if (offset_ < dump_.header().bytes()) return piece;
  if (const Result<void> refreshed = dump_.refresh(); !refreshed) return fail(refreshed.error());
  piece.layers = dump_.header().layers;
  return piece;
}

std::string export_file_of(Dump& dump) {
  INVARIANT(dump.is_whole());
  std::string file;
  for (DumpExport parts{dump};;) {
    const std::string_view part = parts.next().value();
    if (part.empty()) return file;
    file += part;
  }
}

}  // namespace bloomery::migrate
