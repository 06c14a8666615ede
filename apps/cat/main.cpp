#include <unistd.h>

#include <CLI/CLI.hpp>

#include "cat/transfer.hpp"
#include "common/tool.hpp"

int main(int argc, char** argv) try {
  using namespace tern;
  apps::Tool tool;
  CLI::App app("Pipes stdin to a peer's stdout. Exits with 0 only if the peer wrote every byte.",
               "tern-cat");
  bool listen = false;
  app.add_flag("--listen", listen, "Wait for one sender, and write its bytes to stdout");
  tool.add_peer_option(app);
  tool.add_link_options(app);

  return tool.run(app, argc, argv, [&] {
    const std::optional<Address> peer = tool.peer();
    if (listen == peer.has_value()) {
      apps::usage_error("give either --listen or --peer IP[:PORT]");
    }
    apps::require_open(listen ? STDOUT_FILENO : STDIN_FILENO);
    tool.start_eal();
    Context context(tool.config());
    if (peer) {
      apps::send_stdin(context, tool.port_or(0), *peer);
    } else {
      apps::receive_to_stdout(context, tool.port_or(kDefaultPort));
    }
  });
} catch (const std::exception& error) {
  tern::apps::tell(std::string(error.what()) + "\n");
  return 1;
}
