#pragma once

// The names in a data directory. See docs/formats.md.
namespace bloomery::node::layout {

constexpr const char* identity = "identity";
constexpr const char* first_identity = "identity.first";  // until both databases exist
constexpr const char* next_identity = "identity.next";
constexpr const char* clean_stop = "stopped-cleanly";
constexpr const char* refill = "needs-refill";  // until every shard is marked incomplete
constexpr const char* synced = "synced";
constexpr const char* scrubbed = "scrubbed";
constexpr const char* next_scrubbed = "scrubbed.next";
constexpr const char* log = "log";
constexpr const char* pages = "pages";
constexpr const char* repairing = "repairing";  // what a repair is building
constexpr const char* repaired = "repaired";    // the same once it is whole, until it is moved into place

constexpr const char* segment = "journal-";  // and its number, in the log's folder
constexpr const char* corrupt = "CORRUPT";   // in a database's folder

}  // namespace bloomery::node::layout
