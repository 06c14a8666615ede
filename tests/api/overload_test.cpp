// Workers that are sent more than they take, and limits that are reached.
#include <gmock/gmock.h>
#include <sys/prctl.h>

#include "api/two_workers.hpp"
#include "mempool/poison.hpp"
#include "support/resident.hpp"

namespace tern::test {
namespace {

constexpr std::uint64_t kKibibyte = 1024;
constexpr std::uint64_t kMebibyte = kKibibyte * kKibibyte;
constexpr HandlerId kHandler = 1;

class Overload : public TwoWorkers {
 protected:
  /// Waits for `count` completions of `a`, which must all be successes.
  void confirm(std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      ASSERT_EQ(a().status_of(0), Status::ok);
    }
  }
};

TEST_P(Overload, AWorkerThatNeverPollsHoldsUpNobody) {
  // Each is more than the rings hold, and the second is more than can be lent.
  constexpr std::size_t kReceives = 5000;
  constexpr std::size_t kArrivals = 2000;
  constexpr std::size_t kUnexpected = 1000;
  constexpr std::uint64_t kBudget = 4 * kMebibyte;
  open({.max_operations = kReceives, .eager_budget = kBudget});
  const std::span<const std::byte> bytes = messages.emplace_back(8000);
  std::size_t dispatched = 0;
  auto count = [&](const auto&) { ++dispatched; };
  TestWorker stalled(context(1));
  stalled.set_handler(kHandler, count);
  const Peer peer = a().connect(stalled.address());
  for (std::size_t i = 0; i < kReceives; ++i) {
    accept(stalled.receive({.tag = 1}, {}, {.callback = i % 2 == 0 ? count : Callback{}}));
    accept(a().send(peer, 1, {}));
  }
  confirm(kReceives);
  for (std::size_t i = 0; i < kArrivals; ++i) {
    accept(a().send_active(peer, kHandler, {}, bytes.first(900)));
  }
  confirm(kArrivals);
  for (std::size_t i = 0; i < kUnexpected; ++i) {
    accept(a().send(peer, 2, bytes));
  }
  serve_until([&] { return stalled.counters().eager_bytes_held > kBudget / 10 * 9; });
  EXPECT_EQ(stalled.counters().messages_received, kReceives + kArrivals);
  EXPECT_EQ(stalled.receive({.tag = 2}), Status::try_again);

  // Its neighbour on the port and its sender go on, and it still confirms another peer's message.
  transfer(3 * kMebibyte);
  auto reply = [&](Arrival& call) { accept(b().reply(call.caller, {})); };
  b().set_handler(kHandler, reply);
  const auto call = [&](const Options& how) { return a().call(to_b, kHandler, {}, {}, {}, how); };
  EXPECT_EQ(serve(call).status, Status::ok);
  TestWorker newcomer(context(0));
  accept(newcomer.send(newcomer.connect(stalled.address()), 3, bytes));
  EXPECT_EQ(newcomer.status_of(0), Status::ok);
  EXPECT_EQ(dispatched, 0U);

  serve_until([&] { return stalled.collect(), dispatched == (kReceives / 2) + kArrivals; });
  Buffer& arrived = messages.emplace_back(bytes.size());
  const std::vector<Receive> receives(kUnexpected, {.tag = 2, .buffer = arrived, .user = 2});
  ASSERT_EQ(stalled.receive(receives).count, kUnexpected);
  for (std::size_t i = 0; i < kUnexpected; ++i) {
    ASSERT_EQ(stalled.status_of(2), Status::ok);
  }
  confirm(kUnexpected);
  EXPECT_EQ(stalled.counters().connections_ended, 0U);
}

TEST_P(Overload, OnePeerTooManyIsToldWhyAtEitherEnd) {
  open({.max_peers = 1});
  transfer(8);
  TestWorker third(context(0));
  EXPECT_EQ(error_from([&] { b().connect(third.address()); }),
            "cannot connect to " + to_string(third.address()) + ": max_peers are already in use");

  const auto send_to_b = [&] {
    const Peer peer = third.connect(b().address());
    const Status posted = third.send({peer});
    return third.explain(posted == Status::ok ? third.status_of(0) : posted, peer);
  };
  EXPECT_EQ(send_to_b(), to_string(b().address()) +
                             ": the peer refused the connection: it is at max_peers, or closing");
  transfer(8);
  EXPECT_EQ(a().close().status, Status::ok);
  serve_until([&] { return b().counters().connections_ended == 1; });
  EXPECT_EQ(send_to_b(), to_string(b().address()) + ": ok");
}

INSTANTIATE_TEST_SUITE_P(, Overload, every_variant(), name_of);

/// The formula in docs/configuration.md. Messages alone need two `budgets`, and anything ten.
std::uint64_t memory_cap(const Settings& settings, std::uint64_t budgets) {
  constexpr std::uint64_t kMtu = 1500;
  return (budgets * settings.eager_budget) + (1280 * settings.max_operations) +
         (kKibibyte * settings.max_injects) + (64 * settings.max_regions) +
         (((12 * kKibibyte) + (settings.window_frames / 8)) * settings.max_peers) +
         ((kMtu + 128) * (settings.send_frames + (4 * settings.max_peers) + 2048)) +
         (6 * kMebibyte);
}

/// Floods a worker that receives nothing, and weighs it.
class MemoryCap : public TwoWorkers {
 protected:
  static constexpr Settings kSettings{.max_peers = 8,
                                      .max_operations = 64,
                                      .max_injects = 64,
                                      .eager_budget = 8 * kMebibyte,
                                      .send_frames = 256};
  static constexpr std::uint64_t kCells = kSettings.eager_budget / 128;

