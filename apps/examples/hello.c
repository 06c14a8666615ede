/* Two workers in one process exchange a message over kernel UDP. For a DPDK port, pass a
 * tern_config with .link = "ethdev:0,ip=10.0.0.1/24". */
#include <stdio.h>
#include <stdlib.h>

#include <tern/tern.h>

static void require(tern_status status, const char* detail) {
  if (status != TERN_OK) {
    (void)fprintf(stderr, "%s: %s\n", tern_status_text(status), detail);
    exit(1);
  }
}

static void set_up(tern_status status) {
  require(status, tern_last_error());
}

int main() {
  tern_context* context = nullptr;
  tern_worker* server = nullptr;
  tern_worker* client = nullptr;
  tern_peer peer = TERN_ANY_PEER;
  char address[TERN_ADDRESS_SIZE];
  set_up(tern_context_open(nullptr, &context));
  set_up(tern_worker_open(context, 0, &server));
  set_up(tern_worker_open(context, 0, &client));
  tern_address(server, address);
  set_up(tern_connect(client, address, &peer));

  const char text[] = "hello";
  char buffer[64];
  tern_request received;
  tern_request_init(&received);
  const tern_match match = {.from = TERN_ANY_PEER, .tag = 7, .mask = TERN_EXACT_TAG};
  const tern_options follow = {.request = &received};
  const tern_options copy = {.flags = TERN_REUSABLE};
  require(tern_receive(server, match, tern_bytes(buffer, sizeof buffer), &follow).status,
          "receive");
  require(tern_send(client, peer, 7, tern_bytes(text, sizeof text), &copy).status, "send");
  require(tern_wait_request(server, &received, TERN_FOREVER), "wait");

  set_up(tern_address_of(server, tern_request_result(&received)->peer, address));
  printf("%s from %s\n", buffer, address);
  tern_worker_destroy(client);
  tern_worker_destroy(server);
  tern_context_destroy(context);
  return 0;
}
