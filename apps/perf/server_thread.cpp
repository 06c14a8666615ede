#include "perf/server_thread.hpp"

#include <optional>

#include "perf/server.hpp"

namespace tern::perf {

ServerThread::ServerThread(Context& context, std::uint16_t port) {
  std::future<Address> listening = ready_.get_future();
  thread_ = std::jthread(
      [this, &context, port](const std::stop_token& stop) { run(stop, context, port); });
  address_ = listening.get();
}

// The server is made here, which gives this thread its mempool cache.
void ServerThread::run(const std::stop_token& stop, Context& context, std::uint16_t port) {
  if (context.mode() == Mode::inlined) {
    Eal::pin_thread(1);
  }
  std::optional<Server> server;
  try {
    ready_.set_value(server.emplace(context, port, nullptr).worker().address());
    while (!stop.stop_requested()) {
      server->step(std::chrono::milliseconds(10));
    }
    failure_ = server->take_failure();
  } catch (const std::exception& error) {
    failure_ = error.what();
    if (!server) {
      ready_.set_exception(std::current_exception());
    }
  }
}

std::string ServerThread::stop() {
  thread_ = {};
  return failure_;
}

}  // namespace tern::perf
