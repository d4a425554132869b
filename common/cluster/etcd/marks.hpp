#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/cluster/cluster_view.hpp"
#include "common/cluster/etcd/messages.hpp"

namespace bloomery::etcd {

// The keys marks/ID (R17). Each node writes only its own, and a shard's mark is the highest in any of them.
class StoredMarks {
 public:
  // Ignores any other key, and takes a value that it cannot read for an empty one: the nodes write it anew.
  void apply(const KeyValue& change);

  [[nodiscard]] Marks highest(ClusterId cluster) const;

  // What `self` must write so that etcd holds `wanted`, if anything. It leaves out the marks that another key
  // exceeds, and deletes the keys of former members once they have no others.
  [[nodiscard]] std::optional<Transaction> plan(NodeId self, const Marks& wanted,
                                                const ClusterView& view) const;

 private:
  struct Value {
    ClusterId cluster = 0;
    Marks marks;
  };

  std::map<std::string, Value> values_;  // by key
};

}  // namespace bloomery::etcd
