#include "router/service/catalog/prefix_drop.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <memory>
#include <utility>

#include "common/cluster/upgrade.hpp"
#include "common/wire/codec.hpp"

namespace bloomery {
namespace {

class PrefixDrop : public std::enable_shared_from_this<PrefixDrop> {
 public:
  PrefixDrop(ShardCalls& shards, std::string prefix, const RequestContext& context, Done<std::uint64_t> done)
      : shards_(shards), prefix_(std::move(prefix)), context_(context), done_(std::move(done)) {}

  void start() {
    running_ = shards_.view().shards;
    for (ShardId shard = 0; shard < shards_.view().shards; ++shard) list(shard, "");
  }

 private:
  // So many of one shard's names go alone at a time.
  static constexpr std::size_t most_alone = 32;

  // A node may apply all that are under way in one turn of its loop, which must not keep its heartbeats
  // waiting.
  static constexpr std::size_t most_pages = 12;

  struct Page {
    ShardId shard = 0;
    std::string after;
    request::DropPage drop;
  };

  // A step is known by the name that it follows, or that it drops, since a repeat lists other names.
  [[nodiscard]] RequestContext context_of(std::string_view step, std::string_view name) const {
    if (!context_.retry_id) return shards_.context(context_.access);
    const std::string whole = codec::encode(*context_.retry_id);
    return shards_.context(context_.access,
                           idempotency_id(std::array<std::string_view, 3>{whole, step, name}));
  }

  void list(ShardId shard, const std::string& after) {
    const std::string past_hidden_names{static_cast<char>(hidden_name_start + 1)};
    shards_.to_shard(
        shard, request::List{prefix_, std::max(after, past_hidden_names), request::DropPage::most_names},
        shards_.context(context_.access),
        [self = shared_from_this(), shard, after](Result<response::Filters> page) {
          if (!page) return self->end_shard(page.error());
          request::DropPage drop;
          for (Descriptor& filter : page->descriptors) drop.names.push_back(std::move(filter.name));
          self->drop_page(shard, after, std::move(drop));
        });
  }

  void drop_page(ShardId shard, const std::string& after, request::DropPage page) {
    if (page.names.empty() && !context_.retry_id) return end_shard();
    waiting_.push_back({shard, after, std::move(page)});
    send_pages();
  }

  void send_pages() {
    while (pages_sent_ < most_pages && !waiting_.empty()) {
      Page page = std::move(waiting_.front());
      waiting_.pop_front();
      ++pages_sent_;
      const auto on_dropped = [self = shared_from_this(),
                               shard = page.shard](Result<response::PageDropped> reply) {
        --self->pages_sent_;
        self->send_pages();
        if (!reply) return self->end_shard(reply.error());
        self->dropped_ += reply->count;
        self->drop_rest(shard, std::make_shared<response::PageDropped>(*std::move(reply)));
      };
      shards_.to_shard(page.shard, std::move(page.drop), context_of("page", page.after), on_dropped);
    }
  }

  void drop_rest(ShardId shard, const std::shared_ptr<response::PageDropped>& page) {
    if (page->left.empty()) return page->next ? list(shard, *page->next) : end_shard();
    const auto awaited = std::make_shared<std::size_t>(std::min(page->left.size(), most_alone));
    const auto is_down = std::make_shared<bool>(false);
    const auto on_dropped = [self = shared_from_this(), shard, page, awaited, is_down,
                             deadline = shards_.context(context_.access).deadline](const auto& reply) {
      if (reply) ++self->dropped_;
      if (!reply && !failed_with(reply, ErrorCode::filter_not_found)) {
        self->error_ = reply.error();
        *is_down = *is_down || self->shards_.clock().now() >= deadline;
      }
      // Each further step would wait as long.
      if (--*awaited == 0) *is_down ? self->end_shard() : self->drop_rest(shard, page);
    };
    for (std::size_t count = *awaited; count > 0; --count) {
      const std::string name = std::move(page->left.back());
      page->left.pop_back();
      shards_.to_shard(shard, request::Drop{name}, context_of("name", name), on_dropped);
    }
  }

  void end_shard(std::optional<Error> failure = {}) {
    if (failure) error_ = std::move(failure);
    if (--running_ > 0) return;
    if (!error_) return done_(dropped_);
    done_(fail(error_->code,
               "{}; at least {} filters were dropped, and the same request again drops the rest",
               error_->message, dropped_));
  }

  ShardCalls& shards_;
  std::string prefix_;
  RequestContext context_;
  Done<std::uint64_t> done_;
  std::uint32_t running_ = 0;  // shards
  std::deque<Page> waiting_;
  std::size_t pages_sent_ = 0;
  std::uint64_t dropped_ = 0;
  std::optional<Error> error_;
};

}  // namespace

void drop_by_prefix(ShardCalls& shards, const std::string& prefix, const RequestContext& context,
                    const Done<std::uint64_t>& done) {
  if (const Result<void> own = context.access.allow_name(prefix); !own) return done(fail(own.error()));
  shards.when_founded(context, done, [=, &shards] {
    if (shards.view().version == oldest_version) return done(fail(needs_upgrade(shards.view())));
    std::make_shared<PrefixDrop>(shards, prefix, context, done)->start();
  });
}

}  // namespace bloomery
