#include "cli/migrate/redis/dump.hpp"

#include <algorithm>
#include <utility>

namespace bloomery::migrate {
namespace {

constexpr std::uint64_t sample_bytes = 64 * limits::kib;

// Redis's limit for a string. Today's RedisBloom sends 16 MiB at most.
constexpr std::uint64_t most_chunk_bytes = 512 * limits::mib;

void queue_header(RedisLink& link, const std::string& name) { link.queue({"BF.SCANDUMP", name, "0"}); }

void queue_chunk(RedisLink& link, const std::string& name, std::uint64_t offset) {
  link.queue({"BF.SCANDUMP", name, std::to_string(offset + 1)});
}

bool is_chunk_at(const Reply& reply, std::uint64_t offset) {
  const std::size_t size = reply[1].text.size();
  return size > 0 && std::cmp_equal(reply[0].number, offset + 1 + size);
}

tl::unexpected<Error> gone() { return fail(ErrorCode::filter_not_found, "it is no longer in the source"); }

tl::unexpected<Error> refusal_of_dump(const RedisLink& link, const Reply& reply) {
  if (reply.is_error("ERR not found") || reply.is_error("WRONGTYPE")) return gone();
  return fail(link.error_for("BF.SCANDUMP", reply));
}

Result<filter::DumpHeader> receive_header(RedisLink& link) {
  const Reply reply = link.receive();
  if (reply[0].number != 1) return refusal_of_dump(link, reply);
  auto header = filter::read_dump_header(reply[1].text);
  if (const auto* fault = std::get_if<filter::FileReader::Fault>(&header))
    return fail(ErrorCode::invalid_request, "{}", fault->message);
  return std::get<filter::DumpHeader>(std::move(header));
}

// Whether adds can lead from the one to the other. Every add that sets a bit raises a count.
bool can_grow_into(const filter::DumpHeader& before, const filter::DumpHeader& now) {
  return before.filter.goal == now.filter.goal && before.layers.size() <= now.layers.size() &&
         std::equal(before.layers.begin(), before.layers.end(), now.layers.begin(),
                    [](const filter::LayerState& then, const filter::LayerState& later) {
                      return then.geometry == later.geometry && then.count <= later.count;
                    });
}

}  // namespace

std::vector<Result<Dump>> Dump::open(RedisLink& link, std::span<const std::string> names) {
  for (const std::string& name : names) queue_header(link, name);
  std::vector<Result<Dump>> dumps;
  for (const std::string& name : names) {
    dumps.push_back(receive_header(link).map(
        [&](filter::DumpHeader header) { return Dump{link, name, std::move(header)}; }));
  }
  return dumps;
}

void Dump::read_whole(RedisLink& link, std::span<Dump> dumps) {
  for (const Dump& dump : dumps) {
    queue_header(link, dump.name_);
    for (std::size_t layer = 0; layer < dump.header_.layers.size(); ++layer)
      queue_chunk(link, dump.name_, dump.start_of(layer));
    link.queue({"PTTL", dump.name_});
    queue_header(link, dump.name_);
  }
  for (Dump& dump : dumps) {
    const Result<filter::DumpHeader> before = receive_header(link);
    std::string bytes;
    bool whole = true;
    for (const filter::LayerState& layer : dump.header_.layers) {
      const Reply chunk = link.receive();
      whole = whole && is_chunk_at(chunk, bytes.size()) && chunk[1].text.size() == layer.geometry.bytes();
      if (whole) bytes += chunk[1].text;
    }
    whole = dump.take_expiry(link.receive()) && whole;
    Result<filter::DumpHeader> after = receive_header(link);
    if (!whole || !before || !after || before->layers != after->layers ||
        after->layers.size() != dump.header_.layers.size() || !can_grow_into(dump.header_, *after))
      continue;
    dump.header_ = *std::move(after);
    dump.bytes_ = std::move(bytes);
    dump.whole_ = true;
  }
}

Result<void> Dump::begin() {
  grew_ = replaced_ = false;
  bytes_ = {};
  Result<filter::DumpHeader> header = fetch_header();
  if (!header) return fail(header.error());
  header_ = *std::move(header);
  return fetch_sample().map([this](std::string sample) { sample_ = std::move(sample); });
}

Result<std::string_view> Dump::read(std::uint32_t layer, std::uint64_t offset) {
  const std::uint64_t from = start_of(layer) + offset;
  const std::uint64_t end = start_of(layer + 1);
  if (from < bytes_from_ || from >= bytes_from_ + bytes_.size()) {
    std::string{}.swap(bytes_);
    Result<std::string> bytes = fetch(from, end);
    if (!bytes) return fail(bytes.error());
    bytes_ = *std::move(bytes);
    bytes_from_ = from;
  }
  return std::string_view{bytes_}.substr(from - bytes_from_, end - from);
}

Result<void> Dump::refresh() {
  if (whole_) return {};
  // Another filter of the same size may have taken the name, and only its bits would tell.
  const Result<std::string> sample = fetch_sample();
  if (!sample) return fail(sample.error());
  Result<filter::DumpHeader> header = fetch_header();
  if (!header) return fail(header.error());
  if (!filter::has_all_bits(*sample, sample_) || !can_grow_into(header_, *header)) return replaced();
  grew_ = grew_ || header->layers != header_.layers;
  header_ = *std::move(header);
  return {};
}

std::uint64_t Dump::start_of(std::size_t layer) const {
  std::uint64_t start = 0;
  for (const filter::LayerState& earlier : std::span{header_.layers}.first(layer))
    start += earlier.geometry.bytes();
  return start;
}

Result<std::string> Dump::fetch(std::uint64_t from, std::uint64_t end) {
  const std::uint64_t left = end - from;
  std::string bytes;
  while (bytes.size() < std::min<std::uint64_t>(left, filter::page_bytes)) {
    queue_chunk(*link_, name_, from + bytes.size());
    Reply chunk = link_->receive(RedisLink::usual_reply_bytes + std::min(left, most_chunk_bytes));
    if (chunk[0].kind != Reply::Kind::number) return refusal_of_dump(*link_, chunk);
    if (!is_chunk_at(chunk, from + bytes.size()) || chunk[1].text.size() > left - bytes.size())
      return replaced();
    bytes = bytes.empty() ? std::move(chunk.items[1].text) : bytes + chunk[1].text;
  }
  if (bytes.size() < left) bytes.resize(bytes.size() - bytes.size() % filter::page_bytes);
  return bytes;
}

// From the end of the first layer, as a chunk goes on to its layer's end.
Result<std::string> Dump::fetch_sample() {
  const std::uint64_t end = start_of(1);
  const std::uint64_t size = std::min(end, sample_bytes);
  std::string sample;
  while (sample.size() < size) {
    const Result<std::string> more = fetch(end - size + sample.size(), end);
    if (!more) return fail(more.error());
    sample += *more;
  }
  return sample;
}

Result<filter::DumpHeader> Dump::fetch_header() {
  link_->queue({"PTTL", name_});
  queue_header(*link_, name_);
  const Result<void> timed = take_expiry(link_->receive());
  Result<filter::DumpHeader> header = receive_header(*link_);
  return timed ? std::move(header) : fail(timed.error());
}

Result<void> Dump::take_expiry(const Reply& pttl) {
  if (pttl.kind != Reply::Kind::number) return fail(link_->error_for("PTTL", pttl));
  if (pttl.number < -1) return gone();
  const std::chrono::milliseconds left{pttl.number};
  const bool expires = pttl.number >= 0 && left < limits::span - 24h;
  expires_at_ = expires ? std::optional{boot_clock().now() + left} : std::nullopt;
  return {};
}

tl::unexpected<Error> Dump::replaced() {
  replaced_ = true;
  return fail(ErrorCode::invalid_request, "another filter took its name in the source whenever it was read");
}

}  // namespace bloomery::migrate
