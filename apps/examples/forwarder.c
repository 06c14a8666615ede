/* An L2 forwarder that owns the EAL, two ports, the pool and the loop. Tern is a guest on the first
 * port, and echoes every tagged message while all other traffic is forwarded.
 *
 *   forwarder EAL-ARGS -- IP/PREFIX [PEER]
 *
 * With PEER it also sends that one a message each time the last has come back. SIGUSR1 closes Tern
 * and leaves the forwarding running; SIGINT or SIGTERM ends it. */
#include <inttypes.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include <tern/tern.h>

enum { kBurst = 32, kDescriptors = 1024, kMbufs = 8191, kPort = 8376 };
enum { kRequestTag = 1, kEchoTag = 2 };

static volatile sig_atomic_t last_signal;

struct Messenger {
  tern_context* context;
  tern_worker* worker;
  tern_peer peer;
  uint64_t request;
  uint64_t echo;
  uint64_t echoed;
  uint64_t round_trips;
};

static void note_signal(int number) {
  last_signal = number;
}

static void require(tern_status status) {
  if (status != TERN_OK) {
    rte_exit(EXIT_FAILURE, "%s: %s\n", tern_status_text(status), tern_last_error());
  }
}

static void start_port(uint16_t port, struct rte_mempool* pool) {
  const struct rte_eth_conf conf = {0};
  if (rte_eth_dev_configure(port, 1, 1, &conf) != 0 ||
      rte_eth_rx_queue_setup(port, 0, kDescriptors, rte_socket_id(), nullptr, pool) != 0 ||
      rte_eth_tx_queue_setup(port, 0, kDescriptors, rte_socket_id(), nullptr) != 0 ||
      rte_eth_dev_start(port) != 0) {
    rte_exit(EXIT_FAILURE, "cannot start port %u\n", port);
  }
  rte_eth_promiscuous_enable(port);
}

static size_t transmit(uint16_t port, struct rte_mbuf** burst, size_t count) {
  const uint16_t sent = count != 0 ? rte_eth_tx_burst(port, 0, burst, (uint16_t)count) : 0;
  rte_pktmbuf_free_bulk(burst + sent, (unsigned)count - sent);
  return sent;
}

static void expect(const struct Messenger* self, uint64_t tag, uint64_t* number) {
  const tern_plain_receive wanted = {
      {TERN_ANY_PEER, tag, TERN_EXACT_TAG}, number, sizeof *number, 0};
  require(tern_receive_burst(self->worker, &wanted, 1).status);
}

/* A peer that has gone is no reason to stop forwarding. */
static void tell(const struct Messenger* self, tern_peer to, uint64_t tag, uint64_t number) {
  const tern_plain_send message = {to, tag, &number, sizeof number, 0};
  tern_inject_burst(self->worker, &message, 1);
}

static void open_messenger(struct Messenger* self, const char* address, const char* peer) {
  /* With no queue= in the link, the packets go through feed and drain. */
  char link[128];
  (void)snprintf(link, sizeof link, "guest:0,ip=%s,pool=forwarding", address);
  const tern_config config = {.link = link};
  require(tern_context_open(&config, &self->context));
  require(tern_worker_open(self->context, kPort, &self->worker));
  expect(self, kRequestTag, &self->request);
  expect(self, kEchoTag, &self->echo);
  if (peer != nullptr) {
    require(tern_connect(self->worker, peer, &self->peer));
    tell(self, self->peer, kRequestTag, 1);
  }
  char text[TERN_ADDRESS_SIZE];
  tern_address(self->worker, text);
  (void)fprintf(stderr, "listening on %s\n", text);
}

static void send_for_tern(const struct Messenger* self) {
  struct rte_mbuf* burst[kBurst];
  transmit(0, burst, tern_context_drain(self->context, 0, burst, kBurst));
}

static void serve(struct Messenger* self) {
  tern_completion done;
  if (tern_poll(self->worker, &done, 1) == 1) {
    if (done.tag == kRequestTag) {
      tell(self, done.peer, kEchoTag, self->request);
      ++self->echoed;
    } else if (self->echo == self->round_trips + 1) {
      tell(self, self->peer, kRequestTag, ++self->round_trips + 1);
    }
    expect(self, done.tag, done.tag == kRequestTag ? &self->request : &self->echo);
  }
  send_for_tern(self);
}

/* A draining close would wait for packets that only this loop can move. */
static void close_messenger(struct Messenger* self) {
  tern_close(self->worker, true);
  tern_worker_destroy(self->worker);
  send_for_tern(self);
  tern_context_destroy(self->context);
  self->context = nullptr;
  (void)fprintf(stderr, "Tern is closed\n");
}

int main(int argc, char** argv) {
  const int taken = rte_eal_init(argc, argv);
  if (taken < 0 || argc - taken < 2 || argc - taken > 3 || rte_eth_dev_count_avail() != 2) {
    rte_exit(2, "usage: forwarder EAL-ARGS -- IP/PREFIX [PEER], with two ports\n");
  }
  struct rte_mempool* pool = rte_pktmbuf_pool_create(
      "forwarding", kMbufs, 256, 0, RTE_MBUF_DEFAULT_BUF_SIZE, (int)rte_socket_id());
  if (pool == nullptr) {
    rte_exit(EXIT_FAILURE, "cannot make the pool; give the EAL more memory\n");
  }
  start_port(0, pool);
  start_port(1, pool);
  const struct sigaction action = {.sa_handler = note_signal};
  sigaction(SIGUSR1, &action, nullptr);
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);

  struct Messenger messenger = {};
  open_messenger(&messenger, argv[taken + 1], argv[taken + 2]);
  uint64_t forwarded = 0;
  for (int seen = 0; seen == 0 || seen == SIGUSR1;) {
    seen = last_signal;
    for (uint16_t port = 0; port < 2; ++port) {
      struct rte_mbuf* burst[kBurst];
      size_t count = rte_eth_rx_burst(port, 0, burst, kBurst);
      if (port == 0 && messenger.context != nullptr) {
        count = tern_context_feed(messenger.context, 0, burst, count);
      }
      forwarded += transmit(port ^ 1U, burst, count);
    }
    if (messenger.context != nullptr) {
      seen == 0 ? serve(&messenger) : close_messenger(&messenger);
    }
  }
  printf("forwarded %" PRIu64 " frames, echoed %" PRIu64 " messages, made %" PRIu64
         " round trips\n",
         forwarded, messenger.echoed, messenger.round_trips);
  rte_eth_dev_stop(0);
  rte_eth_dev_stop(1);
  return rte_eal_cleanup();
}
