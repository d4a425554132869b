bloomery_test(codec_test SOURCES codec_test.cpp LIBRARIES bloomery_wire)
bloomery_fuzz(codec LIBRARIES bloomery_wire)
bloomery_fuzz(v1 LIBRARIES bloomery_wire)
