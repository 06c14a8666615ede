#pragma once

#include <cstdint>
#include <optional>

namespace tern::transport {

/// Keeps a flow from being starved by others that ignore delay, as TCP does.
///
/// When a queue stays long although the window is cut, the flow answers to loss instead, for a
/// stint. It then rests, and answers to delay again: if the rivals were only other flows like this
/// one, they rest at about the same time, and the queue goes. So the first stint is a short
/// trial. Beside a rival that seems to ignore loss too, it measures the bottleneck once, and keeps
/// a share of it.
///
/// Times here are multiples of the queue target.
class Rivalry {
 public:
  enum class Stance : std::uint8_t {
    none,
    /// Grow quickly, until something is lost.
    claim,
    share,
    /// Grow quickly, or not at all, whatever is lost.
    push,
    stand,
    /// The measuring is over, and has left the window too large.
    back_off,
  };

  [[nodiscard]] bool is_on() const { return stance_ != Stance::none; }

  struct Stretch {
    float time = 0;
    float delivered = 0;
    float resent = 0;
  };
  /// `queueing` is given if the round tells what others are doing to the queue.
  Stance end_round(const Stretch& round, std::optional<float> queueing);

 private:
  /// The usual queue of flows that heed delay.
  static constexpr float kOwnQueue = 0.75F;

  /// With no stint for this long, the rival has gone.
  static constexpr float kMemory = 2048;

  enum class Plan : std::uint8_t { trial, share, measure, guard, resign };

  Stance watch(const Stretch& round, float queueing);
  Stance end_epoch(const Stretch& epoch);

  /// Single rounds say little, so it judges by several.
  Stretch epoch_;
  /// Of the latest stint and its rest together.
  float time_left_ = -kMemory;
  float usual_queueing_ = kOwnQueue;
  float capacity_ = 0;
  float usual_loss_ = 0;
  float usual_rate_ = 0;
  Plan plan_ = Plan::trial;
  Stance stance_ = Stance::none;
  std::uint8_t rounds_ = 0;
  /// While measuring: how many more epochs the rate has in which to rise.
  std::uint8_t patience_ = 0;
};

}  // namespace tern::transport
