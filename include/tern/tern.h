/* Tern's C API: a thin layer over the C++ one. tern_NAME is Worker::NAME in worker.hpp, which says
 * who owns each buffer, which thread may call, and every result. docs/api.md is the guide.
 *
 * Where C++ throws, these return the status, and tern_last_error() has the message. A null
 * `options` means the defaults, as does one that is all zero. */
#pragma once

/* NOLINTBEGIN(modernize-*,readability-identifier-naming) */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#include <tern/callbacks.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tern_status {
  TERN_OK,
  TERN_TRY_AGAIN,
  TERN_TRUNCATED,
  TERN_NO_MATCH,
  TERN_END_OF_STREAM,
  TERN_CANCELLED,
  TERN_TIMED_OUT,
  TERN_DATATYPE_FAILED,
  TERN_ABANDONED,
  TERN_UNKNOWN_HANDLER,
  TERN_DECLINED,
  TERN_BAD_KEY,
  TERN_ACCESS_DENIED,
  TERN_OUT_OF_BOUNDS,
  TERN_MISALIGNED,
  TERN_CLOSED,
  TERN_CLOSE_TIMED_OUT,
  TERN_PEER_UNREACHABLE,
  TERN_PATH_BROKEN,
  TERN_PEER_CLOSED,
  TERN_PEER_RESET,
  TERN_PEER_REFUSED,
  TERN_VERSION_MISMATCH,
  TERN_PROTOCOL_ERROR,
  TERN_INVALID_PEER,
  TERN_INVALID_BUFFER,
  TERN_INJECT_TOO_LONG,
  TERN_HEADER_TOO_LONG,
  TERN_INVALID_HANDLER,
  TERN_INVALID_OPTION,
  TERN_INVALID_REQUEST,
  TERN_INVALID_CLAIM,
  TERN_INVALID_LOAN,
  TERN_INVALID_CALLER,
  TERN_INVALID_ATOMIC,
  TERN_INVALID_ELEMENT_SIZE,
  TERN_STREAM_CLOSED,
  TERN_IN_CALLBACK,
  TERN_TOO_MANY_PEERS,
  TERN_INVALID_ARGUMENT,
  TERN_SYSTEM_ERROR,
  TERN_SECRET_MISMATCH,
} tern_status;

enum tern_kind {
  TERN_KIND_SEND,
  TERN_KIND_RECEIVE,
  TERN_KIND_FLUSH,
  TERN_KIND_CLOSE,
  TERN_KIND_PROBE,
  TERN_KIND_CLAIM,
  TERN_KIND_ACTIVE_MESSAGE,
  TERN_KIND_CALL,
  TERN_KIND_REPLY,
  TERN_KIND_STREAM_SEND,
  TERN_KIND_STREAM_CLOSE,
  TERN_KIND_STREAM_RECEIVE,
  TERN_KIND_STREAM_BORROW,
  TERN_KIND_PUT,
  TERN_KIND_GET,
  TERN_KIND_ATOMIC,
};

enum tern_delivery { TERN_DELIVERED, TERN_NOT_SENT, TERN_UNKNOWN };

struct rte_mbuf;
struct rte_mempool;
typedef struct tern_context tern_context;
typedef struct tern_worker tern_worker;
typedef uint64_t tern_peer;

#define TERN_ANY_PEER UINT64_C(0)
#define TERN_EXACT_TAG UINT64_MAX
#define TERN_ANY_TAG UINT64_C(0)
#define TERN_FOREVER INT64_MAX
#define TERN_MAX_INJECT 512
#define TERN_MAX_HEADER 256
/* Enough for any address, with its final 0. */
#define TERN_ADDRESS_SIZE 64

/* Static text. */
const char* tern_status_text(tern_status status);
/* Why this thread's latest set-up call failed. Valid until its next such failure. */
const char* tern_last_error(void);

/* Contexts and workers. */

typedef enum tern_mode { TERN_MODE_AUTOMATIC, TERN_MODE_DEDICATED, TERN_MODE_INLINE } tern_mode;

