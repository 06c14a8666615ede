/* Every call of tern.h, from C, in both modes. A worker talks to itself. */
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tern/tern.h>

#include <rte_eal.h>

#define CHECK(condition) check(condition, #condition, __LINE__)

static void check(bool holds, const char* text, int line) {
  if (!holds) {
    (void)fprintf(stderr, "c_test.c:%d: failed: %s\n", line, text);
    exit(1);
  }
}

static const int64_t patience_ns = 60000000000;
static tern_worker* worker;
static tern_peer self;
static tern_request request;
static const tern_options follow = {.request = &request};

/* Waits for an operation that was started with `follow`. */
static tern_completion finish(tern_started started) {
  CHECK(started.status == TERN_OK);
  CHECK(tern_wait_request(worker, &request, patience_ns) != TERN_TRY_AGAIN);
  CHECK(tern_test(worker, &request));
  return *tern_request_result(&request);
}

static tern_completion next_completion() {
  tern_completion done;
  for (int wakes = 0; tern_wait(worker, &done, 1, patience_ns) == 0; ++wakes) {
    CHECK(wakes < 10);
  }
  return done;
}

static tern_match exactly(uint64_t tag) {
  return (tern_match){self, tag, TERN_EXACT_TAG};
}

static void test_bursts() {
  enum { kCount = 300 };
  static uint64_t sent[kCount];
  static uint64_t arrived[kCount];
  static tern_plain_send sends[kCount];
  static tern_plain_receive receives[kCount];
  for (uint64_t i = 0; i < kCount; ++i) {
    sent[i] = i * i;
    sends[i] = (tern_plain_send){self, i, &sent[i], sizeof sent[i], 7};
    receives[i] = (tern_plain_receive){exactly(i), &arrived[i], sizeof arrived[i], 7};
  }
  CHECK(tern_receive_burst(worker, receives, kCount).count == kCount);
  CHECK(tern_send_burst(worker, sends, 200).count == 200);
  CHECK(tern_inject_burst(worker, sends + 200, 100).count == 100);
  for (int i = 0; i < kCount + 200; ++i) {
    const tern_completion done = next_completion();
    CHECK(done.status == TERN_OK && done.user == 7 && done.length == 8 && done.peer == self);
  }
  CHECK(memcmp(sent, arrived, sizeof sent) == 0);
  sends[0].to = TERN_ANY_PEER;
  CHECK(tern_send_burst(worker, sends, 1).status == TERN_INVALID_PEER);
}

static uint64_t called_with;

static void note_call(const tern_completion* done) {
  called_with = done->user;
}

static void test_tags_and_requests() {
  char text[4] = "";
  const tern_options with_data = {.immediate_data = 5,
                                  .flags = TERN_REUSABLE | TERN_WITH_IMMEDIATE_DATA};
  CHECK(tern_send(worker, self, 1, tern_bytes("abc", 4), &with_data).immediate);
  CHECK(tern_send(worker, self, 2, tern_bytes("x", 2), &with_data).immediate);
  CHECK(finish(tern_flush(worker, self, &follow)).kind == TERN_KIND_FLUSH);
  const tern_completion seen = finish(tern_probe(worker, exactly(1), &follow));
  CHECK(seen.length == 4 && seen.has_immediate_data && seen.value == 5);
  const uint64_t first = finish(tern_claim(worker, exactly(1), &follow)).handle;
  const uint64_t second = finish(tern_claim(worker, exactly(2), &follow)).handle;
  CHECK(finish(tern_receive_claimed(worker, first, tern_bytes(text, 4), &follow)).status ==
        TERN_OK);
  CHECK(finish(tern_discard(worker, second, &follow)).status == TERN_OK);
  CHECK(strcmp(text, "abc") == 0);

  const tern_options pooled = {
      .user = 9, .request = tern_new_request(worker), .callback = note_call};
  CHECK(tern_receive(worker, exactly(3), tern_bytes(nullptr, 0), &pooled).status == TERN_OK);
  CHECK(tern_cancel_unmatched(worker, nullptr) == TERN_INVALID_REQUEST);
  CHECK(tern_cancel(worker, pooled.request) == TERN_OK);
  tern_push(worker);
  CHECK(tern_wait_request(worker, pooled.request, patience_ns) == TERN_CANCELLED &&
        called_with == 9);
  CHECK(tern_request_result(pooled.request)->delivery == TERN_NOT_SENT);
  CHECK(tern_release_request(worker, pooled.request) == TERN_OK);

  const tern_options brief = {
      .request = &request, .timeout_ns = 1000, .flags = TERN_NEVER_IMMEDIATE};
  CHECK(finish(tern_receive(worker, exactly(3), tern_bytes(nullptr, 0), &brief)).status ==
        TERN_TIMED_OUT);
  CHECK(tern_test(worker, nullptr) && tern_request_result(nullptr)->status == TERN_INVALID_REQUEST);
  const tern_options both_levels = {.flags = TERN_REUSABLE | TERN_MATCHED};
  CHECK(tern_send(worker, self, 1, tern_bytes(nullptr, 0), &both_levels).status ==
        TERN_INVALID_OPTION);
}

