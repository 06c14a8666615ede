// Every service at once, in every layout.
#include <algorithm>
#include <bit>
#include <deque>
#include <functional>

#include "sim/driver.hpp"

namespace tern::sim {
namespace {

using messaging::Action;
using messaging::Command;
using messaging::Notice;
using test::Buffer;
using test::pattern;
using Form = test::Scattered::Form;
using Kind = OperationKind;

constexpr HandlerId kHandler = 1;
constexpr HandlerId kNoHandler = 2;

class ServiceTraffic {
 public:
  explicit ServiceTraffic(Run& run)
      : run_(run),
        dice_(run.dice),
        driver_(run, [this](std::size_t node, const Notice& notice) { handle(node, notice); }),
        largest_(dice_.one_of<std::size_t>({64, 3000, 40'000, 100'000})) {}

  void play() {
    for (std::size_t node = 0; node < run_.nodes.size(); ++node) {
      run_.endpoint(node).set_handler_known(kHandler, true);
      counter_keys_.push_back(
          add_region(node, Layout::contiguous(&counters_.emplace_back(), 8), true));
    }
    for (std::uint64_t left = dice_.between(1, largest_ <= 3000 ? 150 : 30); left > 0; --left) {
      run_.after(dice_.up_to(run_.span), [this] { begin_exchange(); });
    }
    run_.play([&] { return driver_.pending(false) == 0; }, "an operation never completed");
    for (const auto& [ends, stream] : streams_) {
      if (const Peer peer = run_.connect(ends.first, ends.second); peer != kAnyPeer) {
        start(ends.first, {.kind = Kind::stream_close, .peer = peer});
      }
    }
    run_.play([&] { return driver_.pending(!run_.disrupted) == 0; }, "a receive never completed");
    closing_ = true;
    for (std::size_t node = 0; node < run_.nodes.size(); ++node) {
      start(node, {.kind = Kind::close});
    }
    run_.play([&] { return driver_.pending(true) == 0; }, "a worker never closed");
    audit();
  }

 private:
  /// One message or access. Its number is its tag, its header and the seed of its bytes.
  struct Exchange {
    std::uint64_t number;
    std::size_t from;
    std::size_t to;
    Peer peer;
    std::size_t size;
    bool ordered = true;
    /// Whether the other side has to see it, if it succeeds.
    bool visible = false;
    unsigned sightings = 0;
    std::size_t reply_size = 0;
    Completion result{.status = Status::try_again, .delivery = Delivery::unknown};
    Driver::Memory region{};

    [[nodiscard]] Buffer bytes() const { return pattern(size, number); }
    [[nodiscard]] bool is_declined() const { return number % 5 == 0; }
  };

  struct Stream {
    Buffer sent;
    std::size_t received = 0;
  };

  void start(std::size_t node, const Command& command) {
    driver_.start(node, command, {}, {},
                  [this](const Completion& done) { driver_.ended_as(done); });
  }

  void send(Exchange& exchange, Command command, const Driver::Memory& source,
            const Driver::Memory& target, const Driver::Then& then) {
    command.peer = exchange.peer;
    // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): std::function frees its closure.
    driver_.start(exchange.from, command, source, target,
                  [&exchange, then](const Completion& done) {
                    exchange.result = done;
                    then(done);
                  });
  }

  Key add_region(std::size_t node, const Layout& memory, bool atomic = false) {
    return run_.endpoint(node).add_region(memory, {true, true, atomic}).value_or(Key{});
  }

  void begin_exchange() {
    const std::size_t from = run_.any_node();
    const std::size_t to = run_.any_node();
    const Peer peer = run_.connect(from, to);
    if (peer == kAnyPeer) {
      return;
    }
    // NOLINTNEXTLINE(misc-const-correctness): the service changes it.
    Exchange& exchange = exchanges_.emplace_back(
        Exchange{exchanges_.size(), from, to, peer, run_.choose_size(largest_), dice_.chance(0.8)});
    if (run_.disrupted && dice_.chance(0.03)) {
      start(from, {.kind = Kind::close,
                   .peer = peer,
                   .subject = static_cast<std::uint64_t>(CloseMode::force)});
      return;
    }
    const auto service = dice_.one_of({&ServiceTraffic::tagged, &ServiceTraffic::active,
                                       &ServiceTraffic::active, &ServiceTraffic::stream,
                                       &ServiceTraffic::put_then_get, &ServiceTraffic::atomic});
    std::invoke(service, this, exchange);
  }

