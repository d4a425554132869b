// The file of Guava's BloomFilter.writeTo, described in docs/filter-files.md.

#include <algorithm>
#include <bit>
#include <climits>
#include <cmath>
#include <cstring>
#include <utility>

#include "common/filter/core/expect.hpp"
#include "common/filter/kinds/table.hpp"

namespace bloomery::filter {
namespace {

constexpr std::size_t guava_header_bytes = 6;
constexpr unsigned char murmur128_mitz_64 = 1;
constexpr std::size_t guava_piece_pages = 16;

// Guava's words are big-endian. Returns how many bits they have set.
std::uint64_t swap_words(std::span<char> words) {
  std::uint64_t set_bits = 0;
  for (std::size_t at = 0; at < words.size(); at += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    std::memcpy(&word, &words[at], sizeof word);
    word = __builtin_bswap64(word);
    std::memcpy(&words[at], &word, sizeof word);
    set_bits += static_cast<unsigned>(std::popcount(word));
  }
  return set_bits;
}

std::optional<FileReader::Fault> not_guava(std::string_view start) {
  if (start.empty() || start.front() == murmur128_mitz_64) return std::nullopt;
  const auto fault = [](const char* message) { return FileReader::Fault{message}; };
  if (auto known = compressed(start)) return known;
  if (start.substr(1).starts_with("BLMRY"))
    return fault("the file is a Bloomery export, and not in Guava's format");
  if (start.starts_with("\xac\xed"))
    return fault("the file is a serialized Java object; save it with writeTo");
  if (start.front() == 0) {
    return fault("the file has Guava's old strategy MURMUR128_MITZ_32; only MURMUR128_MITZ_64 is supported");
  }
  return fault("the file is not one that Guava's BloomFilter.writeTo wrote");
}

// For a classic filter only. Each call gives as many bytes as its pages, and the pages left out before them.
class GuavaWriter final : public FileWriter {
  std::string begin(const ExportHeader& header) override {
    const LayerGeometry& layer = header.first_layer;
    expect(layer.kind_id == KindId::classic && layer.valid(), "a classic filter");
    size_ = layer.bytes();
    std::string bytes{static_cast<char>(murmur128_mitz_64), static_cast<char>(layer.blocks_per_key)};
    for (int shift = 24; shift >= 0; shift -= CHAR_BIT) bytes += static_cast<char>(layer.blocks >> shift);
    return bytes;
  }

  std::string write(const Piece& piece) override {
    std::string bytes;
    for (const Page& page : piece.pages) {
      const std::uint64_t start = page.id.page * page_bytes;
      expect(start >= written_ && start + page.bytes.size() <= size_, "the filter's pages, in order");
      bytes.append(start - written_, '\0');
      bytes += page.bytes;
      written_ = start + page.bytes.size();
    }
    swap_words(bytes);
    return bytes;
  }

  std::string end() override {
    std::string zeros(size_ - std::exchange(written_, size_), '\0');
    return zeros;
  }

  std::uint64_t size_ = 0;  // of the words, as is the next
  std::uint64_t written_ = 0;
};

// Gives a classic filter, which may be full already. The file has no checksum: only its length is checked.
class GuavaReader final : public FileReader {
  [[nodiscard]] std::optional<Fault> shortfall() const override {
    if (layer_ && next_page_ == layer_->pages()) return std::nullopt;
    if (!layer_) {
      if (buffer_.empty()) return Fault{"the file is empty"};
      return not_guava(buffer_).value_or(Fault{"the file is cut short: it ends within its header"});
    }
    return Fault{"the file is cut short: it ends after " +
                 std::to_string(guava_header_bytes + next_page_ * page_bytes + buffer_.size()) +
                 " bytes, and its header calls for " + std::to_string(guava_header_bytes + layer_->bytes())};
  }

  Item advance(std::string_view& input) override {
    if (layer_ && next_page_ == layer_->pages()) {
      return Fault{"more bytes follow the " + std::to_string(guava_header_bytes + layer_->bytes()) +
                   " that the file's header calls for"};
    }
    const std::size_t wanted =
        layer_ ? std::min<std::uint64_t>(page_bytes, layer_->bytes() - next_page_ * page_bytes)
               : guava_header_bytes;
    if (!fill(buffer_, wanted, input)) return Hungry{};
    return layer_ ? take_page() : take_header();
  }

  Item take_header() {
    const std::string header = std::exchange(buffer_, {});
    if (auto fault = not_guava(header)) return *std::move(fault);
    LayerGeometry layer{.capacity = max_capacity,
                        .blocks_per_key = static_cast<unsigned char>(header[1]),
                        .kind_id = KindId::classic};
    for (const char byte : header.substr(2))
      layer.blocks = layer.blocks * 256 + static_cast<unsigned char>(byte);
    if (!layer.valid()) return Fault{"the file is corrupt: no Guava filter has the sizes in its header"};
    layer_ = layer;

    // A small filter with many hashes never had the rate that its hashes are the best choice for.
    const double rate = std::max({std::exp2(-static_cast<double>(layer.hashes())), min_error_rate,
                                  estimated_error_rate(layer, layer.limit())});
    return ExportHeader{.goal = {.capacity = layer.limit(),
                                 .error_rate = std::min(rate, 0.5),
                                 .grow = false,
                                 .partitions = 1,
                                 .kind_id = KindId::classic},
                        .first_layer = layer};
  }

  Item take_page() {
    std::string page = std::exchange(buffer_, {});
    const std::uint64_t set_here = swap_words(page);
    set_bits_ += set_here;
    if (set_here > 0) pages_.push_back({{.page = next_page_}, std::move(page)});
    const bool last = ++next_page_ == layer_->pages();
    if (pages_.empty() || (pages_.size() < guava_piece_pages && !last)) return Hungry{};

    const auto bits = static_cast<double>(layer_->bytes() * CHAR_BIT);
    const double clear = std::max(1.0, bits - static_cast<double>(set_bits_));
    const auto keys =
        static_cast<std::uint64_t>(std::llround(bits * std::log(bits / clear) / layer_->hashes()));
    return Piece{.layers = {{*layer_, std::min(keys, max_capacity / 2)}}, .pages = std::exchange(pages_, {})};
  }

  std::optional<LayerGeometry> layer_;  // once the header is read
  std::string buffer_;                  // part of the header, or of a page
  std::uint32_t next_page_ = 0;
  std::uint64_t set_bits_ = 0;
  std::vector<Page> pages_;  // of the next piece
};

}  // namespace

std::unique_ptr<FileWriter> make_guava_writer() { return std::make_unique<GuavaWriter>(); }
std::unique_ptr<FileReader> make_guava_reader() { return std::make_unique<GuavaReader>(); }

}  // namespace bloomery::filter
