#include "pmd_glue/faulty_queue.hpp"

#include <chrono>
#include <limits>
#include <random>
#include <utility>

#include <tern/status.hpp>

#include "mempool/transmit_batch.hpp"
#include "pmd_glue/option_list.hpp"

namespace tern::link {
namespace {

class FaultyQueue final : public Queue {
 public:
  FaultyQueue(std::unique_ptr<Queue> queue, const Link& link, const Faults& faults,
              Counters& counters)
      : queue_(std::move(queue)),
        faults_(faults),
        counters_(counters),
        random_(faults.seed),
        out_(queue_->pool(), TransmitBatch::kLargestBurst, link.shape().header_bytes, link.mapped) {
  }

  std::uint16_t bind(std::uint16_t port) override { return queue_->bind(port); }
  void unbind(std::uint16_t port) override { queue_->unbind(port); }
  std::uint16_t open_source_port() override { return queue_->open_source_port(); }
  [[nodiscard]] const mem::MbufPool& pool() const override { return queue_->pool(); }
  void push_out(Time now) override { queue_->push_out(now); }
  [[nodiscard]] Readiness readiness(const Address& to) override { return queue_->readiness(to); }
  [[nodiscard]] std::uint64_t overruns() const override { return queue_->overruns(); }

  void count_mbufs(mem::Census& census) const override {
    queue_->count_mbufs(census);
    out_.count_mbufs(census);
    census.add(mem::Census::sending, late_.frame.get());
  }

  /// The frames that it still holds are lost.
  std::unique_ptr<Queue> unwrap() {
    counters_.faults_lost += out_.size() + (late_.frame ? 1 : 0);
    return std::move(queue_);
  }

  std::span<const Incoming> receive(Time now) override {
    if (late_.frame && now >= late_until_ && !out_.full()) {
      out_.add(std::move(late_));
    }
    flush(now);
    return queue_->receive(now);
  }

  std::size_t transmit(std::span<Outgoing> frames, Time now) override {
    std::size_t taken = 0;
    // Past its burst, the batch still has room for a duplicate and a late frame.
    for (; taken < frames.size() && out_.room() != 0; ++taken) {
      damage(std::move(frames[taken]), now);
    }
    flush(now);
    return taken;
  }

 private:
  // A reordered frame is overtaken by up to this many, or for this long if none follow.
  static constexpr unsigned kMostOvertakers = 8;
  static constexpr Duration kLongestDelay = std::chrono::microseconds(50);

  bool happens(double probability, std::uint64_t& counter) {
    const bool hit = probability > 0 && std::bernoulli_distribution(probability)(random_);
    counter += hit ? 1 : 0;
    return hit;
  }

  void damage(Outgoing outgoing, Time now) {
    if (happens(faults_.loss, counters_.faults_lost)) {
      return;
    }
    // The application's own memory must not be damaged, or be read late.
    const auto flat = [&] { return outgoing.frame.flatten(), outgoing.frame.bytes(); };
    if (happens(faults_.duplicate, counters_.faults_duplicated)) {
      if (std::byte* copy = out_.add(outgoing.route, outgoing.frame.total_size())) {
        mem::copy(copy, flat());
        out_.frames().back().way_back() = outgoing.way_back();
      }
    }
    if (happens(faults_.corrupt, counters_.faults_corrupted)) {
      const std::uint64_t bit = random_() % (8 * outgoing.frame.total_size());
      flat()[bit / 8] ^= std::byte{1} << (bit % 8);
    }
    if (!late_.frame && happens(faults_.reorder, counters_.faults_reordered)) {
      outgoing.frame.flatten();
      late_ = std::move(outgoing);
      late_until_ = now + kLongestDelay;
      overtakers_left_ = 1 + (random_() % kMostOvertakers);
      return;
    }
    out_.add(std::move(outgoing));
    if (late_.frame && --overtakers_left_ == 0) {
      out_.add(std::move(late_));
    }
  }

  void flush(Time now) {
    if (!out_.empty()) {
      out_.remove_first(queue_->transmit(out_.frames(), now));
    }
  }

  std::unique_ptr<Queue> queue_;
  Faults faults_;
  Counters& counters_;
  std::mt19937_64 random_;
  TransmitBatch out_;
  Outgoing late_;
  Time late_until_{};
  std::uint64_t overtakers_left_ = 0;
};

}  // namespace

void check_faults(const Faults& faults) {
  for (const double probability : {faults.loss, faults.duplicate, faults.reorder, faults.corrupt}) {
    if (!(probability >= 0) || probability > 1) {
      throw Error(Status::invalid_argument, "faults: each probability must be from 0 to 1");
    }
  }
}

void set_faults(std::unique_ptr<Queue>& queue, const Link& link, const Faults& faults,
                Counters& counters) {
  if (auto* faulty = dynamic_cast<FaultyQueue*>(queue.get())) {
    queue = faulty->unwrap();
  }
  if (faults.loss + faults.duplicate + faults.reorder + faults.corrupt != 0) {
    queue = std::make_unique<FaultyQueue>(std::move(queue), link, faults, counters);
  }
}

}  // namespace tern::link

namespace tern {

Faults Faults::parse(std::string_view text) {
  link::OptionList options("faults " + link::quoted(text), text);
  const auto probability = [&](const char* key) {
    return options.take_number(key, 0.0, 1.0).value_or(0);
  };
  const Faults faults{
      probability("loss"), probability("dup"), probability("reorder"), probability("corrupt"),
      options.take_number<std::uint64_t>("seed", 0, std::numeric_limits<std::uint64_t>::max())
          .value_or(1)};
  options.finish();
  return faults;
}

}  // namespace tern
