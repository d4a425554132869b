bloomery_library(bloomery_serving adder.cpp census.cpp desk.cpp desk_catalog.cpp desk_loss.cpp
                 evictor.cpp fit.cpp host.cpp
                 intent_driver.cpp proposer.cpp timekeeper.cpp well_formed.cpp)
target_link_libraries(bloomery_serving PUBLIC bloomery_replication bloomery_client)
