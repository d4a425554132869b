#pragma once

#include <string>
#include <string_view>

#include "node/serving/node_frame.hpp"
#include "node/storage/disk_job.hpp"

// For traces: a value's members in order, with the name of each variant's alternative.
namespace bloomery::sim {

[[nodiscard]] std::string describe(const node::NodeFrame& frame);
[[nodiscard]] std::string describe_frame(std::string_view bytes);
[[nodiscard]] std::string describe(const node::DiskJob& job);
[[nodiscard]] std::string describe(const ShardRecord& record);
[[nodiscard]] std::string describe(const response::Report& report);

}  // namespace bloomery::sim
