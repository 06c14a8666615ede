#include "lcore/monitor/tracing.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "lcore/monitor/trace_points.h"
#include "pmd_glue/log.hpp"

namespace tern::lcore {
namespace {

constexpr std::array kKindNames{
    "send",           "receive", "flush", "close",       "probe",        "claim",
    "active_message", "call",    "reply", "stream_send", "stream_close", "stream_receive",
    "stream_borrow",  "put",     "get",   "atomic"};
static_assert(kKindNames.size() == std::to_underlying(OperationKind::atomic) + 1);

const char* name_of(OperationKind kind) {
  return kKindNames.at(static_cast<std::size_t>(kind));
}

// The texts are string literals, and so end in 0.
const char* text_of(Status status) {
  return to_string(status).begin();
}

std::uint64_t number_of(Peer peer) {
  return static_cast<std::uint64_t>(peer);
}

class SystemJournal final : public transport::Journal {
 public:
  void note_connected(const Who& who) override {
    if (rte_trace_point_is_enabled(&__trace_tern_up)) {
      trace_tern_up(who.port, number_of(who.peer), to_string(who.address).c_str());
    }
    log(RTE_LOG_INFO, who, "connected");
  }

  void note_ended(const Who& who, Status cause) override {
    trace_tern_down(who.port, number_of(who.peer), text_of(cause));
    const bool is_orderly = cause == Status::closed || cause == Status::peer_closed;
    log(is_orderly ? RTE_LOG_INFO : RTE_LOG_NOTICE, who, to_string(cause));
  }

  void note_resend(const Who& who, std::uint32_t sequence) override {
    trace_tern_resend(who.port, number_of(who.peer), sequence);
    log(RTE_LOG_DEBUG, who, "resent frame", sequence);
  }

  void note_frame_size(const Who& who, std::uint16_t bytes) override {
    log(RTE_LOG_NOTICE, who, "the largest frame is now", bytes);
  }

 private:
  static void log(std::uint32_t level, const Who& who, std::string_view what,
                  std::optional<std::uint32_t> number = {}) {
    if (link::can_log(level)) {
      link::log(level, "worker {}, peer {}: {}{}", who.port, to_string(who.address), what,
                number ? fmt::format(" {}", *number) : "");
    }
  }
};

/// Stands between a worker and its real Access, which the engine goes on using.
class TracingAccess final : public Access {
 public:
  TracingAccess(Access& inner, std::uint16_t port) : inner_(inner), port_(port) {}

  void send(std::span<const Send> burst) override {
    note_sends("send", burst);
    inner_.send(burst);
  }

  std::size_t inject(std::span<const Send> burst) override {
    const std::size_t taken = inner_.inject(burst);
    note_sends("inject", burst.first(taken));
    return taken;
  }

  void receive(std::span<const Receive> burst) override {
    for (const Receive& each : burst) {
      trace_tern_post(port_, "receive", each.user, 0, number_of(each.from), each.tag,
                      each.buffer.size(), "");
    }
    inner_.receive(burst);
  }

  Start start(const messaging::Command& command, Completion* immediate) override {
    const Start start = inner_.start(command, immediate);
    if (start == Start::no_room) {
      return start;
    }
    const Layout* layout = command.source != nullptr ? command.source : command.target;
    const bool has_key = command.kind >= OperationKind::put;
    trace_tern_post(port_, name_of(command.kind), command.user, command.addressee.request,
                    number_of(command.peer), has_key ? 0 : command.subject,
                    layout != nullptr && layout->is_plain() ? layout->count : 0,
                    command.copied ? "copied" : "");
    if (start == Start::completed) {
      note_end(*immediate, command.addressee.request);
    }
    return start;
  }

  void act(const messaging::Action& action) override {
    if (action.cancels()) {
      trace_tern_cancel(port_, "", 0, action.subject, 0, 0, 0, "");
    }
    inner_.act(action);
  }

  Polled poll(std::span<Completion> out, std::span<messaging::Notice> notices,
              bool waiting) override {
    const Polled polled = inner_.poll(out, notices, waiting);
    for (const Completion& done : out.first(polled.completions)) {
      note_end(done, 0);
    }
    for (const messaging::Notice& notice : notices.first(polled.notices)) {
      const Completion& about = notice.completion;
      if (notice.addressee) {
        note_end(about, notice.addressee.request);
      } else if (!notice.is_peer_event()) {
        trace_tern_arrive(port_, "handler", 0, 0, number_of(about.peer), about.tag, about.length,
                          "");
      }
    }
    return polled;
  }

  void take_back(std::size_t arrivals, std::span<void* const> holds) override {
    inner_.take_back(arrivals, holds);
  }
  void push() override { inner_.push(); }
  bool arm() override { return inner_.arm(); }
  void disarm() override { inner_.disarm(); }
  bool deliver() override { return inner_.deliver(); }

 private:
  void note_sends(const char* kind, std::span<const Send> burst) const {
    for (const Send& each : burst) {
      trace_tern_post(port_, kind, each.user, 0, number_of(each.to), each.tag, each.data.size(),
                      "");
    }
  }

  // A region's key is a secret, so it stays out.
  void note_end(const Completion& done, std::uint64_t request) const {
    trace_tern_complete(port_, name_of(done.kind), done.user, request, number_of(done.peer),
                        done.kind >= OperationKind::put ? 0 : done.tag, done.length,
                        text_of(done.status));
  }

  Access& inner_;
  std::uint16_t port_;
};

}  // namespace

transport::Journal& system_journal() {
  // Never destroyed, since engines may run on while the process exits.
  static SystemJournal& journal = *new SystemJournal;
  return journal;
}

std::unique_ptr<Access> trace_requests(Access& inner, std::uint16_t port) {
  const std::array points{&__trace_tern_post, &__trace_tern_cancel, &__trace_tern_complete,
                          &__trace_tern_arrive};
  return std::ranges::any_of(points, rte_trace_point_is_enabled)
             ? std::make_unique<TracingAccess>(inner, port)
             : nullptr;
}

}  // namespace tern::lcore
