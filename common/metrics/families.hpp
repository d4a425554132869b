#pragma once

#include "common/metrics/metrics.hpp"

// Every metric. A test holds docs/monitoring.md and the alert rules to the ones that are shown.
namespace bloomery::metrics {

// Any process.
inline constexpr Family build_info{"bloomery_build_info", Kind::gauge, "1, with the version as a label."};
inline constexpr Family start_time{"bloomery_start_time_seconds", Kind::gauge,
                                   "When the process started, since 1970."};
inline constexpr Family cpu_time{"bloomery_cpu_seconds_total", Kind::counter, "CPU time, user and system."};
inline constexpr Family resident_memory{"bloomery_resident_memory_bytes", Kind::gauge,
                                        "Memory that the process occupies."};
inline constexpr Family unusable_credentials{"bloomery_unusable_credentials", Kind::gauge,
                                             "Credentials whose files have changed and cannot be used."};

// An HTTP server.
inline constexpr Family throttled{"bloomery_throttled_total", Kind::counter,
                                  "Times that a heavy client was made to wait for lighter ones."};
inline constexpr Family http_requests{"bloomery_http_requests_total", Kind::counter, "Requests answered."};
inline constexpr Family http_duration{"bloomery_http_request_duration_seconds", Kind::histogram,
                                      "From when a request has arrived until its reply begins."};
inline constexpr Family http_connections{"bloomery_http_connections", Kind::gauge, "Open connections."};
inline constexpr Family http_buffered{"bloomery_http_buffered_bytes", Kind::gauge,
                                      "Requests and unsent replies held."};
inline constexpr Family http_cut{"bloomery_http_cut_replies_total", Kind::counter,
                                 "Replies that the server broke off."};

// The port of --resp-listen.
inline constexpr Family resp_commands{"bloomery_resp_commands_total", Kind::counter, "Commands answered."};
inline constexpr Family resp_duration{"bloomery_resp_command_duration_seconds", Kind::histogram,
                                      "From when a command's turn has come until its reply is ready."};
inline constexpr Family resp_connections{"bloomery_resp_connections", Kind::gauge, "Open connections."};

// A router.
inline constexpr Family keys{"bloomery_keys_total", Kind::counter, "Keys that got an answer."};
inline constexpr Family cluster_healthy{
    "bloomery_cluster_healthy", Kind::gauge,
    "1 if etcd and all shards answer, and no replica is lacking or due to move."};
inline constexpr Family cluster_version{"bloomery_cluster_version", Kind::gauge,
                                        "The version that all members speak; 0 until it is known."};
inline constexpr Family cluster_nodes{"bloomery_cluster_nodes", Kind::gauge, "Members in each state."};
inline constexpr Family absent_nodes{"bloomery_absent_nodes", Kind::gauge,
                                     "Members whose shards were given to others after --replace-after."};
inline constexpr Family slow_nodes{"bloomery_slow_nodes", Kind::gauge,
                                   "Members that stay out of the in-sync sets because their disks are slow."};
inline constexpr Family cluster_shards{"bloomery_cluster_shards", Kind::gauge,
                                       "Shards; 0 until the router knows of a founded cluster."};
inline constexpr Family under_replicated_shards{"bloomery_under_replicated_shards", Kind::gauge,
                                                "Shards with fewer live in-sync replicas than they are due."};
inline constexpr Family leaderless_shards{"bloomery_leaderless_shards", Kind::gauge,
                                          "Shards whose leader has not answered this router lately."};
inline constexpr Family etcd_lost{"bloomery_etcd_lost", Kind::gauge,
                                  "1 if the data in etcd is gone or rolled back."};
inline constexpr Family etcd_unreachable{"bloomery_etcd_unreachable", Kind::gauge,
                                         "1 if this router cannot read etcd."};
inline constexpr Family etcd_alarms{"bloomery_etcd_alarms", Kind::gauge,
                                    "Alarms that etcd has raised, such as NOSPACE."};
inline constexpr Family differing_shards{"bloomery_differing_shards", Kind::gauge,
                                         "Shards whose replicas do not hold the same bits."};
inline constexpr Family comparisons{"bloomery_comparisons_total", Kind::counter,
                                    "Scheduled comparisons of a shard's replicas."};

// Of the filters that need a person.
inline constexpr Family filters_nearly_full{"bloomery_filters_nearly_full", Kind::gauge,
                                            "Filters that take adds, cannot grow, and are 90% full or more."};
inline constexpr Family filter_fullness{"bloomery_filter_fullness", Kind::highest,
                                        "Of the ten fullest of those: 1 where it refuses new keys."};
inline constexpr Family filters_over_error_rate{
    "bloomery_filters_over_error_rate", Kind::gauge,
    "Filters whose estimated error rate is above the stated one."};
inline constexpr Family filter_error_rate_ratio{
    "bloomery_filter_error_rate_ratio", Kind::highest,
    "Of the ten worst of those: estimated over stated error rate."};

// Of the filters under each template's prefix.
inline constexpr Family template_filters{"bloomery_template_filters", Kind::highest,
                                         "Filters under the template."};
inline constexpr Family template_keys{"bloomery_template_keys", Kind::highest, "The keys that they hold."};
inline constexpr Family template_bytes{"bloomery_template_bytes", Kind::highest, "The size of their bits."};
inline constexpr Family template_checks{"bloomery_template_checks_total", Kind::counter,
                                        "Keys that were checked in them through this process."};
inline constexpr Family template_hits{"bloomery_template_hits_total", Kind::counter,
                                      "Those of the checked keys that were present."};
inline constexpr Family template_adds{"bloomery_template_adds_total", Kind::counter,
                                      "Keys that were added to them through this process, new or not."};
inline constexpr Family template_filters_made{"bloomery_template_filters_made_total", Kind::counter,
                                              "Filters that this process made from the template."};

// A node.
inline constexpr Family sync_duration{"bloomery_sync_duration_seconds", Kind::histogram,
                                      "Time to write and sync one batch of log entries."};
inline constexpr Family replication_lag{"bloomery_replication_lag_entries", Kind::highest,
                                        "Log entries that the slowest follower of a shard led here lacks."};
inline constexpr Family filter_memory{"bloomery_filter_memory_bytes", Kind::gauge,
                                      "The filters, names and replies that are in memory."};
inline constexpr Family filter_memory_limit{"bloomery_filter_memory_limit_bytes", Kind::gauge,
                                            "Their share of --max-memory."};
inline constexpr Family filters{"bloomery_filters", Kind::gauge, "Filters whose home shard is led here."};
inline constexpr Family filters_past_capacity{
    "bloomery_filters_past_capacity", Kind::gauge,
    "Filters led here that hold more than their capacity, or are full."};
inline constexpr Family cold_reads{"bloomery_cold_reads_total", Kind::counter,
                                   "Filters and names that were brought into memory from the disk."};
inline constexpr Family evictions{"bloomery_evictions_total", Kind::counter,
                                  "Filters and names that left memory to make room."};
inline constexpr Family node_shards{"bloomery_node_shards", Kind::gauge, "Replicas held here, by role."};
inline constexpr Family node_keys{"bloomery_node_keys_total", Kind::counter,
                                  "Keys that routers sent here, repeats included."};
inline constexpr Family node_under_replicated_shards{"bloomery_node_under_replicated_shards", Kind::gauge,
                                                     "Shards led here with too few in-sync replicas."};
inline constexpr Family elections{"bloomery_elections_total", Kind::counter,
                                  "Times that this node became the leader of a shard."};
inline constexpr Family splits{
    "bloomery_splits_total", Kind::counter,
    "Splits of partitions that ended while their filter's home shard was led here."};
inline constexpr Family scrub_bytes{"bloomery_scrub_bytes_total", Kind::counter,
                                    "Stored bytes that the scrub has read and checked."};
inline constexpr Family scrub_progress{"bloomery_scrub_progress_ratio", Kind::gauge,
                                       "How far the scrub's present pass has come, from 0 to 1."};
inline constexpr Family scrub_finished{"bloomery_scrub_finished_time_seconds", Kind::gauge,
                                       "When the scrub's last whole pass ended, since 1970; 0 if none has."};
inline constexpr Family scrub_damage{"bloomery_scrub_damage_total", Kind::counter,
                                     "Times that the scrub has found stored data damaged."};
inline constexpr Family scrub_sst_damage{
    "bloomery_scrub_sst_damage_time_seconds", Kind::gauge,
    "When the scrub last found an .sst file damaged, since 1970; 0 if never."};
inline constexpr Family disk_free{"bloomery_disk_free_bytes", Kind::gauge,
                                  "Free space on the file system of the data directory."};
inline constexpr Family disk_size{"bloomery_disk_size_bytes", Kind::gauge, "The size of that file system."};

}  // namespace bloomery::metrics
