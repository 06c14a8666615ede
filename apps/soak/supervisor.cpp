#include "soak/supervisor.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "soak/child.hpp"
#include "soak/member.hpp"
#include "soak/schedule.hpp"

namespace tern::soak {
namespace {

constexpr Duration kTick = 5ms;

volatile std::sig_atomic_t interrupted = 0;

// A second signal ends the supervisor at once, and so its children.
void catch_first(int signal) {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupted = 1; };
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  sigaction(signal, &action, nullptr);
}

class Supervisor {
 public:
  Supervisor(const Plan& plan, Board& board, const std::function<void()>& start_eal)
      : plan_(plan), board_(board), start_eal_(start_eal), processes_(plan.processes) {}

  void run(Outcome& outcome) {
    for (unsigned index = 0; index < plan_.processes; ++index) {
      start(index, 0s);
    }
    await("open a worker", [&](unsigned index) { return board_.seats.at(index).port != 0; });
    pass(Phase::warming, "use every service with every peer");
    const Seconds warm_up = std::min<Seconds>(plan_.length / 8, 30s);
    run_until(warm_up);
    pass(Phase::resting, "finish its operations and free what it had stored");
    outcome.resident_at_start = survivor_bytes();

    board_.phase = Phase::suffering;
    // A slow start must not change which faults a seed stands for.
    inflict_faults(plan_.length - warm_up);
    const bool cut_short = interrupted != 0;

    pass(Phase::healing, "use every service with every peer after the last fault");
    pass(Phase::draining, "finish its operations and free what it had stored");
    outcome.resident_at_end = survivor_bytes();
    board_.phase = Phase::closing;
    await("close", [&](unsigned index) { return processes_[index].child->status().has_value(); });
    if (cut_short) {
      outcome.failure = "interrupted; every check held until then";
    }
  }

  [[nodiscard]] Duration elapsed() const { return elapsed_; }

 private:
  struct Process {
    std::unique_ptr<Child> child;
    std::optional<Duration> continue_at;
    Clock::time_point heartbeat;
    Duration heard_at{};
  };

  void start(unsigned index, Duration delay) {
    Process& process = processes_[index];
    // The old process has to give its port up first.
    process = {};
    process.heard_at = elapsed_;
    process.child =
        std::make_unique<Child>([&] { run_member(plan_, board_, index, delay, start_eal_); });
  }

  void inflict_faults(Seconds length) {
    Schedule schedule(plan_);
    const Duration begin = elapsed_;
    for (Fault fault = schedule.next(); fault.at < length; fault = schedule.next()) {
      run_until(begin + fault.at);
      if (interrupted != 0) {
        break;
      }
      inflict(fault);
    }
    run_until(begin + length);
    for (Process& process : processes_) {
      resume(process);
    }
  }

  void inflict(const Fault& fault) {
    // A kill must not hide a failure that has just happened.
    check(fault.victim);
    if (fault.kills) {
      board_.add(Total::kills);
      start(fault.victim, fault.lasts);
      return;
    }
    board_.add(fault.lasts < plan_.peer_timeout() ? Total::short_stops : Total::long_stops);
    ++board_.seats.at(fault.victim).stops;
    processes_[fault.victim].child->signal(SIGSTOP);
    processes_[fault.victim].continue_at = elapsed_ + fault.lasts;
  }

  static void resume(Process& process) {
    if (std::exchange(process.continue_at, std::nullopt)) {
      process.child->signal(SIGCONT);
    }
  }

  void pass(Phase phase, std::string_view goal) {
    board_.phase = phase;
    await(goal, [&](unsigned index) { return board_.seats.at(index).reached == phase; });
  }

  // The processes' own watchdogs, which can say more, get to go first.
  void await(std::string_view goal, const std::function<bool(unsigned)>& reached) {
    const Duration limit = elapsed_ + (2 * plan_.patience());
    for (unsigned index = 0; index < plan_.processes; ++index) {
      for (; !reached(index); tick()) {
        if (elapsed_ > limit) {
          throw std::runtime_error(fmt::format("process {} did not {}", index, goal));
        }
      }
      check(index);
    }
  }

  void run_until(Seconds time) {
    while (elapsed_ < time && interrupted == 0) {
      tick();
    }
  }

  void tick() {
    std::this_thread::sleep_for(kTick);
    // Time that the whole job spent suspended is no hang.
    const Clock::time_point now = Clock::now();
    elapsed_ += std::min<Duration>(now - std::exchange(ticked_at_, now), 1s);
    for (unsigned index = 0; index < plan_.processes; ++index) {
      if (processes_[index].continue_at.value_or(Duration::max()) <= elapsed_) {
        resume(processes_[index]);
      }
      check(index);
    }
    if (elapsed_ - reported_at_ >= std::clamp<Seconds>(plan_.length / 10, 2s, 60s)) {
      reported_at_ = elapsed_;
      print_progress(board_, elapsed_, survivor_bytes());
    }
  }

  void check(unsigned index) {
    Process& process = processes_[index];
    const Seat& seat = board_.seats.at(index);
    if (const Clock::time_point beat = seat.heartbeat; beat != process.heartbeat) {
      process.heartbeat = beat;
      process.heard_at = elapsed_;
    }
    std::string cause;
    if (const std::optional<int> status = process.child->status(); !status) {
      cause = elapsed_ - process.heard_at > plan_.patience() ? "it hangs" : "";
    } else if (seat.failure.front() != '\0') {
      cause = seat.failure.data();
    } else if (WIFSIGNALED(*status)) {
      cause = fmt::format("it died: {}", strsignal(WTERMSIG(*status)));
    } else if (*status != 0 || seat.reached != Phase::closing) {
      cause = fmt::format("it exited with {}", WEXITSTATUS(*status));
    }
    if (!cause.empty()) {
      throw std::runtime_error(fmt::format("process {}: {}", index, cause));
    }
  }

  [[nodiscard]] std::uint64_t survivor_bytes() const {
    return processes_[kSurvivor].child->resident_bytes();
  }

  const Plan& plan_;
  Board& board_;
  const std::function<void()>& start_eal_;
  std::vector<Process> processes_;
  Clock::time_point ticked_at_ = Clock::now();
  Duration elapsed_{};
  Duration reported_at_{};
};

}  // namespace

Outcome supervise(const Plan& plan, Board& board, const std::function<void()>& start_eal) {
  catch_first(SIGINT);
  catch_first(SIGTERM);
  Outcome outcome;
  Supervisor supervisor(plan, board, start_eal);
  try {
    supervisor.run(outcome);
  } catch (const std::runtime_error& error) {
    outcome.failure = error.what();
  }
  outcome.elapsed = supervisor.elapsed();
  return outcome;
}

}  // namespace tern::soak
