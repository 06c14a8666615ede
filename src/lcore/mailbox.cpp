#include "lcore/mailbox.hpp"

#include <algorithm>
#include <bit>
#include <new>

#include "lcore/idler.hpp"

namespace tern::lcore {
namespace {

using messaging::Command;

constexpr unsigned kCompletionSlots = 2048;
constexpr unsigned kNoticeSlots = 512;

template <class T>
std::span<T> view(Mailbox::Word* words, std::size_t count) {
  return {reinterpret_cast<T*>(words), count};
}

// The engine empties the ring on every turn, whatever else is full, so a wait for it is short.
// Waiting gives the two modes the same limits.
template <class Condition>
void wait_for_engine(Condition condition) {
  if (!condition()) [[unlikely]] {
    for (Idler idler; !condition();) {
      idler.after_poll(false);
    }
  }
}

bool copies_header(const Command& command) {
  return command.copied || command.kind >= OperationKind::put;
}

template <class T>
bool move_reports(mem::FlatQueue<T>& from, mem::Ring<T>& to) {
  return from.size() != 0 &&
         to.produce(from.size(), [&](std::span<T> slots) { from.take(slots); }) != 0;
}

}  // namespace

Mailbox::Mailbox(messaging::Endpoint& endpoint, int socket)
    : commands_(kCommandWords, socket),
      completions_(kCompletionSlots, socket),
      notices_(kNoticeSlots, socket),
      endpoint_(endpoint),
      max_injects_(endpoint.options().settings.max_injects) {}

void Mailbox::enqueue(Kind kind, std::size_t count, std::size_t bytes) {
  const std::size_t words = (bytes + sizeof(Word) - 1) / sizeof(Word);
  const Header header{kind, static_cast<std::uint16_t>(count), static_cast<std::uint32_t>(words)};
  outgoing_[0] = std::bit_cast<Word>(header);
  wait_for_engine([&] { return commands_.push(std::span(outgoing_).first(1 + words)); });
}

template <class Operation>
void Mailbox::post(Kind kind, std::span<const Operation> burst) {
  constexpr std::size_t kMost = kMostWordsAtOnce * sizeof(Word) / sizeof(Operation);
  while (!burst.empty()) {
    const auto some = burst.first(std::min(burst.size(), kMost));
    mem::copy(body(), std::as_bytes(some));
    enqueue(kind, some.size(), some.size_bytes());
    burst = burst.subspan(some.size());
  }
}

void Mailbox::send(std::span<const Send> burst) {
  post(Kind::send, burst);
}

void Mailbox::receive(std::span<const Receive> burst) {
  post(Kind::receive, burst);
}

[[gnu::noinline]] void Mailbox::act(const messaging::Action& action) {
  post(Kind::act, std::span(&action, 1));
}

void Mailbox::take_back(std::size_t arrivals, std::span<void* const> holds) {
  mem::copy(body(), std::as_bytes(holds));
  enqueue(Kind::take_back, arrivals, holds.size_bytes());
}

// Those still in the ring may all have to wait, so they count until the engine has seen them.
std::size_t Mailbox::room_for_injects() {
  const auto room = [this] { return max_injects_ - (injects_posted_ - injects_known_done_); };
  wait_for_engine([&] {
    if (room() != 0) [[likely]] {
      return true;
    }
    const bool all_seen = injects_seen_.load(std::memory_order_acquire) == injects_posted_;
    injects_known_done_ = injects_done_.load(std::memory_order_relaxed);
    return all_seen;
  });
  return room();
}

std::size_t Mailbox::inject(std::span<const Send> burst) {
  std::size_t done = 0;
  for (std::size_t room = 0; done < burst.size() && (room = room_for_injects()) != 0;) {
    const std::size_t count =
        post_injects(burst.subspan(done, std::min(room, burst.size() - done)));
    injects_posted_ += count;
    done += count;
  }
  return done;
}

// Posts one command, with as many of the first injects as fit.
std::size_t Mailbox::post_injects(std::span<const Send> burst) {
  std::size_t count = 0;
  std::size_t bytes = 0;
  for (; count < burst.size() &&
         bytes + sizeof(Send) + burst[count].data.size() <= kMostWordsAtOnce * sizeof(Word);
       ++count) {
    bytes += sizeof(Send) + burst[count].data.size();
  }
  std::byte* out = body();
  mem::copy(out, std::as_bytes(burst.first(count)));
  out += count * sizeof(Send);
  for (const Send& message : burst.first(count)) {
    mem::copy(out, message.data);
    out += message.data.size();
  }
  enqueue(Kind::inject, count, bytes);
  return count;
}

[[gnu::noinline, gnu::hot]] Access::Start Mailbox::start(const Command& command,
                                                         Completion* /*immediate*/) {
  if (command.copied && room_for_injects() == 0) {
    return Start::no_room;
  }
  const auto& whole =
      *new (body()) WholeCommand{command, command.source != nullptr ? *command.source : Layout{},
                                 command.target != nullptr ? *command.target : Layout{}};
  const mem::Bytes header = copies_header(command) ? command.header : mem::Bytes{};
  const mem::Bytes data{static_cast<const std::byte*>(whole.source.base),
                        command.copied ? whole.source.count : 0};
  mem::copy(body() + sizeof whole, header);
  mem::copy(body() + sizeof whole + header.size(), data);
  injects_posted_ += command.copied ? 1 : 0;
  enqueue(Kind::start, 1, sizeof whole + header.size() + data.size());
  return Start::running;
}

Access::Polled Mailbox::poll(std::span<Completion> out, std::span<messaging::Notice> notices,
                             bool /*waiting*/) {
  return {static_cast<std::uint32_t>(completions_.pop(out)),
          static_cast<std::uint16_t>(notices_.pop(notices))};
}

bool Mailbox::arm() {
  doorbell.arm();
  return completions_.empty() && notices_.empty();
}

// Commands go in whole, and the scratch space holds a full ring, so they come out whole.
bool Mailbox::run_commands(Scratch& scratch) {
  const std::size_t words = commands_.pop(scratch);
  for (std::size_t at = 0; at < words;) {
    const auto header = std::bit_cast<Header>(scratch[at]);
    run(header, scratch.data() + at + 1);
    at += 1 + header.words;
  }
  return words != 0;
}

void Mailbox::run(const Header& header, Word* body) {
  switch (header.kind) {
    case Kind::send:
      endpoint_.send(view<Send>(body, header.count));
      break;
    case Kind::inject:
      run_injects(view<Send>(body, header.count));
      break;
    case Kind::receive:
      endpoint_.receive(view<Receive>(body, header.count));
      break;
    case Kind::start:
      run_start(view<WholeCommand>(body, 1).front());
      break;
    case Kind::act:
      endpoint_.act(view<messaging::Action>(body, 1).front());
      break;
    case Kind::take_back:
      endpoint_.take_back(header.count, view<void*>(body, header.words));
      break;
  }
}

void Mailbox::run_injects(std::span<Send> burst) {
  const std::byte* data = std::as_bytes(burst).data() + burst.size_bytes();
  for (Send& message : burst) {
    message.data = {data, message.data.size()};
    data += message.data.size();
  }
  injects_run_ += endpoint_.inject(burst);
}

void Mailbox::run_start(WholeCommand& whole) {
  Command& command = whole.command;
  auto* copies = reinterpret_cast<std::byte*>(&whole + 1);
  command.source = command.source != nullptr ? &whole.source : nullptr;
  command.target = command.target != nullptr ? &whole.target : nullptr;
  if (copies_header(command)) {
    command.header = {copies, command.header.size()};
  }
  if (command.copied) {
    whole.source.base = copies + command.header.size();
    ++injects_run_;
  }
  endpoint_.start(command, nullptr);
}

bool Mailbox::deliver() {
  const std::uint64_t done = injects_run_ - endpoint_.queued_injects();
  if (done != done_published_ || injects_run_ != seen_published_) {
    injects_done_.store(done_published_ = done, std::memory_order_relaxed);
    injects_seen_.store(seen_published_ = injects_run_, std::memory_order_release);
  }
  const bool noticed = move_reports(endpoint_.notices(), notices_);
  const bool delivered = move_reports(endpoint_.completions(), completions_) || noticed;
  if (delivered) {
    doorbell.ring_if_armed();
  }
  return delivered;
}

}  // namespace tern::lcore
