#pragma once

#include <memory>

namespace rocksdb {
class Env;
}

namespace bloomery::node {

// The files of `base`, on which a spent quota is a full disk. RocksDB can resume only after the latter.
[[nodiscard]] std::shared_ptr<rocksdb::Env> with_quota_as_space(rocksdb::Env& base);

}  // namespace bloomery::node
