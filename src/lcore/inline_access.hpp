#pragma once

#include "lcore/access.hpp"
#include "lcore/caretaker.hpp"
#include "lcore/station.hpp"

namespace tern::lcore {

/// Inline mode: the worker's own calls turn the engine.
class InlineAccess final : public Access {
 public:
  InlineAccess(Station& station, messaging::Endpoint& endpoint, Caretaker& caretaker)
      : station_(station), engine_(station.engine()), endpoint_(endpoint), caretaker_(caretaker) {}

  void send(std::span<const Send> burst) override;
  std::size_t inject(std::span<const Send> burst) override;
  void receive(std::span<const Receive> burst) override;
  Start start(const messaging::Command& command, Completion* immediate) override;
  /// start(), for a short message that follows another since the last poll; or false, and nothing.
  /// Being no virtual call, this is compiled for each kind of operation.
  bool pack_behind(const messaging::Command& command);
  void act(const messaging::Action& action) override;
  void take_back(std::size_t arrivals, std::span<void* const> holds) override;
  Polled poll(std::span<Completion> out, std::span<messaging::Notice> notices,
              bool waiting) override;
  void push() override;
  bool arm() override;
  void disarm() override;
  bool deliver() override;

 private:
  template <class Post>
  auto post_sends(bool lone, Post post);
  Start start_control(const messaging::Command& command, Completion* immediate);
  bool transmit_if_ready() { return engine_.scheduler().has_ready() && transmit(); }
  bool transmit();

  Station& station_;
  Engine& engine_;
  messaging::Endpoint& endpoint_;
  Caretaker& caretaker_;
  bool sent_since_poll_ = false;
  std::uint64_t prompt_sends_ = 0;
};

}  // namespace tern::lcore