static bool start_counting(void* object, bool receiving, uint64_t* size, void** state) {
  *size = 4;
  *state = object;
  return !receiving;
}

static bool pack_digits(void* state, uint64_t offset, void* bytes, size_t size) {
  (void)state;
  memcpy(bytes, &"1234"[offset], size);
  return true;
}

static void finish_counting(void* state) {
  ++*(int*)state;
}

static bool copy_and_count(void* context, void* to, const void* from, size_t size) {
  ++*(int*)context;
  memcpy(to, from, size);
  return true;
}

static void test_layouts() {
  static int copies;
  int finishes = 0;
  char spaced[] = "........";
  char left[2] = "";
  char right[4] = "";
  const struct tern_packer packer = {start_counting, pack_digits, nullptr, finish_counting};
  const struct tern_copier copier = {copy_and_count, copy_and_count, &copies};
  const struct iovec vectors[] = {{left, 1}, {right, 3}};
  tern_layout on_device = tern_vectors(vectors, 2);
  CHECK(tern_register_memory_kind(worker, &copier, &on_device.memory) == TERN_OK);
  finish(tern_send(worker, self, 4, tern_packed(&packer, &finishes), &follow));
  finish(tern_receive(worker, exactly(4), tern_strided(spaced, 4, 1, 2), &follow));
  finish(tern_send(worker, self, 4, tern_strided(spaced, 4, 1, 2), &follow));
  finish(tern_receive(worker, exactly(4), on_device, &follow));
  CHECK(strcmp(spaced, "1.2.3.4.") == 0 && strcmp(left, "1") == 0 && strcmp(right, "234") == 0);
  CHECK(finishes == 1 && copies > 0);
}

static struct Seen {
  tern_arrival arrival;
  uint64_t loan;
} seen;

static void keep_arrival(void* context, tern_arrival* arrival) {
  *(struct Seen*)context = (struct Seen){*arrival, tern_keep(worker)};
}

static void await_arrival() {
  for (int wakes = 0; seen.loan == 0; ++wakes) {
    CHECK(wakes < 10);
    tern_wait(worker, nullptr, 0, patience_ns);
  }
}

static void release_arrival() {
  CHECK(tern_release_loan(worker, seen.loan) == TERN_OK);
  seen.loan = 0;
}

static void test_handlers() {
  char reply[8] = "";
  const tern_options unordered = {.request = &request, .flags = TERN_UNORDERED};
  CHECK(tern_set_handler(worker, 1, keep_arrival, &seen) == TERN_OK);
  CHECK(tern_set_handler(worker, 99999, keep_arrival, nullptr) == TERN_INVALID_HANDLER);
  CHECK(tern_set_peer_context(worker, self, &self) == TERN_OK);
  finish(tern_send_active(worker, self, 1, "head", 5, tern_bytes("data", 5), &unordered));
  await_arrival();
  CHECK(seen.arrival.kind == TERN_ARRIVAL_MESSAGE && seen.arrival.peer_context == &self);
  CHECK(strcmp(seen.arrival.header, "head") == 0 && strcmp(seen.arrival.data, "data") == 0);
  release_arrival();

  const tern_started call =
      tern_call(worker, self, 1, nullptr, 0, tern_bytes(nullptr, 0), tern_bytes(reply, 8), &follow);
  await_arrival();
  release_arrival();
  CHECK(tern_reply(worker, &seen.arrival.caller, tern_bytes("pong", 5), nullptr).status == TERN_OK);
  CHECK(tern_reply(worker, &seen.arrival.caller, tern_bytes(nullptr, 0), nullptr).status ==
        TERN_INVALID_CALLER);
  CHECK(finish(call).length == 5 && strcmp(reply, "pong") == 0);
  CHECK(next_completion().kind == TERN_KIND_REPLY);
}

