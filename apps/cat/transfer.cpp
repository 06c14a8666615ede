#include "cat/transfer.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include "cat/progress.hpp"
#include "common/tool.hpp"

namespace tern::apps {
namespace {

constexpr Tag kHelloTag = 0xca70;
constexpr Tag kChunkTag = 0xca71;
constexpr Tag kVerdictTag = 0xca72;

constexpr std::size_t kChunkBytes = std::size_t{1} << 20U;
constexpr std::size_t kChunks = 8;

struct Verdict {
  std::uint64_t bytes_written = 0;
  /// The errno of a failed write, or 0.
  std::int64_t error = 0;
};

[[noreturn]] void throw_errno(const char* doing) {
  throw std::system_error(errno, std::generic_category(), doing);
}

bool is_ready(int descriptor, short event, int timeout_ms) {
  pollfd request{descriptor, event, 0};
  return poll(&request, 1, timeout_ms) > 0;
}

class Chunks {
 public:
  std::span<std::byte> operator[](std::size_t index) {
    return std::span(bytes_).subspan(index * kChunkBytes, kChunkBytes);
  }

 private:
  std::vector<std::byte> bytes_ = std::vector<std::byte>(kChunks * kChunkBytes);
};

class Sender {
 public:
  Sender(Context& context, std::uint16_t port, const Address& listener)
      : worker_(context, port), peer_(worker_.connect(listener)) {}
  // After a failure there is nothing worth waiting for.
  ~Sender() { worker_.close(verdict_arrived_ ? CloseMode::drain : CloseMode::force); }
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;

  void run() {
    post(worker_.receive({peer_, kVerdictTag, kExactTag, writable_bytes_of(verdict_)}));
    post(worker_.inject({peer_, kHelloTag}));
    while (!verdict_arrived_) {
      const bool may_read = !input_ended_ && !free_chunks_.empty();
      collect(may_read ? std::chrono::nanoseconds(0) : kPatience);
      if (may_read && is_ready(STDIN_FILENO, POLLIN, kPatience.count())) {
        send_chunk();
      }
    }
    const std::string name = to_string(worker_.address_of(peer_));
    if (verdict_.error != 0) {
      throw std::system_error(static_cast<int>(verdict_.error), std::generic_category(),
                              name + " cannot write its output");
    }
    if (!input_ended_ || verdict_.bytes_written != bytes_read_) {
      throw std::runtime_error(fmt::format("{} wrote {} bytes, but {} were sent", name,
                                           verdict_.bytes_written, bytes_read_));
    }
    progress_.add(bytes_read_ - progress_.bytes());
    progress_.show();
  }

 private:
  static constexpr std::chrono::milliseconds kPatience{100};

  // A refusal means that the connection has ended; the verdict's receive will say how.
  void post(Status status) const {
    if (status == Status::try_again) {
      require(worker_, status, peer_);
    }
  }

  void send_chunk() {
    const std::span<std::byte> chunk = chunks_[free_chunks_.back()];
    const ssize_t size = read(STDIN_FILENO, chunk.data(), chunk.size());
    if (size < 0) {
      if (errno != EINTR && errno != EAGAIN) {
        throw_errno("cannot read stdin");
      }
      return;
    }
    const auto data = chunk.first(static_cast<std::size_t>(size));
    post(worker_.send({peer_, kChunkTag, data, free_chunks_.back()}));
    free_chunks_.pop_back();
    bytes_read_ += data.size();
    input_ended_ = data.empty();
  }

  void collect(std::chrono::nanoseconds timeout) {
    std::array<Completion, kChunks + 1> done;
    std::uint64_t confirmed = 0;
    for (const Completion& completion : std::span(done).first(worker_.wait(done, timeout))) {
      if (completion.kind == OperationKind::receive) {
        require(worker_, completion);
        verdict_arrived_ = true;
      } else if (completion.status == Status::ok) {
        free_chunks_.push_back(completion.user);
        confirmed += completion.length;
      }
    }
    progress_.add(confirmed);
  }

  Chunks chunks_;
  Verdict verdict_;
  Worker worker_;
  Peer peer_;
  std::vector<std::size_t> free_chunks_{0, 1, 2, 3, 4, 5, 6, 7};
  std::uint64_t bytes_read_ = 0;
  bool input_ended_ = false;
  bool verdict_arrived_ = false;
  Progress progress_;
};

// Returns 0, or the errno.
int write_all(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    if (const ssize_t size = write(STDOUT_FILENO, bytes.data(), bytes.size()); size >= 0) {
      bytes = bytes.subspan(static_cast<std::size_t>(size));
    } else if (errno == EAGAIN) {
      is_ready(STDOUT_FILENO, POLLOUT, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

// Some file systems report a failed write only on close.
int close_stdout() {
  return close(STDOUT_FILENO) == 0 ? 0 : errno;
}

void require_present(Worker& worker, Peer sender, const Request& gone) {
  if (worker.test(gone)) {
    // A second hello is from a new process at the sender's address.
    const Status cause = gone.result().status;
    require(worker, cause == Status::ok ? Status::peer_reset : cause, sender);
  }
}

}  // namespace

void require_open(int stream) {
  if (fcntl(stream, F_GETFD) < 0) {
    throw_errno(stream == STDIN_FILENO ? "cannot read stdin" : "cannot write stdout");
  }
}

void send_stdin(Context& context, std::uint16_t port, const Address& listener) {
  Sender(context, port, listener).run();
}

void receive_to_stdout(Context& context, std::uint16_t port) {
  Chunks chunks;
  Worker worker(context, port);
  Request hello;
  require(worker, worker.receive({.tag = kHelloTag}, {}, {.request = &hello}).status, kAnyPeer);
  announce_listening(worker.address());
  require(worker, worker.wait(hello), kAnyPeer);
  const Peer sender = hello.result().peer;
  // Any end of this connection shows here, even one that comes while no chunk's receive is posted.
  Request sender_gone;
  require(worker, worker.receive({sender, kHelloTag}, {}, {.request = &sender_gone}).status,
          sender);

  const auto post = [&](std::size_t index) {
    require(worker, worker.receive({sender, kChunkTag, kExactTag, chunks[index], index}), sender);
  };
  for (std::size_t index = 0; index < kChunks; ++index) {
    post(index);
  }
  // Chunks match in order, but may complete in any.
  std::array<std::optional<Completion>, kChunks> arrived;
  Progress progress;
  int error = 0;
  for (std::size_t next = 0; error == 0; next = (next + 1) % kChunks) {
    while (!arrived.at(next)) {
      if (Completion completion; worker.wait({&completion, 1}) == 1) {
        arrived.at(completion.user) = completion;
      }
      require_present(worker, sender, sender_gone);
    }
    const Completion chunk = std::exchange(arrived.at(next), {}).value_or(Completion{});
    require(worker, chunk);
    if (chunk.length == 0) {
      error = close_stdout();
      break;
    }
    error = write_all(chunks[next].first(chunk.length));
    progress.add(error == 0 ? chunk.length : 0);
    post(next);
  }
  progress.show();
  // If this is lost the sender reports it; the output is whole either way.
  std::ignore = worker.inject({sender, kVerdictTag, bytes_of(Verdict{progress.bytes(), error})});
  worker.close();
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), "cannot write stdout");
  }
}

}  // namespace tern::apps
