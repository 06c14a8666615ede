#include "lcore/mailbox.hpp"

#include <algorithm>
#include <bit>

#include "lcore/idler.hpp"

namespace tern::lcore {
namespace {

constexpr unsigned kCompletionSlots = 2048;

template <class T>
std::span<T> view(Mailbox::Word* words, std::size_t count) {
  return {reinterpret_cast<T*>(words), count};
}

}  // namespace

Mailbox::Mailbox(messaging::Endpoint& endpoint)
    : commands_(kCommandWords),
      completions_(kCompletionSlots),
      endpoint_(endpoint),
      max_injects_(endpoint.options().settings.max_injects) {}

// The engine empties the ring on every turn, whatever else is full, so the wait is short. Waiting
// gives the two modes the same limits.
void Mailbox::push(Kind kind, std::size_t count, std::size_t bytes) {
  const std::size_t words = (bytes + sizeof(Word) - 1) / sizeof(Word);
  const Header header{kind, static_cast<std::uint16_t>(count), static_cast<std::uint32_t>(words)};
  outgoing_[0] = std::bit_cast<Word>(header);
  const auto command = std::span(outgoing_).first(1 + words);
  if (!commands_.push(command)) [[unlikely]] {
    for (Idler idler; !commands_.push(command);) {
      idler.after_poll(false);
    }
  }
}

template <class Operation>
void Mailbox::post(Kind kind, std::span<const Operation> burst) {
  constexpr std::size_t kMost = kMostWordsAtOnce * sizeof(Word) / sizeof(Operation);
  while (!burst.empty()) {
    const auto some = burst.first(std::min(burst.size(), kMost));
    mem::copy(reinterpret_cast<std::byte*>(&outgoing_[1]), std::as_bytes(some));
    push(kind, some.size(), some.size_bytes());
    burst = burst.subspan(some.size());
  }
}

void Mailbox::send(std::span<const Send> burst) {
  post(Kind::send, burst);
}

void Mailbox::receive(std::span<const Receive> burst) {
  post(Kind::receive, burst);
}

void Mailbox::control(const Control& control) {
  post(Kind::control, std::span(&control, 1));
}

std::size_t Mailbox::inject(std::span<const Send> burst) {
  const auto room = [this] { return max_injects_ - (injects_posted_ - injects_known_done_); };
  if (room() < burst.size()) {
    injects_known_done_ = injects_done_.load(std::memory_order_relaxed);
    burst = burst.first(std::min<std::size_t>(burst.size(), room()));
  }
  for (std::size_t done = 0; done < burst.size();) {
    done += post_injects(burst.subspan(done));
  }
  injects_posted_ += burst.size();
  return burst.size();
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
  auto* out = reinterpret_cast<std::byte*>(&outgoing_[1]);
  mem::copy(out, std::as_bytes(burst.first(count)));
  out += count * sizeof(Send);
  for (const Send& message : burst.first(count)) {
    mem::copy(out, message.data);
    out += message.data.size();
  }
  push(Kind::inject, count, bytes);
  return count;
}

Access::Polled Mailbox::poll(std::span<Completion> out, bool /*waiting*/) {
  return {completions_.pop(out), false};
}

// Commands go in whole, and the scratch space holds a full ring, so they come out whole.
bool Mailbox::run_commands(Scratch& scratch) {
  const std::size_t words = commands_.pop(scratch);
  for (std::size_t at = 0; at < words;) {
    const auto header = std::bit_cast<Header>(scratch[at]);
    run(header, &scratch[at + 1]);
    at += 1 + header.words;
  }
  return words != 0;
}

void Mailbox::run(const Header& header, Word* body) {
  switch (header.kind) {
    case Kind::send:
      endpoint_.send(view<Send>(body, header.count));
      break;
    case Kind::inject: {
      const std::span<Send> burst = view<Send>(body, header.count);
      const std::byte* data = std::as_bytes(burst).data() + burst.size_bytes();
      for (Send& message : burst) {
        message.data = {data, message.data.size()};
        data += message.data.size();
      }
      injects_run_ += endpoint_.inject(burst);
      break;
    }
    case Kind::receive:
      endpoint_.receive(view<Receive>(body, header.count));
      break;
    case Kind::control:
      view<Control>(body, 1).front().apply(endpoint_);
      break;
  }
}

bool Mailbox::deliver_completions() {
  if (const std::uint64_t done = injects_run_ - endpoint_.queued_injects();
      done != injects_published_) {
    injects_published_ = done;
    injects_done_.store(done, std::memory_order_relaxed);
  }
  const std::size_t ready = endpoint_.completions_ready();
  return ready != 0 && completions_.produce(ready, [this](std::span<Completion> slots) {
    endpoint_.take_completions(slots);
  }) != 0;
}

}  // namespace tern::lcore
