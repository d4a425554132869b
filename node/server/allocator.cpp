// Filters are read back on a disk thread and freed on an event loop, so with an arena for each thread the
// memory that one frees would lie idle while the other grows. What stays free goes back to the system within
// a second, also while the process is idle. jemalloc looks this name up, and MALLOC_CONF overrides it.
extern "C" {
const char* malloc_conf = "narenas:1,dirty_decay_ms:1000,background_thread:true";
}