typedef struct tern_config {
  /* Each text may be null. They are as for the tools' --link and --faults; ';' joins rails. */
  const char* link;
  const char* faults;
  /* "KEY=VALUE,KEY=VALUE". */
  const char* settings;
  tern_mode mode;
  bool has_engine_lcore;
  unsigned engine_lcore;
  /* One of these at most, as for Secret in secret.hpp. Neither need outlive the call. */
  const char* key_file;
  const void* secret;
  size_t secret_size;
  /* A TOML file, or null for TERN_CONF. TERN_KEY variables beat it, and the fields above those. */
  const char* conf_file;
} tern_config;

/* Uses the running EAL, or starts an unprivileged one. `config` may be null. */
tern_status tern_context_open(const tern_config* config, tern_context** context);
void tern_context_destroy(tern_context* context);
tern_mode tern_context_mode(const tern_context* context);

/* tern_context_NAME is Context::NAME in context.hpp. */
tern_status tern_context_set(tern_context* context, const char* key, const char* value);
tern_status tern_context_register_memory(tern_context* context, const void* start, size_t size);
tern_status tern_context_deregister_memory(tern_context* context, const void* start, size_t size);
tern_status tern_context_register_pool(tern_context* context, struct rte_mempool* pool);
tern_status tern_context_deregister_pool(tern_context* context, struct rte_mempool* pool);
size_t tern_context_feed(tern_context* context, size_t rail, struct rte_mbuf** burst, size_t count);
size_t tern_context_drain(tern_context* context, size_t rail, struct rte_mbuf** out, size_t room);

/* As in monitor.hpp, with the default limits. */
tern_status tern_start_capture(const char* path);
tern_status tern_stop_capture(void);

tern_status tern_worker_open(tern_context* context, uint16_t port, tern_worker** worker);
void tern_worker_destroy(tern_worker* worker);

/* Addresses are "A.B.C.D:PORT" or "[IPv6]:PORT". */
void tern_address(const tern_worker* worker, char address[TERN_ADDRESS_SIZE]);
tern_status tern_address_of(const tern_worker* worker, tern_peer peer,
                            char address[TERN_ADDRESS_SIZE]);
tern_status tern_connect(tern_worker* worker, const char* address, tern_peer* peer);

/* Completions and requests. */

typedef struct tern_completion {
  uint64_t user;
  uint64_t tag;
  uint64_t length;
  tern_peer peer;
  /* Immediate data, or what an atomic found. */
  uint64_t value;
  /* A claim, or a stream borrow's loan. */
  uint64_t handle;
  /* A tern_kind, a tern_status and a tern_delivery. */
  uint8_t kind;
  uint8_t status;
  uint8_t delivery;
  bool has_immediate_data;
} tern_completion;

/* Supply one with tern_request_init, or take one from tern_new_request. While it is pending it must
 * stay where it is, unless it is released first. */
typedef struct tern_request {
  uint64_t opaque[9];
} tern_request;

void tern_request_init(tern_request* request);
tern_request* tern_new_request(tern_worker* worker);
tern_status tern_release_request(tern_worker* worker, tern_request* request);
const tern_completion* tern_request_result(const tern_request* request);
tern_status tern_cancel(tern_worker* worker, tern_request* request);
tern_status tern_cancel_unmatched(tern_worker* worker, tern_request* request);
bool tern_test(tern_worker* worker, const tern_request* request);
tern_status tern_wait_request(tern_worker* worker, tern_request* request, int64_t timeout_ns);

enum tern_flags {
  /* Level::reusable and Level::matched. */
  TERN_REUSABLE = 1,
  TERN_MATCHED = 2,
  TERN_UNORDERED = 4,
  TERN_NEVER_IMMEDIATE = 8,
  TERN_WITH_IMMEDIATE_DATA = 16,
};

typedef struct tern_options {
  uint64_t user;
  tern_request* request;
  /* Its context is the completion's `user`. */
  void (*callback)(const tern_completion* completion);
  /* 0 for none. */
  int64_t timeout_ns;
  uint64_t immediate_data;
  unsigned flags;
} tern_options;

