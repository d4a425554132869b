#include <algorithm>
#include <istream>
#include <ostream>

#include "common/filter/core/file_version.hpp"
#include "common/filter/library/filter_state.hpp"
#include "common/filter/library/loaded_file.hpp"

namespace bloomery::filter {

LoadedFile LoadedFile::read(std::istream& in, FileFormat format) {
  require(!in.fail(), FilterError::Code::stream_failed, "the file cannot be read");
  VersionedReader reader{format};
  ExportHeader header;
  std::unique_ptr<Filter::State> state;
  std::uint64_t file_bytes = 0;
  const FileTime now = file_time_now();
  FileTime ages_at = FileTime::max();
  std::string buffer(std::size_t{1} << 16, '\0');
  while (in) {
    try {
      in.read(buffer.data(), static_cast<std::streamsize>(buffer.size()));
    } catch (const std::ios_base::failure&) {
      // A stream that was told to throw does so at its end as well. Its state tells which it was.
    }
    require(!in.bad(), FilterError::Code::stream_failed, "the file cannot be read");
    file_bytes += static_cast<std::uint64_t>(in.gcount());
    for (std::string_view input{buffer.data(), static_cast<std::size_t>(in.gcount())}; !input.empty();) {
      FileReader::Item item = reader.read(input);
      if (const auto* fault = std::get_if<FileReader::Fault>(&item)) {
        throw FilterError{FilterError::Code::bad_file, fault->message};
      }
      if (auto* found = std::get_if<ExportHeader>(&item)) {
        header = *found;
        found->exported_at.reset();
        state = std::make_unique<Filter::State>(*found);
      }
      auto* piece = std::get_if<Piece>(&item);
      if (piece == nullptr || !age_piece(*piece, header.goal, header.first_layer, age_of(header, now)))
        continue;
      if (piece->rotates_in.count() > 0) ages_at = std::min(ages_at, now + piece->rotates_in);
      state->header.mixed_generations |= !all_begin_with(piece->layers, header.first_layer);
      // It has one window and one rate, which must be true of every generation.
      if (Goal& goal = state->header.goal;
          piece->earlier && piece->earlier->generations_in(piece->layers) > 0) {
        goal.window_seconds = std::max(goal.window_seconds, piece->earlier->window_in(piece->layers));
        goal.error_rate = std::max(goal.error_rate, piece->earlier->error_rate);
      }
      state->partitions[piece->partition]->load(*piece);
    }
  }
  if (const auto fault = reader.finish()) throw FilterError{FilterError::Code::bad_file, fault->message};
  return {Filter{std::move(state)}, std::move(header), reader.version(), file_bytes, ages_at};
}

Filter Filter::read(std::istream& in, FileFormat format) { return LoadedFile::read(in, format).filter; }

void Filter::write(std::ostream& out, FileFormat format) const {
  if (format == FileFormat::guava) state_->need(Capability::guava, "be written in Guava's format");
  const std::unique_ptr<FileWriter> writer = make_writer(format);
  const auto put = [&](const std::string& bytes) {
    out.write(bytes.data(), static_cast<std::streamsize>(bytes.size())).flush();
    require(!out.fail(), FilterError::Code::stream_failed, "the file cannot be written");
  };
  put(writer->begin(state_->header));
  for (const std::uint32_t number : state_->numbers) {
    state_->partitions[number]->for_each_piece([&](Piece& piece) {
      piece.partition = number;
      put(writer->write(piece));
    });
  }
  put(writer->end());
}

}  // namespace bloomery::filter
