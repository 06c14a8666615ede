#include "diag/attached.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <system_error>

#include "diag/signals.hpp"

namespace tern::diag {
namespace {

using Json = nlohmann::ordered_json;

constexpr timeval kPatience{.tv_sec = 5, .tv_usec = 0};
constexpr std::size_t kLongestQuestion = 1023;
constexpr std::size_t kLongestAnswer = 65536;

/// DPDK serves only ten at once, so each lasts for one command.
class Conversation {
 public:
  Conversation(const TelemetrySocket& with, std::string name) : name_(std::move(name)) {
    // The whole path may be too long for a socket's address.
    const Open file{open(fmt::format("/proc/{}/root{}", with.process, with.path).c_str(), O_PATH)};
    check(file.number);
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    fmt::format("/proc/self/fd/{}", file.number)
        .copy(address.sun_path, sizeof address.sun_path - 1);
    setsockopt(socket_.number, SOL_SOCKET, SO_SNDTIMEO, &kPatience, sizeof kPatience);
    check(connect(socket_.number, reinterpret_cast<sockaddr*>(&address), sizeof address));
    ucred owner{};
    socklen_t size = sizeof owner;
    check(getsockopt(socket_.number, SOL_SOCKET, SO_PEERCRED, &owner, &size));
    if (owner.pid != with.process) {
      throw std::runtime_error(fmt::format(
          "another process has taken the socket of {}; give each its own --file-prefix", name_));
    }
    receive();
  }

  Json ask(std::string_view command, std::string_view parameters = {}) {
    const std::string question = fmt::format("/tern/{},{}", command, parameters);
    if (question.size() > kLongestQuestion) {
      throw std::runtime_error("the argument is too long");
    }
    check(send(socket_.number, question.data(), question.size(), MSG_NOSIGNAL));
    Json answer = Json::parse(receive()).front();
    if (!answer.is_object()) {
      throw std::runtime_error(fmt::format("{} uses DPDK, but has opened no Tern context", name_));
    }
    if (answer.contains("error")) {
      throw std::runtime_error(answer["error"].get<std::string>());
    }
    return answer;
  }

 private:
  std::string receive() {
    if (!pause_for(Seconds(kPatience.tv_sec), socket_.number)) {
      throw std::runtime_error(fmt::format("{} does not answer; is it stopped?", name_));
    }
    std::string text(kLongestAnswer, '\0');
    text.resize(check(recv(socket_.number, text.data(), text.size(), 0)));
    if (text.empty()) {
      throw std::runtime_error(fmt::format("{} has ended, or has ten watchers already", name_));
    }
    return text;
  }

  std::size_t check(ssize_t result) const {
    if (result < 0 && (errno == ENOENT || errno == ECONNREFUSED)) {
      throw std::runtime_error(fmt::format("{} has ended, or its socket was removed", name_));
    }
    if (result < 0) {
      throw std::system_error(errno, std::generic_category(), "cannot talk to " + name_);
    }
    return static_cast<std::size_t>(result);
  }

  struct Open {
    ~Open() { close(number); }
    int number;
  };

  std::string name_;
  Open socket_{socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)};
};

Row row_from(const std::string& id, const Json& fields) {
  Row row{id};
  for (const auto& [name, value] : fields.items()) {
    row.fields.push_back(value.is_string() ? Field{name, value.get<std::string>()}
                                           : Field{name, value.get<std::uint64_t>()});
  }
  return row;
}

}  // namespace

Attached::Attached(const TelemetrySocket& socket)
    : socket_(socket), name_(name_of_process(socket.process)) {
  Conversation(socket_, name_).ask("capture");
}

Rows Attached::rows(std::string_view subject) {
  Conversation conversation(socket_, name_);
  Rows rows;
  std::string after;
  do {
    const Json page = conversation.ask(subject, after);
    after = page.value("more_after", "");
    for (const auto& [id, fields] : page.items()) {
      if (fields.is_object()) {
        rows.push_back(row_from(id, fields));
      }
    }
  } while (!after.empty());
  return rows;
}

void Attached::start_capture(const std::string& path, const CaptureLimits& limits) {
  Conversation(socket_, name_)
      .ask("capture/start", fmt::format("{},{},{}", limits.packet_bytes, limits.file_bytes, path));
}

Row Attached::stop_capture() {
  return row_from("", Conversation(socket_, name_).ask("capture/stop"));
}

void Attached::set_log_level(const std::string& level) {
  Conversation(socket_, name_).ask("log_level", level);
}

}  // namespace tern::diag