  static std::uint8_t flags_of(const Exchange& exchange, std::uint8_t more) {
    return more | (exchange.ordered ? 0 : wire::kUnordered);
  }

  void tagged(Exchange& exchange) {
    const bool synchronous = dice_.chance(0.5);
    exchange.visible = !run_.disrupted;
    const auto flags =
        flags_of(exchange, wire::kHasImmediate | (synchronous ? wire::kWantsResult : 0));
    send(exchange, {.flags = flags, .subject = exchange.number, .detail = ~exchange.number},
         driver_.memory(exchange.bytes()), {}, [=, this, &exchange](const Completion& done) {
           check(!driver_.ended_as(done) || !synchronous || exchange.sightings == 1,
                 "a synchronous send completed before its receive");
         });
    run_.after(dice_.up_to(run_.span + 100us), [this, &exchange] {
      const Command claim{.kind = Kind::claim, .subject = exchange.number, .detail = kExactTag};
      driver_.start(exchange.to, claim, {}, {}, [this, &exchange](const Completion& found) {
        check(found.status != Status::ok || found.length == exchange.size,
              "a probe's wrong length");
        receive(exchange, found.claim(), [&exchange](const Completion& done) {
          check(done.has_immediate_data && done.value == ~exchange.number, "wrong immediate data");
          ++exchange.sightings;
        });
      });
    });
  }

  // `then` runs if the message arrived.
  void receive(Exchange& exchange, Claim claim, const Driver::Then& then) {
    const std::size_t room = dice_.chance(0.15) ? dice_.between(0, exchange.size) : exchange.size;
    const Driver::Memory buffer = driver_.memory(Buffer(room));
    driver_.start(
        exchange.to,
        {.kind = Kind::receive, .subject = exchange.number, .detail = kExactTag, .claim = claim},
        {}, buffer, [=, this, &exchange](const Completion& done) {
          if (driver_.ended_as(done, room < exchange.size ? Status::truncated : Status::ok)) {
            check(
                done.length == exchange.size && buffer->content() == pattern(room, exchange.number),
                "a message with wrong content");
            then(done);
          }
        });
  }

  void active(Exchange& exchange) {
    const bool calls = dice_.chance(0.5);
    exchange.visible = dice_.chance(0.9);
    exchange.reply_size = run_.choose_size(largest_);
    const std::size_t room = dice_.chance(0.15) ? exchange.reply_size / 2 : exchange.reply_size;
    const Driver::Memory reply = calls ? driver_.memory(Buffer(room)) : nullptr;
    Buffer header(dice_.one_of({8UL, 9UL, kMaxHeader}));
    mem::store(header.data(), exchange.number);
    send(exchange,
         {.kind = calls ? Kind::call : Kind::active_message,
          .flags = flags_of(exchange, calls ? 0 : wire::kWantsResult),
          .subject = exchange.visible ? kHandler : kNoHandler,
          .header = header},
         driver_.memory(exchange.bytes()), reply, [=, this, &exchange](const Completion& done) {
           const Status success =
               calls && room < exchange.reply_size ? Status::truncated : Status::ok;
           if (!exchange.visible) {
             driver_.ended_as(done, Status::unknown_handler);
           } else if (done.status == Status::declined) {
             check(run_.disrupted || exchange.is_declined(), "declined without cause");
           } else if (driver_.ended_as(done, success) && calls) {
             check(done.length == exchange.reply_size &&
                       reply->content() == pattern(room, ~exchange.number),
                   "a reply with wrong content");
           }
         });
  }