typedef struct tern_started {
  tern_status status;
  /* Whether it has already ended, as `completion` says. */
  bool immediate;
  tern_completion completion;
} tern_started;

/* Layouts. Make one with these functions; then set `memory` if it is not in ordinary memory. */

typedef struct tern_layout {
  void* base;
  uint64_t count;
  uint64_t block_bytes;
  int64_t stride;
  const struct tern_packer* packer;
  uint8_t shape;
  uint8_t memory;
} tern_layout;

tern_layout tern_bytes(const void* start, uint64_t size);
tern_layout tern_vectors(const struct iovec* list, size_t count);
tern_layout tern_strided(const void* first, uint64_t blocks, uint64_t block_bytes, int64_t stride);
tern_layout tern_mbufs(const struct rte_mbuf* first);
tern_layout tern_packed(const struct tern_packer* packer, void* object);
tern_status tern_register_memory_kind(tern_worker* worker, const struct tern_copier* copier,
                                      uint8_t* kind);

/* Tagged messages. */

typedef struct tern_plain_send {
  tern_peer to;
  uint64_t tag;
  const void* data;
  size_t size;
  uint64_t user;
} tern_plain_send;

typedef struct tern_match {
  tern_peer from;
  uint64_t tag;
  uint64_t mask;
} tern_match;

typedef struct tern_plain_receive {
  tern_match match;
  void* buffer;
  size_t size;
  uint64_t user;
} tern_plain_receive;

/* The first `count` were accepted; `status` says why the next was not. */
typedef struct tern_posted {
  size_t count;
  tern_status status;
} tern_posted;

tern_posted tern_send_burst(tern_worker* worker, const tern_plain_send* burst, size_t count);
tern_posted tern_inject_burst(tern_worker* worker, const tern_plain_send* burst, size_t count);
tern_posted tern_receive_burst(tern_worker* worker, const tern_plain_receive* burst, size_t count);

tern_started tern_send(tern_worker* worker, tern_peer to, uint64_t tag, tern_layout data,
                       const tern_options* options);
tern_started tern_receive(tern_worker* worker, tern_match match, tern_layout buffer,
                          const tern_options* options);
tern_started tern_probe(tern_worker* worker, tern_match match, const tern_options* options);
tern_started tern_claim(tern_worker* worker, tern_match match, const tern_options* options);
tern_started tern_receive_claimed(tern_worker* worker, uint64_t claim, tern_layout buffer,
                                  const tern_options* options);
tern_started tern_discard(tern_worker* worker, uint64_t claim, const tern_options* options);

/* Active messages and calls. */

typedef struct tern_caller {
  tern_peer peer;
  uint64_t ticket;
  uint64_t room;
} tern_caller;

enum tern_arrival_kind { TERN_ARRIVAL_MESSAGE, TERN_ARRIVAL_CALL, TERN_ARRIVAL_PUT };

typedef struct tern_arrival {
  enum tern_arrival_kind kind;
  uint32_t id;
  tern_peer peer;
  void* peer_context;
  const void* header;
  size_t header_size;
  /* `length` bytes, unless there is a claim or this is a put. */
  const void* data;
  uint64_t length;
  uint64_t immediate_data;
  /* 0 for none. */
  uint64_t claim;
  tern_caller caller;
} tern_arrival;

typedef void (*tern_handler)(void* context, tern_arrival* arrival);

tern_status tern_set_handler(tern_worker* worker, uint32_t id, tern_handler handler, void* context);

enum tern_peer_event_kind {
  TERN_PEER_EVENT_CONNECTED,
  TERN_PEER_EVENT_DOWN,
  TERN_PEER_EVENT_RESTARTED
};

typedef struct tern_peer_event {
  enum tern_peer_event_kind kind;
  tern_peer peer;
  void* peer_context;
  tern_status cause;
} tern_peer_event;

typedef void (*tern_peer_handler)(void* context, const tern_peer_event* event);