  /// Starts operation `number` of a sender.
  using Post = std::function<Started(Worker& sender, const Remote& target, std::uint64_t number)>;
  using IsFull = bool (*)(const Counters& of_target);

  static bool holds_its_budget(const Counters& counters) {
    return counters.eager_bytes_held > kSettings.eager_budget / 10 * 9;
  }

  void flood(std::uint64_t budgets, const Post& post, IsFull is_full = holds_its_budget,
             const Faults& faults = {}) {
    // The cap is in small pages.
    ASSERT_EQ(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0), 0);
    // Meson has malloc fill what it hands out, which would make the senders' reserves resident.
    mallopt(M_PERTURB, 0);
    Context near({.link = link(0), .mode = GetParam().mode, .faults = faults});
    Context far({.link = link(1), .mode = GetParam().mode, .settings = kSettings});
    const std::uint64_t before = resident_bytes();
    Worker target(far);
    target.set_handler(kHandler, Handler([](void*, Arrival&) {}));
    send_until_full(near, target, post, is_full);
    // A search that fails puts every message in the index.
    EXPECT_EQ(finish(target, [&](const Options& how) { return target.probe({.tag = ~Tag{}}, how); })
                  .status,
              Status::no_match);
    target.close(CloseMode::force);
    // Its pages stay until it is destroyed, so this is its peak. The senders' have gone.
    const std::uint64_t after = resident_bytes();
    if (!mem::kAddressSanitizer) {
      EXPECT_LE(after, before + memory_cap(kSettings, budgets));
      EXPECT_GE(after, before + (kSettings.eager_budget / 2));
    }
  }

  Buffer bytes = Buffer(4 * kMebibyte);
  Buffer region = Buffer(4 * kMebibyte);

 private:
  void send_until_full(Context& near, Worker& target, const Post& post, IsFull is_full) {
    const Key key = target.register_region(region, {true, true, true});
    std::vector<std::pair<Worker, Remote>> senders;
    while (senders.size() < 4) {
      auto& [sender, remote] = senders.emplace_back(near, Remote{.key = key});
      remote.peer = sender.connect(target.address());
    }
    const auto limit = std::chrono::steady_clock::now() + kPatience;
    std::uint64_t number = 0;
    // It goes on once the target is full, to show that no more gets in.
    for (int rounds_full = 0; rounds_full < 50 && std::chrono::steady_clock::now() < limit;) {
      for (auto& [sender, remote] : senders) {
        for (int i = 0; i < 256 && post(sender, remote, number).status == Status::ok; ++i) {
          ++number;
        }
        std::array<Completion, 256> some;
        sender.wait(some, 50us);
      }
      rounds_full += rounds_full != 0 || is_full(target.counters()) ? 1 : 0;
    }
    EXPECT_LT(std::chrono::steady_clock::now(), limit) << "the target never filled";
    EXPECT_LE(target.counters().eager_bytes_held, kSettings.eager_budget);
    EXPECT_EQ(target.counters().connections_ended, 0U);
    for (auto& [sender, remote] : senders) {
      sender.close(CloseMode::force);
    }
  }
};

TEST_P(MemoryCap, HoldsForTinyMessagesAndAnnouncementsWithDistinctTags) {
  flood(2, [&](Worker& sender, const Remote& to, std::uint64_t number) {
    return sender.send(to.peer, number, std::span(bytes).first(number % 2 == 0 ? 8 : kMebibyte));
  });
}

TEST_P(MemoryCap, HoldsForEagerMessagesThatComeOutOfOrder) {
  flood(2,
        [&](Worker& sender, const Remote& to, std::uint64_t number) {
          return sender.send(to.peer, number, std::span(bytes).first(number * 997 % 30'000));
        },
        holds_its_budget, {.loss = 0.05, .reorder = 0.2});
}

TEST_P(MemoryCap, HoldsForActiveMessagesAndStreams) {
  flood(2, [&](Worker& sender, const Remote& to, std::uint64_t number) {
    const auto data = std::span(bytes).first(900);
    return number % 2 == 0 ? sender.send_active(to.peer, kHandler, {}, data)
                           : sender.stream_send(to.peer, data);
  });
}

// Answers are asked for far faster than they can leave.
TEST_P(MemoryCap, HoldsForAccessesWhoseAnswersPileUp) {
  flood(
      10,
      [&](Worker& sender, const Remote& at, std::uint64_t number) {
        if (number % 4 < 2) {
          return sender.get(at, bytes);
        }
        return number % 4 == 2 ? sender.atomic(at, {.operand = 1})
                               : sender.put(at, std::span(region).last(8));
      },
      [](const Counters& counters) { return counters.remote_accesses > kCells / 5 * 2; });
}

INSTANTIATE_TEST_SUITE_P(, MemoryCap, every_variant(), name_of);

}  // namespace
}  // namespace tern::test