  void handle(std::size_t node, const Notice& notice) {
    const bool is_put = notice.arrival.type == wire::RecordType::put;
    Exchange& exchange = exchanges_.at(is_put ? notice.completion.value
                                              : mem::load<std::uint64_t>(notice.arrival.bytes));
    check(node == exchange.to && notice.completion.length == exchange.size, "a wrong arrival");
    check(++exchange.sightings == 1, "a handler ran twice");
    if (is_put) {
      check(!exchange.region || exchange.region->content() == exchange.bytes(),
            "a notification before its put");
      return;
    }
    if (std::uint64_t& latest = latest_handled_[{exchange.from, node}]; exchange.ordered) {
      check(std::exchange(latest, exchange.number) <= exchange.number, "handlers ran out of order");
    }
    const auto answer = [this, &exchange, notice](const Completion& /*received*/) {
      if (notice.arrival.type == wire::RecordType::call) {
        run_.after(dice_.one_of<Duration>({0ns, 1ms}),
                   [this, &exchange, notice] { reply(exchange, notice); });
      }
    };
    if (notice.completion.claim() == kNoClaim) {
      const mem::Bytes data{notice.arrival.bytes + notice.arrival.header_size, exchange.size};
      check(std::ranges::equal(data, exchange.bytes()), "an active message with wrong content");
      answer({});
    } else if (exchange.is_declined() || closing_) {
      run_.endpoint(node).act({Action::Kind::decline, notice.completion.handle});
    } else {
      receive(exchange, notice.completion.claim(), answer);
    }
  }

  void reply(const Exchange& exchange, const Notice& call) {
    driver_.start(exchange.to,
                  {.kind = Kind::reply,
                   .peer = call.completion.peer,
                   .subject = call.arrival.ticket,
                   .detail = call.completion.value},
                  driver_.memory(pattern(exchange.reply_size, ~exchange.number)), {},
                  [this](const Completion& done) { driver_.ended_as(done); });
  }

  void stream(Exchange& exchange) {
    const auto [entry, is_new] = streams_.try_emplace({exchange.from, exchange.to});
    const Buffer bytes = exchange.bytes();
    entry->second.sent.append_range(bytes);
    send(exchange, {.kind = Kind::stream_send}, driver_.memory(bytes), {},
         [this](const Completion& done) { driver_.ended_as(done); });
    if (is_new) {
      run_.after(dice_.up_to(run_.span),
                 [this, &exchange] { read_stream(exchange.from, exchange.to); });
    }
  }

  void read_stream(std::size_t from, std::size_t to) {
    const Peer peer = closing_ ? kAnyPeer : run_.connect(to, from);
    const bool borrows = dice_.chance(0.2);
    const bool all = dice_.chance(0.3);
    const std::size_t element = borrows ? 1 : dice_.one_of({1UL, 1UL, 8UL, 1000UL});
    const std::size_t room = (1 + (run_.choose_size(largest_) / element)) * element;
    const Driver::Memory buffer = borrows ? nullptr : driver_.memory(Buffer(room));
    driver_.start(to,
                  {.kind = borrows ? Kind::stream_borrow : Kind::stream_receive,
                   .peer = peer,
                   .subject = all ? 1U : 0U,
                   .detail = element},
                  {}, buffer, [=, this](const Completion& done) {
                    Buffer bytes = borrows ? Buffer(done.borrowed().begin(), done.borrowed().end())
                                           : buffer->content();
                    bytes.resize(done.length);
                    if (auto* hold = std::bit_cast<void*>(done.handle)) {
                      run_.endpoint(to).take_back(0, {&hold, 1});
                    }
                    if (!run_.disrupted) {
                      check_stream(streams_[{from, to}], bytes, done.status,
                                   all && !borrows ? room : element);
                    }
                    if (done.status == Status::ok || done.status == Status::truncated ||
                        done.status == Status::cancelled) {
                      read_stream(from, to);
                    }
                  });
  }

  // Only at its end may a stream give less than a whole `unit`.
  static void check_stream(Stream& stream, const Buffer& bytes, Status status, std::size_t unit) {
    const auto rest = std::span(stream.sent).subspan(stream.received);
    check(bytes.size() <= rest.size() && std::ranges::equal(bytes, rest.first(bytes.size())),
          "a stream with wrong content");
    stream.received += bytes.size();
    const bool is_last = bytes.size() == rest.size();
    check(is_last || (status == Status::ok && !bytes.empty() && bytes.size() % unit == 0),
          "a stream receive ended too soon");
    check(status == Status::ok || status == Status::truncated || status == Status::end_of_stream,
          "a stream failed");
  }

