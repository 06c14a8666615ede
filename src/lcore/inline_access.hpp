#pragma once

#include "lcore/access.hpp"
#include "lcore/station.hpp"

namespace tern::lcore {

/// Inline mode: the worker's own calls turn the engine.
class InlineAccess final : public Access {
 public:
  InlineAccess(Station& station, messaging::Endpoint& endpoint)
      : station_(station), engine_(station.engine()), endpoint_(endpoint) {}

  void send(std::span<const Send> burst) override;
  std::size_t inject(std::span<const Send> burst) override;
  void receive(std::span<const Receive> burst) override;
  void control(const Control& control) override;
  Polled poll(std::span<Completion> out, bool waiting) override;

 private:
  template <class Post>
  std::size_t post_sends(std::span<const Send> burst, Post post);
  bool transmit_if_ready();

  Station& station_;
  Engine& engine_;
  messaging::Endpoint& endpoint_;
  bool sent_since_poll_ = false;
  std::uint64_t prompt_sends_ = 0;
};

}  // namespace tern::lcore
