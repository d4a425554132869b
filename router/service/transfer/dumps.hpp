#pragma once

#include <cstdint>
#include <memory>
#include <random>
#include <string>

#include "router/service/transfer/exports.hpp"
#include "router/service/transfer/unfinished_dumps.hpp"

namespace bloomery {

struct DumpChunk {
  std::int64_t iterator = 0;  // 0, with no bytes, after the last chunk
  std::string bytes;
};

// Gives filters in chunks, as BF.SCANDUMP does: in RedisBloom's format if they have its layout, and else in
// our own. The chunks hold every key that was acknowledged before the first was asked for.
class Dumps {
 public:
  // With no `unfinished`, it has its own.
  Dumps(const TransferTools& tools, Exports& exports, std::shared_ptr<UnfinishedDumps> unfinished,
        std::mt19937_64& random)
      : tools_(tools),
        exports_(exports),
        unfinished_(unfinished ? std::move(unfinished) : std::make_shared<UnfinishedDumps>()),
        random_(random) {}

  void scan(const DumpCall& call, const RequestContext& context, const Done<DumpChunk>& done);
  void on_tick() { unfinished_->expire(tools_.shards.clock().now()); }

 private:
  void scan_filter(const DumpCall& call, const SharedDescriptor& found, const RequestContext& context,
                   const Done<DumpChunk>& done);
  void scan_layers(const FollowedFilter& source, std::int64_t iterator, const Done<DumpChunk>& done) const;
  void begin_own(const std::string& name, const RequestContext& context, const Done<DumpChunk>& done);
  void continue_own(const DumpCall& call, const Done<DumpChunk>& done);
  void fill_chunk(const std::shared_ptr<OwnDump>& dump, const Done<DumpChunk>& done) const;

  TransferTools tools_;
  Exports& exports_;
  std::shared_ptr<UnfinishedDumps> unfinished_;
  std::mt19937_64& random_;
};

}  // namespace bloomery
