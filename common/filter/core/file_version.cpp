#include "common/filter/core/file_version.hpp"

#include <xxhash.h>

namespace bloomery::filter {

std::string version_text(std::uint64_t version) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text(2 * sizeof version, '0');
  for (auto digit = text.rbegin(); digit != text.rend(); ++digit, version /= digits.size())
    *digit = digits[version % digits.size()];
  return text;
}

struct VersionHasher::State {
  State() { XXH3_64bits_reset(&hash); }
  void update(std::string_view bytes) { XXH3_64bits_update(&hash, bytes.data(), bytes.size()); }

  XXH3_state_t hash{};
};

VersionHasher::VersionHasher() : state_(std::make_unique<State>()) {}
VersionHasher::~VersionHasher() = default;

void VersionHasher::take(std::string_view bytes) {
  if (!untimed_) state_->update(bytes);
}

void VersionHasher::take(const ExportHeader& header) {
  if (!header.exported_at) return;
  ExportHeader without = header;
  without.exported_at.reset();
  *state_ = State{};
  state_->update(untimed_.emplace().begin(without));
}

void VersionHasher::take(const Piece& piece) {
  if (untimed_) state_->update(untimed_->write(piece));
}

std::uint64_t VersionHasher::version() const {
  State whole = *state_;
  if (untimed_) whole.update(ExportWriter{*untimed_}.end());
  return XXH3_64bits_digest(&whole.hash);
}

std::string VersionedWriter::begin(const ExportHeader& header) {
  std::string bytes = writer_->begin(header);
  hasher_.take(bytes);
  hasher_.take(header);
  return bytes;
}

std::string VersionedWriter::write(const Piece& piece) {
  std::string bytes = writer_->write(piece);
  hasher_.take(bytes);
  hasher_.take(piece);
  return bytes;
}

std::string VersionedWriter::end() {
  std::string bytes = writer_->end();
  hasher_.take(bytes);
  return bytes;
}

FileReader::Item VersionedReader::read(std::string_view& input) {
  const std::string_view offered = input;
  FileReader::Item item = reader_->read(input);
  hasher_.take(offered.substr(0, offered.size() - input.size()));
  if (const auto* header = std::get_if<ExportHeader>(&item)) {
    hasher_.take(*header);
    exported_at_ = header->exported_at;
  }
  if (const auto* piece = std::get_if<Piece>(&item)) {
    hasher_.take(*piece);
    // A time of export may be any number, so the sum could overflow.
    if (exported_at_ && piece->rotates_in.count() > 0 && *exported_at_ < first_rotation_ - piece->rotates_in)
      first_rotation_ = *exported_at_ + piece->rotates_in;
  }
  return item;
}

bool VersionedReader::skim(std::string_view input) {
  while (!input.empty()) {
    if (std::holds_alternative<FileReader::Fault>(read(input))) return false;
  }
  return true;
}

}  // namespace bloomery::filter