static void test_streams() {
  char text[5] = "";
  finish(tern_stream_send(worker, self, tern_bytes("abcdef", 6), &follow));
  finish(tern_stream_close(worker, self, &follow));
  CHECK(finish(tern_stream_receive(worker, self, tern_bytes(text, 4), true, 2, &follow)).length ==
        4);
  const tern_completion piece = finish(tern_stream_borrow(worker, self, &follow));
  CHECK(strcmp(text, "abcd") == 0 && piece.length == 2 &&
        memcmp(tern_borrowed(&piece), "ef", 2) == 0);
  CHECK(tern_release_loan(worker, piece.handle) == TERN_OK);
  CHECK(finish(tern_stream_borrow(worker, self, &follow)).status == TERN_END_OF_STREAM);
}

static void test_remote_memory() {
  uint64_t memory[2] = {0, 0};
  uint64_t value = 40;
  tern_remote at = {.peer = self, .offset = 8};
  const unsigned rights = TERN_READ | TERN_WRITE | TERN_ATOMICS;
  const tern_atomic_spec swap_if = {TERN_COMPARE_SWAP, 8, true, .operand = 42, .expected = 40};
  CHECK(tern_register_region(worker, tern_bytes(memory, 16), rights, &at.key) == TERN_OK);
  CHECK(tern_register_region_as(worker, tern_bytes(memory, 16), rights, at.key) ==
        TERN_INVALID_ARGUMENT);
  CHECK(tern_deregister_region(worker, at.key) == TERN_OK);
  at.key = 0x5eed5eed5eed;
  CHECK(tern_register_region_as(worker, tern_bytes(memory, 16), rights, at.key) == TERN_OK);
  CHECK(finish(tern_put(worker, at, tern_bytes(&value, 8), &follow)).status == TERN_OK);
  CHECK(tern_fence(worker, self) == TERN_OK);
  CHECK(finish(tern_atomic(worker, at, swap_if, &follow)).value == 40);
  CHECK(finish(tern_get(worker, at, tern_bytes(&value, 8), &follow)).status == TERN_OK &&
        value == 42);
  finish(tern_put_notify(worker, at, tern_bytes(&value, 8), 1, 6, &follow));
  await_arrival();
  CHECK(seen.arrival.kind == TERN_ARRIVAL_PUT && seen.arrival.immediate_data == 6);
  release_arrival();
  CHECK(tern_deregister_region(worker, at.key) == TERN_OK);
  CHECK(finish(tern_get(worker, at, tern_bytes(&value, 8), &follow)).status == TERN_BAD_KEY);
}

static tern_peer_event events[4];
static int event_count;

static void note_event(void* context, const tern_peer_event* event) {
  CHECK(context == events && event_count < 4);
  events[event_count++] = *event;
}

static void await_events(tern_worker* watcher, int count) {
  for (int wakes = 0; event_count < count; ++wakes) {
    CHECK(wakes < 10);
    tern_wait(watcher, nullptr, 0, patience_ns);
  }
}

static void test_peer_events(tern_context* context) {
  const enum tern_peer_event_kind expected[] = {TERN_PEER_EVENT_CONNECTED, TERN_PEER_EVENT_DOWN,
                                                TERN_PEER_EVENT_RESTARTED,
                                                TERN_PEER_EVENT_CONNECTED};
  tern_worker* watcher = nullptr;
  tern_worker* other = nullptr;
  tern_peer peer = TERN_ANY_PEER;
  char address[TERN_ADDRESS_SIZE];
  event_count = 0;
  CHECK(tern_worker_open(context, 0, &watcher) == TERN_OK);
  CHECK(tern_worker_open(context, 0, &other) == TERN_OK);
  tern_address(other, address);
  CHECK(tern_set_peer_handler(watcher, note_event, events) == TERN_OK);
  CHECK(tern_connect(watcher, address, &peer) == TERN_OK);
  CHECK(tern_set_peer_context(watcher, peer, &event_count) == TERN_OK);
  await_events(watcher, 1);
  tern_worker_destroy(other);
  const uint16_t port = (uint16_t)strtoul(strrchr(address, ':') + 1, nullptr, 10);
  CHECK(tern_worker_open(context, port, &other) == TERN_OK);
  await_events(watcher, 2);
  CHECK(tern_connect(watcher, address, &peer) == TERN_OK);
  await_events(watcher, 4);
  for (int i = 0; i < 4; ++i) {
    CHECK(events[i].kind == expected[i] && events[i].peer == peer);
    CHECK(events[i].peer_context == &event_count);
    CHECK(events[i].cause == (i == 1 ? TERN_PEER_CLOSED : TERN_OK));
  }
  /* The close would bring a fifth event. */
  CHECK(tern_set_peer_handler(watcher, nullptr, nullptr) == TERN_OK);
  tern_worker_destroy(watcher);
  tern_worker_destroy(other);
}

