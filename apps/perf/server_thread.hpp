#pragma once

#include <cstdint>
#include <future>
#include <string>
#include <thread>

#include <tern/tern.hpp>

namespace tern::perf {

/// A Server on a thread of its own.
class ServerThread {
 public:
  /// Returns once it is listening, or throws.
  ServerThread(Context& context, std::uint16_t port);

  [[nodiscard]] const Address& address() const { return address_; }
  /// Closes the server. Returns the last thing that went wrong with it or a client, if anything
  /// did.
  std::string stop();

 private:
  void run(const std::stop_token& stop, Context& context, std::uint16_t port);

  std::promise<Address> ready_;
  Address address_;
  std::string failure_;
  std::jthread thread_;
};

}  // namespace tern::perf