tern_status tern_set_peer_handler(tern_worker* worker, tern_peer_handler handler, void* context);
tern_status tern_set_peer_context(tern_worker* worker, tern_peer peer, void* context);
tern_started tern_send_active(tern_worker* worker, tern_peer to, uint32_t id, const void* header,
                              size_t header_size, tern_layout data, const tern_options* options);
tern_started tern_call(tern_worker* worker, tern_peer to, uint32_t id, const void* header,
                       size_t header_size, tern_layout data, tern_layout reply,
                       const tern_options* options);
tern_started tern_reply(tern_worker* worker, tern_caller* caller, tern_layout data,
                        const tern_options* options);
/* Keeps the running handler's arrival. Returns the loan, or 0. */
uint64_t tern_keep(tern_worker* worker);
tern_status tern_release_loan(tern_worker* worker, uint64_t loan);

/* Streams. */

tern_started tern_stream_send(tern_worker* worker, tern_peer to, tern_layout data,
                              const tern_options* options);
tern_started tern_stream_close(tern_worker* worker, tern_peer to, const tern_options* options);
tern_started tern_stream_receive(tern_worker* worker, tern_peer from, tern_layout buffer,
                                 bool wait_for_all, uint32_t element_bytes,
                                 const tern_options* options);
tern_started tern_stream_borrow(tern_worker* worker, tern_peer from, const tern_options* options);
const void* tern_borrowed(const tern_completion* completion);

/* Remote memory. */

enum tern_rights { TERN_READ = 1, TERN_WRITE = 2, TERN_ATOMICS = 4 };

typedef struct tern_remote {
  tern_peer peer;
  uint64_t key;
  uint64_t offset;
} tern_remote;

enum tern_atomic_op { TERN_ADD, TERN_AND, TERN_OR, TERN_XOR, TERN_SWAP, TERN_COMPARE_SWAP };

typedef struct tern_atomic_spec {
  /* A tern_atomic_op. */
  uint8_t op;
  uint8_t bytes;
  bool fetch;
  uint64_t operand;
  uint64_t expected;
} tern_atomic_spec;

tern_status tern_register_region(tern_worker* worker, tern_layout memory, unsigned rights,
                                 uint64_t* key);
tern_status tern_register_region_as(tern_worker* worker, tern_layout memory, unsigned rights,
                                    uint64_t key);
tern_status tern_deregister_region(tern_worker* worker, uint64_t key);
tern_started tern_put(tern_worker* worker, tern_remote to, tern_layout data,
                      const tern_options* options);
tern_started tern_put_notify(tern_worker* worker, tern_remote to, tern_layout data,
                             uint32_t handler, uint64_t value, const tern_options* options);
tern_started tern_get(tern_worker* worker, tern_remote from, tern_layout buffer,
                      const tern_options* options);
tern_started tern_atomic(tern_worker* worker, tern_remote at, tern_atomic_spec atomic,
                         const tern_options* options);

/* Ordering, closing and progress. */

tern_started tern_flush(tern_worker* worker, tern_peer peer, const tern_options* options);
tern_status tern_fence(tern_worker* worker, tern_peer peer);
tern_status tern_close_peer(tern_worker* worker, tern_peer peer, bool force, uint64_t user);
tern_completion tern_close(tern_worker* worker, bool force);

void tern_push(tern_worker* worker);
size_t tern_poll(tern_worker* worker, tern_completion* out, size_t room);
size_t tern_wait(tern_worker* worker, tern_completion* out, size_t room, int64_t timeout_ns);
tern_status tern_descriptor(tern_worker* worker, int* descriptor);
tern_status tern_arm(tern_worker* worker);
void tern_wake(tern_worker* worker);

/* Writes at most `room` bytes, with the final 0. */
void tern_explain(const tern_worker* worker, tern_status status, tern_peer peer, char* text,
                  size_t room);

typedef struct tern_counter {
  /* Static text. */
  const char* name;
  uint64_t value;
} tern_counter;

/* Writes up to `room` counters, and returns how many there are. */
size_t tern_counters(const tern_worker* worker, tern_counter* out, size_t room);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */
