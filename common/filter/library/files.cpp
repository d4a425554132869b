#include <istream>
#include <ostream>

#include "common/filter/library/filter_state.hpp"

namespace bloomery::filter {

Filter Filter::read(std::istream& in, FileFormat format) {
  require(!in.fail(), FilterError::Code::stream_failed, "the file cannot be read");
  const std::unique_ptr<FileReader> reader = make_reader(format);
  std::unique_ptr<State> state;
  std::chrono::milliseconds age{};
  std::string buffer(std::size_t{1} << 16, '\0');
  while (in) {
    try {
      in.read(buffer.data(), static_cast<std::streamsize>(buffer.size()));
    } catch (const std::ios_base::failure&) {
      // A stream that was told to throw does so at its end as well. Its state tells which it was.
    }
    require(!in.bad(), FilterError::Code::stream_failed, "the file cannot be read");
    for (std::string_view input{buffer.data(), static_cast<std::size_t>(in.gcount())}; !input.empty();) {
      FileReader::Item item = reader->read(input);
      if (const auto* fault = std::get_if<FileReader::Fault>(&item)) {
        throw FilterError{FilterError::Code::bad_file, fault->message};
      }
      if (auto* header = std::get_if<ExportHeader>(&item)) {
        age = age_of(*header, std::chrono::floor<FileTime::duration>(std::chrono::system_clock::now()));
        header->exported_at.reset();
        state = std::make_unique<State>(*header);
      }
      if (auto* piece = std::get_if<Piece>(&item);
          piece != nullptr && age_piece(*piece, state->header.goal, age))
        state->partitions[piece->partition]->load(*piece);
    }
  }
  if (const auto fault = reader->finish()) throw FilterError{FilterError::Code::bad_file, fault->message};
  return Filter{std::move(state)};
}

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