static void test_waiting_and_closing(const char* address) {
  char text[200];
  tern_counter counter;
  struct pollfd readable = {.events = POLLIN};
  CHECK(tern_descriptor(worker, &readable.fd) == TERN_OK && tern_poll(worker, nullptr, 0) == 0);
  CHECK(tern_arm(worker) == TERN_OK && poll(&readable, 1, 0) == 0);
  tern_wake(worker);
  CHECK(poll(&readable, 1, 0) == 1);
  CHECK(tern_counters(worker, &counter, 1) > 1 && strcmp(counter.name, "messages_sent") == 0);
  CHECK(counter.value > 300);
  CHECK(tern_address_of(worker, self, text) == TERN_OK && strcmp(text, address) == 0);
  tern_explain(worker, TERN_DECLINED, self, text, sizeof text);
  CHECK(strstr(text, address) == text && strstr(text, tern_status_text(TERN_DECLINED)) != nullptr);
  CHECK(tern_close_peer(worker, self, true, 3) == TERN_OK && next_completion().user == 3);
  CHECK(tern_close(worker, false).kind == TERN_KIND_CLOSE);
  CHECK(tern_fence(worker, self) == TERN_CLOSED);
}

static void test_mode(tern_mode mode) {
  static const char secret[] = "thirty-two bytes or more of anything";
  tern_config config = {.faults = "loss=0.05",
                        .settings = "max_peers=4,peer_timeout=30s",
                        .mode = mode,
                        .key_file = "/dev/null"};
  tern_context* context = nullptr;
  char address[TERN_ADDRESS_SIZE];
  CHECK(tern_context_open(&config, &context) == TERN_INVALID_ARGUMENT);
  CHECK(strstr(tern_last_error(), "'/dev/null' has 0 bytes") != nullptr);
  config.secret = mode == TERN_MODE_INLINE ? secret : nullptr;
  config.secret_size = mode == TERN_MODE_INLINE ? sizeof secret : 0;
  CHECK(tern_context_open(&config, &context) == TERN_INVALID_ARGUMENT);
  config.key_file = nullptr;
  CHECK(tern_context_open(&config, &context) == TERN_OK && tern_context_mode(context) == mode);
  CHECK(tern_context_set(context, "peer_timeout", "30s") == TERN_OK);
  CHECK(tern_context_set(context, "max_peers", "1") == TERN_INVALID_ARGUMENT);
  CHECK(tern_start_capture("/dev/null") == TERN_SYSTEM_ERROR);
  CHECK(tern_stop_capture() == TERN_INVALID_ARGUMENT);
  CHECK(tern_worker_open(context, 0, &worker) == TERN_OK);
  tern_address(worker, address);
  CHECK(tern_connect(worker, "nowhere", &self) == TERN_INVALID_ARGUMENT);
  CHECK(strstr(tern_last_error(), "nowhere") != nullptr);
  CHECK(tern_connect(worker, address, &self) == TERN_OK);
  tern_request_init(&request);
  test_bursts();
  test_tags_and_requests();
  test_layouts();
  test_handlers();
  test_streams();
  test_remote_memory();
  test_peer_events(context);
  test_waiting_and_closing(address);
  tern_worker_destroy(worker);
  tern_context_destroy(context);
}

/* As in a DPDK application, the EAL is the program's own. */
int main() {
  char lcores[32];
  (void)snprintf(lcores, sizeof lcores, "--lcores=(0,1)@%d", sched_getcpu());
  char* args[] = {"c-tests", "--no-huge", "--no-pci", "--no-shconf", "--log-level=*:error", lcores};
  CHECK(rte_eal_init(6, args) >= 0);
  test_mode(TERN_MODE_INLINE);
  test_mode(TERN_MODE_DEDICATED);
  rte_eal_cleanup();
  printf("2 passed, 0 failed\n");
  return 0;
}
