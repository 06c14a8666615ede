// Plain sends, injects and receives, judged by MPI's order rules.
#include <algorithm>
#include <utility>

#include "sim/ledger.hpp"
#include "sim/run.hpp"

namespace tern::sim {
namespace {

class TaggedTraffic {
 public:
  explicit TaggedTraffic(Run& run) : run_(run), dice_(run.dice) {
    run.collect = [this] { collect(); };
  }

  void play() {
    choose_messages();
    choose_flushes_and_closes();
    wait_for({OperationKind::send, OperationKind::flush, OperationKind::close},
             "a send, flush or close never completed");
    for (std::size_t node = 0; node < run_.nodes.size(); ++node) {
      post({OperationKind::flush, node});
    }
    wait_for({OperationKind::flush}, "a flush never completed");
    if (!run_.disrupted) {
      wait_for({OperationKind::receive}, "a receive never completed");
    }
    for (std::size_t node = 0; node < run_.nodes.size(); ++node) {
      post({OperationKind::close, node});
    }
    wait_for({OperationKind::close}, "a worker never closed");
    ledger_.audit(run_.disrupted);
  }

 private:
  enum class Style : std::uint8_t { any_message, by_source, by_tag, by_both, by_masked_tag };

  void choose_messages() {
    const auto largest = dice_.one_of<std::size_t>({64, 3000, 40'000, 150'000});
    const std::size_t most_messages = largest <= 3000 ? 400 : 40;
    const Style style =
        run_.disrupted ? Style::any_message : static_cast<Style>(dice_.between(0, 4));
    const Duration receives_from = dice_.one_of<Duration>({0ns, 0ns, 30ms});
    for (std::uint64_t left = dice_.between(1, most_messages); left > 0; --left) {
      const std::size_t from = run_.any_node();
      const std::size_t to = run_.any_node();
      const Tag tag = run_.disrupted ? left : dice_.between(0, 3);
      const std::size_t size = run_.choose_size(largest);
      const bool injected = size <= kMaxInject && dice_.chance(0.5);
      plan(0ns, {OperationKind::send, from, to, tag, kExactTag, size, injected});

      Ledger::Entry receive{OperationKind::receive, to, {}, tag, kAnyTag, largest};
      if (style == Style::by_source || style == Style::by_both) {
        receive.other = from;
      }
      if (style >= Style::by_tag) {
        receive.mask = style == Style::by_masked_tag ? 1 : kExactTag;
      }
      receive.size = dice_.chance(0.1) ? dice_.one_of({0UL, run_.choose_size(largest)}) : largest;
      plan(receives_from, receive);
    }
  }

  void choose_flushes_and_closes() {
    for (std::uint64_t left = dice_.between(0, 6); left > 0; --left) {
      const std::optional<std::size_t> other =
          dice_.chance(0.5) ? std::optional(run_.any_node()) : std::nullopt;
      plan(0ns, {OperationKind::flush, run_.any_node(), other});
      if (run_.disrupted) {
        plan(dice_.up_to(run_.span), {OperationKind::close, run_.any_node(), run_.any_node()});
      }
    }
  }

  void plan(Duration earliest, const Ledger::Entry& entry) {
    run_.after(earliest + dice_.up_to(run_.span), [this, entry] { post(entry); });
  }

  void post(const Ledger::Entry& planned) {
    messaging::Endpoint& endpoint = run_.endpoint(planned.node);
    const Peer peer = planned.other ? run_.connect(planned.node, *planned.other) : kAnyPeer;
    if (planned.other && peer == kAnyPeer) {
      return;
    }
    const std::uint64_t user = ledger_.add(planned);
    Ledger::Entry& entry = ledger_[user];
    const Send send{peer, entry.tag, entry.buffer, user};
    const Receive receive{peer, entry.tag, entry.mask, entry.buffer, user};
    if (entry.injected) {
      check(endpoint.inject({&send, 1}) == 1, "an inject was refused");
      entry.buffer = test::Buffer();
    } else if (entry.kind == OperationKind::send) {
      endpoint.send({&send, 1});
    } else if (entry.kind == OperationKind::receive) {
      endpoint.receive({&receive, 1});
    } else {
      const bool closes = entry.kind == OperationKind::close;
      check(closes || planned.other || endpoint.reserve_flush_of_all(), "a flush was refused");
      const CloseMode mode =
          closes && planned.other && dice_.chance(0.5) ? CloseMode::force : CloseMode::drain;
      endpoint.start({.kind = entry.kind,
                      .peer = peer,
                      .subject = static_cast<std::uint64_t>(mode),
                      .user = user},
                     nullptr);
    }
  }

  void collect() {
    for (std::size_t node = 0; node < run_.nodes.size(); ++node) {
      for (const Completion& completion : std::exchange(run_.nodes[node]->completions, {})) {
        ledger_.complete(completion,
                         completion.peer != kAnyPeer ? run_.node_of(node, completion.peer) : 0);
      }
    }
  }

  void wait_for(std::initializer_list<OperationKind> kinds, const char* failure) {
    run_.play(
        [&] {
          return std::ranges::all_of(kinds, [&](auto kind) { return ledger_.pending(kind) == 0; });
        },
        failure);
  }

  Run& run_;
  Dice& dice_;
  Ledger ledger_;
};

}  // namespace

void play_tagged_traffic(Run& run) {
  TaggedTraffic(run).play();
}

}  // namespace tern::sim