  void put_then_get(Exchange& exchange) {
    exchange.region =
        driver_.memory(Buffer(exchange.size), dice_.one_of({Form::contiguous, Form::device}));
    const Key key = add_region(exchange.to, exchange.region->layout());
    exchange.visible = dice_.chance(0.5);
    const wire::PutHeader notification{kHandler, exchange.number};
    const Command access{.flags = wire::kWantsResult,
                         .peer = exchange.peer,
                         .subject = static_cast<std::uint64_t>(key)};
    Command put = access;
    put.kind = Kind::put;
    put.header = exchange.visible ? mem::bytes_of(notification) : mem::Bytes{};
    send(exchange, put, driver_.memory(exchange.bytes()), {},
         [this, &exchange](const Completion& done) {
           check(!driver_.ended_as(done) || !exchange.region ||
                     exchange.region->content() == exchange.bytes(),
                 "a put completed before its bytes were there");
         });
    run_.endpoint(exchange.from)
        .act({Action::Kind::fence, 0, dice_.one_of({exchange.peer, kAnyPeer})});
    Command get = access;
    get.kind = Kind::get;
    const Driver::Memory buffer = driver_.memory(Buffer(exchange.size));
    driver_.start(exchange.from, get, {}, buffer,
                  [this, &exchange, buffer](const Completion& done) {
                    check(!driver_.ended_as(done) || exchange.result.status != Status::ok ||
                              buffer->content() == exchange.bytes(),
                          "a get overtook its fence");
                  });
    if (run_.disrupted && dice_.chance(0.3)) {
      run_.after(dice_.up_to(1ms), [this, &exchange, key] {
        check(run_.endpoint(exchange.to).remove_region(key), "a region was not found");
        free_once_recalled(exchange.to, std::exchange(exchange.region, nullptr));
      });
    }
  }

  // Worker::deregister_region() waits for the same.
  void free_once_recalled(std::size_t node, const Driver::Memory& memory) {
    if (run_.nodes[node]->engine->is_recalling()) {
      run_.after(10us, [this, node, memory] { free_once_recalled(node, memory); });
    }
  }

  void atomic(Exchange& exchange) {
    const wire::AtomicHeader add{.operand = 1, .bytes = 8, .fetch = 1};
    atomics_.push_back(&exchange);
    send(exchange,
         {.kind = Kind::atomic,
          .flags = wire::kWantsResult,
          .subject = static_cast<std::uint64_t>(counter_keys_[exchange.to]),
          .header = mem::bytes_of(add)},
         {}, {}, [this](const Completion& done) { driver_.ended_as(done); });
  }

  void audit() {
    for (const Exchange& exchange : exchanges_) {
      check(exchange.result.delivery != Delivery::not_sent || exchange.sightings == 0,
            "something that was not sent arrived");
      check(exchange.result.status != Status::ok || !exchange.visible || exchange.sightings == 1,
            "a message was never delivered");
    }
    for (std::size_t node = 0; node < run_.nodes.size(); ++node) {
      std::uint64_t surely = 0;
      std::uint64_t perhaps = 0;
      std::map<std::size_t, std::uint64_t> at_least;
      for (const Exchange* add : atomics_) {
        if (add->to == node && add->result.status == Status::ok) {
          ++surely;
          check(std::exchange(at_least[add->from], add->result.value + 1) <= add->result.value,
                "atomics ran out of order");
        }
        perhaps += add->to == node && add->result.delivery == Delivery::unknown ? 1 : 0;
      }
      check(counters_[node] - surely <= perhaps, "an atomic did not run exactly once");
    }
  }

  Run& run_;
  Dice& dice_;
  Driver driver_;
  std::size_t largest_;
  bool closing_ = false;
  std::deque<Exchange> exchanges_;
  std::vector<const Exchange*> atomics_;
  std::deque<std::uint64_t> counters_;
  std::vector<Key> counter_keys_;
  using Ends = std::pair<std::size_t, std::size_t>;
  std::map<Ends, Stream> streams_;
  std::map<Ends, std::uint64_t> latest_handled_;
};

}  // namespace

void play_service_traffic(Run& run) {
  ServiceTraffic(run).play();
}

}  // namespace tern::sim
