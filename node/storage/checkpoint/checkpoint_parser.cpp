#include "node/storage/checkpoint/checkpoint_parser.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "common/base/quote.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "node/storage/encoding.hpp"

namespace bloomery::node::checkpoint {
namespace {

std::string name_of(PartitionId id) {
  return fmt::format("filter {:016x}, partition {}", id.filter, id.index);
}

bool has_valid_splits(const CatalogEntry& entry) {
  const auto valid = [](const Descriptor& filter) { return filter.splits.empty() || filter.valid(); };
  if (!entry.intent) return valid(entry.descriptor);
  return valid(entry.descriptor) && (!entry.intent->outgoing || valid(*entry.intent->outgoing)) &&
         !(is_part_of_split(entry.intent->step) && entry.descriptor.splits.empty());
}

bool may_be_stored(const ClaimedKey& claim) {
  return claim.lease != 0 && claim.until > ShardTime{} && claim.until < ShardTime::max();
}

bool holds_replies(filter::PageId id) { return id.layer == replies_layer || PagedReplies::owns(id); }

std::string name_of(PartitionId partition, filter::PageId id) {
  if (holds_replies(id)) return fmt::format("{}, page {} of replies", name_of(partition), id.page);
  if (id.layer == claims_layer) return fmt::format("{}, page {} of claims", name_of(partition), id.page);
  return fmt::format("{}, layer {}, page {}", name_of(partition), id.layer, id.page);
}

tl::unexpected<Error> damage_in(ShardId shard, std::string_view what) {
  return fail(ErrorCode::unavailable, "the checkpoint of shard {} is damaged: {}", shard, what);
}

}  // namespace

bool well_formed(const Header& header) {
  const auto valid_page = [&header](const PageRef& page) {
    return holds_replies(page.id) || page.id.layer == claims_layer ||
           (!header.handover.retired && header.goal.kind().pages().may_store(header.layers, page.id));
  };
  const bool valid_layers =
      header.handover.retired ? header.layers.empty() && is_known(header.goal.kind_id) && !header.rotation_due
                              : filter::valid_layers(header.layers) &&
                                    header.layers.front().geometry.kind_id == header.goal.kind_id;
  return header.version.round > 0 && header.version.position > 0 && valid_layers &&
         ((header.handover.lower_half == 0 && !header.handover.retired) ||
          header.goal.kind().can(filter::Capability::split)) &&
         (!header.rotation_due || header.goal.kind().can(filter::Capability::rotate)) &&
         (!header.transition || (header.goal.kind().can(filter::Capability::rotate) &&
                                 header.transition->first_layer.kind_id == header.goal.kind_id &&
                                 header.transition->first_layer.valid())) &&
         std::ranges::all_of(header.pages, valid_page) &&
         std::ranges::adjacent_find(header.pages, std::greater_equal{}, &PageRef::id) == header.pages.end();
}

Result<std::optional<ReplyMemory::Remembered>> parse_cold_reply(ShardId shard, const ColdReply& wanted,
                                                                std::string_view value) {
  if (checksum(page_key(wanted.partition, {wanted.page, wanted.slot}), value) != wanted.checksum) {
    return damage_in(shard, name_of(wanted.partition, wanted.page) +
                                (value.empty() ? " is missing" : " fails its checksum"));
  }
  return ReplyPage::find_in(value, wanted.key);
}

bool Parser::is_dead(std::string_view key) const {
  return is_page_key(key) && (!expects_page() || key < page_key(header_.id, header_.pages[next_page_]));
}

void Parser::skip_pages_before(std::string_view key) {
  while (expects_page() && page_key(header_.id, header_.pages[next_page_]) < key) ++next_page_;
}

std::optional<Parser::Expected> Parser::expected_page() const {
  if (!expects_page()) return std::nullopt;
  return Expected{header_.id, header_.pages[next_page_].id, page_key(header_.id, header_.pages[next_page_])};
}

Result<Parsed> Parser::parse(std::string_view key, std::string_view value) {
  if (key <= last_key_) return damage("its records are out of order");
  last_key_ = key;
  if (expects_page()) return parse_page(key, value);
  Result<Parsed> parsed = parse_sealed(key, value);
  return parsed ? std::move(parsed)
                : check_not_newer(key, value).and_then([&parsed] { return std::move(parsed); });
}

Result<Parsed> Parser::parse_sealed(std::string_view key, std::string_view value) {
  switch (key.front()) {
    case catalog_entry_tag:
      return parse_catalog_entry(key, value);
    case partition_tag:
      return parse_header(key, value);
    case replies_tag:
      return parse_replies(key, value);
    case summary_tag:
      return parse_summary(key, value);
    default:
      return damage("it has a record of an unknown kind");
  }
}

Result<Parsed> Parser::parse_catalog_entry(std::string_view key, std::string_view value) {
  std::optional<CatalogEntry> entry = unseal<CatalogEntry>(key, value);
  if (!entry || catalog_entry_key(entry->descriptor.name) != key || !entry->descriptor.first_layer.valid() ||
      !entry->descriptor.has_known_kind() || entry->descriptor.goal.partitions == 0 ||
      !has_valid_splits(*entry)) {
    return damage(fmt::format("the catalog entry of {} is corrupt", quote(key.substr(1))));
  }
  catalog_entries_ += 1;
  return *std::move(entry);
}

Result<Parsed> Parser::parse_header(std::string_view key, std::string_view value) {
  const PartitionId id = partition_of_key(key).value_or(PartitionId{});  // good even when the value is not
  if (is_page_key(key)) return damage(name_of(id) + " has a page that no header names");
  std::optional<Header> header = unseal<Header>(key, value);
  if (!header || header_key(header->id) != key || !well_formed(*header)) {
    return damage("the header of " + name_of(id) + " is corrupt");
  }
  const Version& version = header->version;
  partitions_.move(header->id, 0, version.position);
  if (version.round > latest_round_) {
    latest_round_ = version.round;
    undo_latest_ = {};
  }
  if (version.round == latest_round_) undo_latest_.move(header->id, version.position, version.before_round);
  header_ = *header;
  header_version_ = unseal_bytes(key, value).value().version;
  next_page_ = 0;
  return *std::move(header);
}

Result<Parsed> Parser::parse_page(std::string_view key, std::string_view value) {
  const PageRef& page = header_.pages[next_page_];
  if (key != page_key(header_.id, page)) return damage(page_name() + " is missing");
  if (checksum(key, value) != page.checksum) return damage(page_name() + " fails its checksum");
  std::optional<Parsed> parsed;
  if (page.id.layer == replies_layer) {
    if (auto replies =
            wire::decode<ReplyMemory::Replies>(header_version_, wire::Layout::partition_replies, value))
      parsed = PartitionReplies{*std::move(replies)};
  } else if (PagedReplies::owns(page.id)) {
    if (auto replies = ReplyPage::parse(page.id.layer == PagedReplies::clients_layer, value))
      parsed = PageOfReplies{page, *std::move(replies)};
  } else if (page.id.layer == claims_layer) {
    if (auto claims = codec::decode<std::vector<ClaimedKey>>(value);
        claims && std::ranges::all_of(*claims, may_be_stored))
      parsed = PageOfClaims{*std::move(claims)};
  } else if (const auto bits =
                 header_.goal.kind().pages().unpack(header_.layers, page.id, value, unpacked_)) {
    parsed = Bits{page.id, *bits};
  }
  if (!parsed) return damage(page_name() + " is corrupt");
  next_page_ += 1;
  return *std::move(parsed);
}

Result<Parsed> Parser::parse_replies(std::string_view key, std::string_view value) {
  if (key != replies_key(reply_records_)) return damage("some of the catalog's replies are missing");
  auto replies = unseal<ReplyMemory::Replies>(key, value, wire::Layout::catalog_replies);
  const auto decodes = [](const auto& reply) {
    return codec::decode<Response>(reply.second.reply).has_value();
  };
  if (!replies || !std::ranges::all_of(*replies, decodes)) return damage("the catalog's replies are corrupt");
  reply_records_ += 1;
  return CatalogReplies{*std::move(replies)};
}

Result<Parsed> Parser::parse_summary(std::string_view key, std::string_view value) {
  std::optional<Summary> summary = unseal<Summary>(key, value);
  if (!summary || key != summary_key()) return damage("its summary is corrupt");
  summary_ = *summary;
  return *std::move(summary);
}

Result<void> Parser::finish_partition() const {
  if (expects_page()) return damage(page_name() + " is missing");
  return {};
}

Result<void> Parser::finish() const {
  if (expects_page()) return finish_partition();
  if (latest_round_ > summary_.round + 1 || (summary_.round == 0 && catalog_entries_ + reply_records_ > 0)) {
    return damage("its summary is missing or out of date");
  }
  if (catalog_entries_ != summary_.catalog_entries) {
    return damage(
        fmt::format("it lists {} filters instead of {}", catalog_entries_, summary_.catalog_entries));
  }
  if (reply_records_ != summary_.reply_records) return damage("some of the catalog's replies are missing");

  const Tally undo = latest_round_ > summary_.round ? undo_latest_ : Tally{};
  const Tally settled{partitions_.count + undo.count, partitions_.digest + undo.digest};
  if (settled.count != summary_.partitions) {
    return damage(fmt::format("it has {} partitions instead of {}", settled.count, summary_.partitions));
  }
  if (settled.digest != summary_.partitions_digest) return damage("a partition's header is out of date");
  return {};
}

Error Parser::unreadable(std::string_view cause) const {
  std::string what = "a record";
  if (expects_page()) {
    what = page_name();
  } else if (!header_.layers.empty()) {
    what += " after " + name_of(header_.id);
  }
  return damage(fmt::format("{} cannot be read: {}", what, cause)).value();
}

std::string Parser::page_name() const { return name_of(header_.id, header_.pages[next_page_].id); }

tl::unexpected<Error> Parser::damage(std::string_view what) const { return damage_in(shard_, what); }

}  // namespace bloomery::node::checkpoint
