bloomery_library(bloomery_replication candidate.cpp checkpoints.cpp core.cpp feed.cpp fetcher.cpp follower.cpp leader.cpp
                 log.cpp replica.cpp revival.cpp roster.cpp snapshot_receiver.cpp snapshot_sender.cpp successor.cpp)
target_sources(bloomery_replication PRIVATE backlog.cpp memory_holds.cpp node_frame.cpp)
target_link_libraries(bloomery_replication PUBLIC bloomery_storage)
